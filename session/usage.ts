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

/** By how much each part of `a` is more than that of `b`. */
export function excess(a: Usage, b: Usage): Usage {
  const over = (key: Exclude<keyof Usage, "unpriced">): number => Math.max(0, a[key] - b[key]);
  return {
    input: over("input"),
    output: over("output"),
    cacheRead: over("cacheRead"),
    cacheWrite: over("cacheWrite"),
    cost: over("cost"),
  };
}

/** A virtual model has no prices of its own, but the models that it routes to may. */
export const isUnpriced = ({ api, cost }: Model<Api>): boolean => api !== "pi-virtual" && !cost.input && !cost.output;
