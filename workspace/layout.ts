/** Where a worktree's own files are. Only paths, so that any part can import it at no cost. */
import { existsSync } from "node:fs";
import { join } from "node:path";

/** The folder of all worktrees. It is not under a session's folder, which `--no-session` deletes. */
export const worktreesFolderIn = (agentDir: string): string => join(agentDir, "agent-worktrees");

/** The worktree's own repository. It is beside the checkout, so nothing that the agent deletes there harms it. */
export const cloneOf = (dir: string): string => `${dir}.git`;

/** The path of one of our records about an open worktree. Records are deleted when the worktree is closed. */
export const recordOf = (dir: string, name: string): string => join(cloneOf(dir), "pi-agent", name);

/** Whether `dir` is a whole checkout. A half-made or half-removed one must not pass for the agent's work. */
export const isOpen = (dir: string): boolean => existsSync(recordOf(dir, "open")) && existsSync(dir);

/** For the agent's shell: `git config --global` then writes a file of the worktree's, which includes the user's. */
export const gitVariables = (dir: string): Record<string, string> =>
  existsSync(recordOf(dir, "global-config")) ? { GIT_CONFIG_GLOBAL: recordOf(dir, "global-config") } : {};

/** Where the agent's edits to its copies of ignored files are kept once its worktree is closed. */
export const editsOf = (dir: string): string => `${dir}.edits`;
