/** An agent's own branch and checkout, as the journal stores them. */
export interface Worktree {
  /** The top of the checkout that it came from and is applied to. */
  repo: string;
  /** If `repo` is an agent's worktree: the checkouts above it, nearest first. */
  outer: string[];
  /** The repository, which outlives any of those. */
  gitDir: string;
  /** The top of the worktree. */
  dir: string;
  /** The agent's directory: the same relative place as in the parent's checkout. */
  cwd: string;
  branch: string;
  /** The snapshot that its changes are measured from. */
  base: string;
  /** The commit that it began on, if that adds other agents' work to `base`. */
  start?: string;
}
