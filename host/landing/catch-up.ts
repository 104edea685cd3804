/** A worktree agent that is continued while its work conflicts gets the checkout's files, so that it can resolve that. */
import type { Letter } from "../../domain.ts";
import { conflicts, markersStillIn } from "../../prompts/landing.ts";
import { mergeCheckout, pinTo, pinWork } from "../../workspace/landing.ts";
import { markersLeft } from "../../workspace/markers.ts";
import type { Worktree } from "../../workspace/record.ts";
import { findTarget } from "../../workspace/target.ts";
import { conflictsOf, openWorktree, worktreeState } from "../../workspace/worktree.ts";
import type { TreeAgent } from "../config.ts";
import { closeOptionsOf } from "../run/worktrees.ts";
import { checkoutOf } from "./checkout.ts";
import { type DeliveryParts, letterTo } from "./delivery.ts";
import { noteDelivery } from "./record.ts";

/** Returns the letter that names the conflicts, if there are any. */
export async function catchUp(parts: DeliveryParts, agent: TreeAgent, worktree: Worktree): Promise<Letter | undefined> {
  if (!findTarget(worktree) || (await worktreeState(worktree)) !== "unapplied") return undefined;
  if ((await conflictsOf(worktree)).length === 0) return undefined;
  noteDelivery(parts.supervisor, agent, { hasConflicts: true });
  try {
    const { work } = await pinWork(worktree, closeOptionsOf(agent, worktree));
    const marked = await markersLeft(worktree.gitDir, work);
    if (marked.length > 0) return letterTo(agent, markersStillIn(marked), { kind: "conflicts", paths: marked });
    const checkout = checkoutOf(agent, worktree, parts.backends);
    const merged = await mergeCheckout(worktree, work, checkout.top, await checkout.read());
    const paths = merged.conflicts;
    if (paths.length === 0) return undefined;
    await pinTo(worktree, merged.work);
    return letterTo(agent, conflicts(paths, work.tip), { kind: "conflicts", paths });
  } finally {
    await openWorktree(worktree);
  }
}
