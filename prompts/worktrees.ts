/** What models are told about worktrees. */
import type { Agent, Worktree } from "../domain.ts";
import { labelOf } from "../format.ts";

export const WORKTREE_NOTES = {
  worktree: ({ branch }: Worktree, command: string): string =>
    `Changes are on the branch ${branch}, NOT APPLIED to your checkout. To apply them, run: ${command}`,
  leftOnWorker: (kinds: string[]): string =>
    `Its branch has none of what it may have changed in ${kinds.join(" or ")}: that does not come back from a worker.`,
  emptyWorktree: "It changed nothing in its worktree.",
  strandedWorktree: ({ dir }: Worktree, cause: string): string =>
    `Its work could not be committed, and is left in ${dir}: ${cause}`,
};

/** What the person did with a worktree in `/agents`. */
export const WORKTREE_DECISIONS = {
  apply: (agent: Agent): string => `The user applied the worktree of ${labelOf(agent)}. Do not apply it again.`,
  discard: (agent: Agent): string => `The user discarded the worktree of ${labelOf(agent)}. Its branch is gone.`,
};
