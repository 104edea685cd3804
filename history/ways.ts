/** The shell commands that lead to an agent or its work. */
import { existsSync } from "node:fs";
import { isSettled } from "../domain.ts";
import { applyCommand, quote } from "../workspace/command.ts";
import type { PastAgent, Session, StrayBranch } from "./history.ts";
import type { Project } from "./project.ts";

/** pi opens a session that it never saved in the directory where it is started. */
export function openCommand({ file, cwd }: Session, project: Project): string {
  const move = cwd === project.cwd || existsSync(file) || !existsSync(cwd) ? "" : `cd ${quote(cwd)} && `;
  return `${move}pi --session ${quote(file)}`;
}

/** Undefined unless the agent has ended and left a branch to apply. */
export function applyCommandOf({ worktree, work, status }: PastAgent, project: Project): string | undefined {
  if (!worktree || work?.changes !== "unapplied" || !work.branch || !isSettled(status)) return undefined;
  const hasMoved = work.repository?.gitDir !== worktree.gitDir;
  return hasMoved ? applyHere(work.branch, project) : applyCommand(worktree);
}

export const applyHere = ({ branch }: Pick<StrayBranch, "branch">, { top }: Project): string =>
  applyCommand({ branch, repo: top, outer: [] });
