/** Removes a project's applied branches, and what is left of closed worktrees. */
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { isSettled } from "../domain.ts";
import { physical } from "../system/paths.ts";
import { refOf, updateRefs } from "../workspace/branch.ts";
import { WIPE } from "../workspace/checkout.ts";
import { git } from "../workspace/git.ts";
import { wasInterrupted } from "../workspace/interrupted.ts";
import { cloneOf, worktreesFolderIn } from "../workspace/layout.ts";
import { withLock } from "../workspace/lock.ts";
import { migrateBranches } from "../workspace/migrate.ts";
import { noteRemoved, setAsideMarkOf } from "../workspace/removed.ts";
import { lastReceipt, receiptsOf } from "../workspace/undo.ts";
import type { History, PastAgent, StrayBranch } from "./history.ts";
import { holderOf } from "./journal.ts";
import { type Branch, Repository, WorkReader, isCheckedOut } from "./work.ts";

/** Why an applied branch stays. */
export type KeepReason = "inUse" | "leftovers" | "onlyInParent" | "builtOn" | "unknown";

export interface Cleaned {
  branch: string;
  kept?: KeepReason;
}

/** Decides on each applied branch of the project's repository, and removes those that have no reason to stay. */
export async function cleanBranches(history: History, isDryRun: boolean): Promise<Cleaned[]> {
  const { gitDir } = history.project;
  if (!gitDir) return [];
  /** Every applied branch, with the reason why it stays if there is one. */
  const reasons = new Map<string, KeepReason | undefined>();
  const owners = new Map(history.agents.map((agent) => [agent.worktree?.dir, agent]));
  const branches: Branch[] = [...history.strays];
  for (const agent of history.agents) {
    const { branch, repository } = agent.work ?? {};
    if (!branch || repository?.gitDir !== gitDir) continue;
    branches.push(branch);
    // A session's folder can be copied, and then every copy must let the branch go.
    if (branch.isApplied)
      reasons.set(branch.branch, reasons.get(branch.branch) ?? whyBranchStays(agent, owners, gitDir));
  }
  for (const stray of history.strays) if (stray.isApplied) reasons.set(stray.branch, whyStrayStays(stray, gitDir));

  const isFree = ({ branch }: Branch): boolean => reasons.has(branch) && !reasons.get(branch);
  const staying = branches.filter((branch) => !isFree(branch));
  const needed = await commitsOf(gitDir, staying);
  for (const { branch, tip } of branches.filter(isFree)) if (needed.has(tip)) reasons.set(branch, "builtOn");
  const free = [...new Map(branches.filter(isFree).map((each) => [each.branch, each])).values()];
  const spared = isDryRun || free.length === 0 ? [] : await remove(gitDir, free);
  for (const branch of spared) reasons.set(branch, "inUse");
  return [...reasons].map(([branch, kept]) => ({ branch, kept }));
}

function whyBranchStays(
  agent: PastAgent,
  owners: Map<string | undefined, PastAgent>,
  gitDir: string,
): KeepReason | undefined {
  if (!isSettled(agent.status) || agent.work?.hasCheckout) return "inUse";
  if (agent.hasLeftovers) return "leftovers";
  return hasReachedUser(agent, owners, gitDir) ? undefined : "onlyInParent";
}

/** A nested agent's work is applied to its parent's worktree, and is in the user's files only once that is applied too. */
function hasReachedUser(agent: PastAgent, owners: Map<string | undefined, PastAgent>, gitDir: string): boolean {
  const { worktree, changes } = agent;
  if (!worktree || changes !== "applied") return false;
  if (worktree.outer.length === 0 || lastReceipt(gitDir, worktree.branch) > 0) return true;
  const parent = owners.get(worktree.repo);
  return parent !== undefined && parent !== agent && hasReachedUser(parent, owners, gitDir);
}

/** With no journal, only a receipt shows that the branch was applied to the user's own files. */
function whyStrayStays({ branch, checkout }: StrayBranch, gitDir: string): KeepReason | undefined {
  if (checkout) return "inUse";
  if (existsSync(setAsideMarkOf(gitDir, branch))) return "leftovers";
  return lastReceipt(gitDir, branch) > 0 ? undefined : "unknown";
}

/** Applying a branch goes by what was applied of the branches that it started from, so those must outlive it. */
async function commitsOf(gitDir: string, branches: Branch[]): Promise<Set<string>> {
  if (branches.length === 0) return new Set();
  const tips = branches.map(({ tip }) => `${tip}\n`).join("");
  const commits = await git(gitDir, ["rev-list", "--ignore-missing", "--stdin", "^HEAD"], tips);
  return new Set(commits.split("\n"));
}

/** Returns the branches that stay after all: those that changed meanwhile, and those that the user has checked out. */
async function remove(gitDir: string, branches: Branch[]): Promise<string[]> {
  await migrateBranches(gitDir);
  // No apply or undo may come between the last look and the removal.
  return withLock(gitDir, "apply", async () => {
    // An apply that was killed needs its branch and receipt to be finished.
    if (wasInterrupted(gitDir)) return branches.map(({ branch }) => branch);
    const now = await Repository.read(gitDir);
    const isAsBefore = ({ branch, tip }: Branch): boolean =>
      now.branch(branch)?.isApplied === true && now.branch(branch)?.tip === tip && !now.isAmongUsersBranches(branch);
    const going = branches.filter(isAsBefore);
    noteRemoved(gitDir, going);
    const kinds = ["tip", "base", "applied"] as const;
    await updateRefs(
      gitDir,
      going.flatMap(({ branch }) => kinds.map((kind): [string] => [refOf(kind, branch)])),
    );
    for (const { branch } of going) await rm(receiptsOf(gitDir, branch), WIPE);
    return branches.flatMap((each) => (isAsBefore(each) ? [] : each.branch));
  });
}

/**
 * Removes what closing a worktree left on disk, once its agent has ended and its branch is gone. Returns the
 * directories.
 */
export async function cleanRemains(history: History, cleaned: Cleaned[], isDryRun: boolean): Promise<string[]> {
  const removed = new Set(cleaned.flatMap(({ branch, kept }) => (kept ? [] : branch)));
  const folder = physical(worktreesFolderIn(history.project.agentDir));
  const reader = new WorkReader();
  const dirs = new Set<string>();
  for (const { worktree, work, status, session } of history.agents) {
    if (!worktree || !work?.repository || !reader.hasRemains(worktree)) continue;
    const isOver = isSettled(status) && !holderOf(session.folder) && (!work.branch || removed.has(worktree.branch));
    // A journal can name any path, and only those in our own folder are ours to delete.
    const isOurs = dirname(physical(worktree.dir)) === folder;
    if (!isOver || !isOurs || isCheckedOut(worktree)) continue;
    dirs.add(worktree.dir);
    if (!isDryRun) await Promise.all([rm(worktree.dir, WIPE), rm(cloneOf(worktree.dir), WIPE)]);
  }
  return [...dirs];
}
