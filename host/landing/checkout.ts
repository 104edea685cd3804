/** The checkout that an agent's work lands in: the user's, or the worktree of an agent above, which may be on a worker. */
import { isSettled } from "../../domain.ts";
import { isOffMachine } from "../../session/runners.ts";
import { lineage } from "../../supervisor/tree.ts";
import { type Applied, applyWorktree } from "../../workspace/apply.ts";
import { type Span, spanOf } from "../../workspace/branch.ts";
import { treeOf } from "../../workspace/git.ts";
import type { Worktree } from "../../workspace/record.ts";
import { type CheckoutState, stateOf } from "../../workspace/save.ts";
import { targetOf } from "../../workspace/target.ts";
import { type TreeAgent, configOf } from "../config.ts";
import type { Backends } from "../run/backends.ts";

export interface Checkout {
  top: string;
  /** It is no agent's worktree, so after an apply its files are just those of the merged work. */
  isUsers?: boolean;
  read(): Promise<CheckoutState>;
  /** With `merged`, only if the checkout is still in that state. */
  apply(span: Span, merged?: CheckoutState): Promise<Applied>;
}

export function checkoutOf(agent: TreeAgent, worktree: Worktree, backends: Pick<Backends, "get">): Checkout {
  const top = targetOf(worktree);
  const owner = lineage(agent).find(({ facts }) => facts.worktree?.dir === top);
  const mirror = owner?.facts.worktree;
  if (!owner || !mirror || !isOffMachine(configOf(owner)) || isSettled(owner.status))
    return { top, isUsers: !owner, read: () => stateOf(top), apply: (_, merged) => applyWorktree(worktree, merged) };
  // The directory here only follows the worker's, whose last checkpoint is the tip of the owner's branch.
  return {
    top,
    async read() {
      const head = (await spanOf(mirror.gitDir, mirror.branch))?.tip ?? mirror.base;
      const tree = await treeOf(mirror.gitDir, head);
      return { head, tree, staged: tree };
    },
    async apply(span, merged) {
      const backend = await backends.get(configOf(owner).runner);
      if (!backend.applyIn) throw new Error("The parent's runner takes no work.");
      return backend.applyIn(owner, span, merged?.head);
    },
  };
}
