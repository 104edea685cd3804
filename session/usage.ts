import type { Api, Model, Usage as PiUsage } from "@earendil-works/pi-ai";
import { type Usage, tokensOf } from "../domain.ts";

export const fromPiUsage = ({ input, output, cacheRead, cacheWrite, cost }: PiUsage): Usage => ({
  input,
  output,
  cacheRead,
  cacheWrite,
  cost: cost.total,
});

export function toPiUsage(usage: Usage): PiUsage {
  const { input, output, cacheRead, cacheWrite } = usage;
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: usage.cost };
  return { input, output, cacheRead, cacheWrite, totalTokens: tokensOf(usage), cost };
}

/** A virtual model has no prices of its own, but the models that it routes to may. */
export const isUnpriced = ({ api, cost }: Model<Api>): boolean => api !== "pi-virtual" && !cost.input && !cost.output;
