import { type Api, type Model, type Usage as PiUsage, calculateCost } from "@earendil-works/pi-ai";
import { type Usage, NO_USAGE, tokensOf } from "../domain.ts";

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

export const promptTokensOf = ({ input, cacheRead, cacheWrite }: PiUsage): number => input + cacheRead + cacheWrite;

/** These counts of tokens at the model's prices. */
export function priced(model: Model<Api>, tokens: Partial<PiUsage>): Usage {
  const blank = toPiUsage(NO_USAGE);
  const usage = { ...blank, ...tokens, cost: blank.cost };
  return fromPiUsage({ ...usage, cost: calculateCost(model, usage) });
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
