import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Agent, type Usage, addUsage } from "../domain.ts";
import type { TreeState } from "../host/state.ts";
import { mainSpend } from "./spend.ts";

/** What one agent, or the main conversation, has used. */
export interface Figures {
  own: Usage;
  /** With all agents below. */
  tree: Usage;
  /** Cached tokens included. */
  inputTokens: number;
  /** The part of the input that was read from a cache, from 0 to 1. Undefined without input. */
  cachedShare?: number;
  /** The part of the budget that is spent. Undefined without a budget, and unknown if a model has no prices. */
  budgetShare?: number | "unknown";
}

const shareOf = (part: number, whole = 0): number | undefined => (whole > 0 ? part / whole : undefined);

function figuresOf(own: Usage, tree: Usage, charged: Usage, budget: number | undefined): Figures {
  const inputTokens = own.input + own.cacheRead + own.cacheWrite;
  const budgetShare = budget !== undefined && charged.unpriced ? "unknown" : shareOf(charged.cost, budget);
  return { own, tree, inputTokens, cachedShare: shareOf(own.cacheRead, inputTokens), budgetShare };
}

export const agentFigures = ({ own, total, budget }: Agent): Figures => figuresOf(own, total, total, budget);

/** The main conversation's budget is the cap on all agents, which its own spend does not count against. */
export function mainFigures(
  ctx: ExtensionContext,
  { root, agents, billing }: TreeState,
): Figures & { durationMs: number } {
  const { usage, startedAt, lastAt } = mainSpend(ctx, billing);
  const charged = addUsage(root.total, agents.tree.carried);
  const durationMs = Math.max(0, (root.liveBelow > 0 ? Date.now() : lastAt) - startedAt);
  return { ...figuresOf(usage, addUsage(usage, root.total), charged, agents.limits.maxBudget), durationMs };
}
