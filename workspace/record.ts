/** An agent's own branch and checkout, as the journal stores them. */
export interface Worktree {
  /** The root of the checkout that the worktree was made from, and that its branch is applied to. */
  repo: string;
  /** If `repo` is an agent's worktree: the checkouts above it, nearest first. */
  outer: string[];
  /** The user's repository, which outlives those checkouts. */
  gitDir: string;
  /** The top of the worktree. */
  dir: string;
  /** The agent's directory: the same relative place as in the parent's checkout. */
  cwd: string;
  branch: string;
  /** The snapshot that the agent's changes are measured from. */
  base: string;
  /** The commit that the agent began on, if that commit adds other agents' work to `base`. */
  start?: string;
}
