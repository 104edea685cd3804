import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Usage, NO_USAGE, addUsage, tokensOf } from "../domain.ts";
import type { TreeState } from "../host/state.ts";
import { fromPiUsage, isUnpriced } from "../session/usage.ts";

export interface MainSpend {
  usage: Usage;
  startedAt: number;
  lastAt: number;
}

/** The sum for each session, as of its latest entry. */
const known = new WeakMap<TreeState["billing"], MainSpend & { leaf: string | null }>();

function usageIn(entry: SessionEntry): Usage {
  const carrier = entry.type === "message" ? entry.message : entry;
  return "usage" in carrier && carrier.usage ? fromPiUsage(carrier.usage) : NO_USAGE;
}

/** All that pi counts for the session, on every branch, but for the agents' share. */
export function mainSpend({ sessionManager, model }: ExtensionContext, billing: TreeState["billing"]): MainSpend {
  const leaf = sessionManager.getLeafId();
  const cached = known.get(billing);
  if (cached?.leaf === leaf) return cached;
  const entries = sessionManager.getEntries();
  const own = entries.filter((entry) => !billing.isOurs(entry));
  const usage = own.reduce((sum, entry) => addUsage(sum, usageIn(entry)), NO_USAGE);
  const unpriced = tokensOf(usage) > 0 && model !== undefined && isUnpriced(model as Model<Api>);
  const timeAt = (index: number): number => Date.parse(entries.at(index)?.timestamp ?? "") || Date.now();
  const spend = { leaf, usage: { ...usage, unpriced }, startedAt: timeAt(0), lastAt: timeAt(-1) };
  known.set(billing, spend);
  return spend;
}
