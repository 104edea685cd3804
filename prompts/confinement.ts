/** What an agent is told about staying in its worktree. */
import { withAdvice } from "./advice.ts";

/** This text names no path, so that agents in different worktrees have the same role. */
export const WORKTREE_ROLE =
  "You work in a git worktree: your own copy of the project, which holds your current directory. Edit, test and commit there, by relative paths. The checkout that it was copied from is not yours to change, and a path into it means the same file in your copy. Your changes are handed back when you end.";

export const OUTSIDE_WORKTREE_ROLE =
  "The agent that started you works in a git worktree. The checkout that this was copied from is not yours to change, and a path into it means the same file in that worktree.";

export const useInstead = (named: string, path: string): string =>
  withAdvice(
    `Not run: ${named} is in the checkout that the worktree was copied from.`,
    `Use ${path} instead. If you mean it as text for a file, use a file tool.`,
  );

export const notYours = (path: string): string =>
  `Not written: ${path} is, or links to, a file of the checkout, which an agent in a worktree may not change.`;
