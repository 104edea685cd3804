/** What models are told about worktrees. */
import type { Agent } from "../domain.ts";
import { labelOf } from "../format.ts";

/** What the hook says to an agent that pushes a commit of the user's uncommitted work. */
export const PUSH_REFUSAL =
  "Not pushed: this history has a snapshot of the user's uncommitted and untracked files. Leave your work here: it goes back with your result.";

/** What the person did with a worktree in `/agents`. */
export const WORKTREE_DECISIONS = {
  apply: (agent: Agent): string => `The user applied the worktree of ${labelOf(agent)}. Do not apply it again.`,
  undo: (agent: Agent): string =>
    `The user undid the last apply of the worktree of ${labelOf(agent)}. Apply it again only if asked.`,
  discard: (agent: Agent): string => `The user discarded the worktree of ${labelOf(agent)}. Its branch is gone.`,
};
