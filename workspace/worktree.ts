/** A worktree's life: planned, opened, closed, and in the end applied or discarded. */
import { existsSync, realpathSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import type { FileChange } from "../domain.ts";
import type { Worktree } from "./record.ts";
import { type Branch, deleteBranch, idOf, newBranchName, record, spanOf, spansWithin } from "./branch.ts";
import {
  WIPE,
  checkOut,
  clonesAbove,
  hasLostRepository,
  originOf,
  removeCheckout,
  renewHooks,
  restoreIfDeleted,
} from "./checkout.ts";
import { stopCopying } from "./dependencies.ts";
import { checkVersion, commitTree, commonDir, git, lookUp, records, treeOf } from "./git.ts";
import { editsOf, isOpen } from "./layout.ts";
import { withLock } from "./lock.ts";
import { beforeConflict } from "./markers.ts";
import { mergeWork } from "./merge.ts";
import { migrateBranches, migrateWorktree } from "./migrate.ts";
import type { Remark } from "../notes.ts";
import { pinnedIn, removePin } from "./pin.ts";
import { noteIfApplied, restoreRemoved } from "./removed.ts";
import { resetFiles } from "./reset.ts";
import { moveBranch, saveWork, snapshot } from "./save.ts";
import { filesInside } from "./survey.ts";
import { lastReceipt, receiptsOf } from "./undo.ts";

export { applyWorktree, conflictsOf } from "./apply.ts";
export { applyCommand } from "./command.ts";
export { undoApply } from "./undo.ts";

export interface PlanOptions {
  cwd: string;
  /** Any text; the branch is named after it. */
  name: string;
  /** A fresh path outside the repository. */
  dir: string;
  /** Other agents' work to start with. A branch that is gone adds nothing. */
  merge?: Pick<Worktree, "branch">[];
}

/** The branches that a worktree was to start with conflict with each other or with the checkout. */
export class MergeConflict extends Error {}

/** Throws unless a worktree can be made from `cwd`, and applied in the end. */
export async function checkRepository(cwd: string): Promise<void> {
  for (const check of await Promise.allSettled([checkVersion(cwd), topOf(cwd)]))
    if (check.status === "rejected") throw check.reason;
}

async function topOf(cwd: string): Promise<string> {
  const top = await git(cwd, ["rev-parse", "--show-toplevel"]).catch((error: Error) => {
    if (!/not a git repository|must be run in a work tree/.test(error.message)) throw error;
    throw new Error(`A worktree needs a git checkout, and ${cwd} is not in a git repository's working tree.`);
  });
  if (await lookUp(top, "HEAD")) return top;
  throw new Error(`A worktree needs a commit to start from, and the git repository ${top} has no commits yet.`);
}

/** Snapshots the checkout and creates the branch, but checks nothing out. */
export async function planWorktree({ cwd, name, dir, merge = [] }: PlanOptions): Promise<Worktree> {
  const repo = await topOf(cwd);
  const { gitDir, outer } = originOf(repo) ?? { gitDir: await commonDir(repo), outer: [] };
  const [base] = await Promise.all([snapshot(repo, gitDir), migrateBranches(gitDir)]);
  const branch = newBranchName(name);
  const tip = await mergeAll(gitDir, base, merge);
  await record(gitDir, "tip", [{ branch, base, tip }]);
  const within = relative(repo, realpathSync.native(cwd));
  const start = tip === base ? {} : { start: tip };
  return { repo, outer, gitDir, dir: resolve(dir), cwd: resolve(dir, within), branch, base, ...start };
}

async function mergeAll(repo: string, base: string, works: Pick<Worktree, "branch">[]): Promise<string> {
  let tip = base;
  for (const { branch } of works) {
    const span = await spanOf(repo, branch);
    if (!span) continue;
    const merged = await spansWithin(repo, "tip", { base, tip });
    const { tree, conflicts } = await mergeWork(repo, span, await treeOf(repo, tip), { merged });
    if (conflicts.length > 0) throw new MergeConflict(`Cannot merge ${branch}: conflicts in ${conflicts.join(", ")}.`);
    tip = await commitTree(repo, tree, [...new Set([tip, span.tip])], `Merge ${branch}`);
  }
  return tip;
}

/** Runs `work` under the worktree's lock, after migrating a worktree from an older version. */
export async function withWorktreeLock<T>(worktree: Worktree, work: () => Promise<T>): Promise<T> {
  const { gitDir, dir, branch } = worktree;
  if (!existsSync(gitDir)) {
    const files = existsSync(dir) ? ` The agent's files are left in ${dir}.` : "";
    throw new Error(
      `The repository ${gitDir} is gone. If the project was moved or renamed, move it back to go on.${files}`,
    );
  }
  return withLock(gitDir, idOf(branch), async () => {
    await migrateWorktree(worktree);
    return work();
  });
}

/** Checks the branch out for an agent to work in. Safe to repeat, also after a crash, a pin, a close or a discard. */
export function openWorktree(worktree: Worktree): Promise<void> {
  return withWorktreeLock(worktree, async () => {
    await checkOut(worktree, await tipOf(worktree));
    await unpin(worktree);
    await mkdir(worktree.cwd, { recursive: true });
  });
}

async function unpin(worktree: Worktree): Promise<void> {
  const { dir, gitDir } = worktree;
  const span = pinnedIn(dir);
  if (!span) return;
  await moveBranch(gitDir, span);
  await Promise.all([resetFiles(dir, span), renewHooks(worktree)]);
  await removePin(dir);
}

/** The branch's tip. A branch that is gone is restored if it was applied, and else recreated at its snapshot. */
async function tipOf({ gitDir, branch, base }: Worktree): Promise<string> {
  const span = await spanOf(gitDir, branch);
  if (span) return span.tip;
  const restored = await restoreRemoved(gitDir, branch);
  if (restored) return restored;
  const tip = await lookUp(gitDir, `${base}^{commit}`);
  if (!tip) throw new Error(`${branch} is gone and git has pruned its snapshot. Start a new agent instead.`);
  await record(gitDir, "tip", [{ branch, base, tip }]);
  return tip;
}

export interface CloseOptions {
  message: string;
  /** Files that are committed even if git ignores them, by their absolute paths. */
  written?: string[];
  /** Files that are committed like `written`, and that also stay on disk at their paths. */
  keep?: string[];
}

/**
 * Commits everything to the branch and removes the checkout. Safe to repeat. The whole checkout stays if it holds
 * another repository's work.
 */
export function closeWorktree(
  worktree: Worktree,
  { message, written = [], keep = [] }: CloseOptions,
): Promise<{ files: FileChange[]; remarks: Remark[] }> {
  const { dir } = worktree;
  return withWorktreeLock(worktree, async () => {
    await stopCopying(worktree);
    if (hasLostRepository(dir)) await checkOut(worktree, await tipOf(worktree));
    else await restoreIfDeleted(dir);
    const remarks = isOpen(dir) ? await saveWork(worktree, message, [...written, ...keep]) : [];
    const span = await withoutUntouchedConflict(worktree);
    const files = await changesOf(worktree, span);
    // A parent in a worktree reads and applies the branch in its own repository.
    if (span) for (const clone of clonesAbove(worktree)) await record(clone, "tip", [span]);
    if (remarks.some((remark) => remark.kind === "leftOnDisk" && !remark.host)) return { files, remarks };
    const named = keep.filter((path) => existsSync(path));
    await removeCheckout(worktree, [...named, ...filesInside(dir, named).map((path) => join(dir, path))]);
    if (files.length === 0 && !remarks.some(({ kind }) => kind === "setAside")) await removeBranch(worktree);
    return { files, remarks };
  });
}

/** A conflict that the agent did nothing about is taken back, unless it had no markers and has landed. */
async function withoutUntouchedConflict(worktree: Worktree): Promise<Branch | undefined> {
  const { gitDir, branch, base } = worktree;
  const span = await spanOf(gitDir, branch);
  const before = span && span.base !== base ? await beforeConflict(gitDir, span) : undefined;
  if (!before || (await worktreeState(worktree)) === "applied") return span;
  await moveBranch(gitDir, before);
  return { ...span, ...before };
}

/** The branch, with the tip that was last applied to its checkout. */
export async function branchOf(worktree: Worktree): Promise<Branch | undefined> {
  const { gitDir, branch } = worktree;
  const span = existsSync(gitDir) ? await spanOf(gitDir, branch) : undefined;
  if (!span) return undefined;
  const [clone] = clonesAbove(worktree);
  const { applied } = (clone && (await spanOf(clone, branch))) || span;
  return { ...span, applied };
}

export async function worktreeState(worktree: Worktree): Promise<"unapplied" | "applied" | "gone"> {
  const span = await branchOf(worktree);
  if (!span) return "gone";
  return span.applied === span.tip ? "applied" : "unapplied";
}

export function canUndo(worktree: Worktree): boolean {
  return lastReceipt(clonesAbove(worktree)[0] ?? worktree.gitDir, worktree.branch) > 0;
}

/** A command that shows the branch's changes when run in the checkout that the branch came from. */
export async function diffCommand({ gitDir, branch, base }: Worktree): Promise<string> {
  return `git diff ${((await spanOf(gitDir, branch))?.base ?? base).slice(0, 12)} ${branch}`;
}

/** Whether the branch has anything beyond the other agents' work that it started with. */
export async function hasOwnWork({ gitDir, branch, base, start = base }: Worktree): Promise<boolean> {
  return ((await spanOf(gitDir, branch))?.tip ?? start) !== start;
}

async function changesOf({ gitDir }: Worktree, span?: Branch): Promise<FileChange[]> {
  return records(await compare(gitDir, span, ["--numstat", "-z"])).map((line) => {
    const [added, removed, ...path] = line.split("\t");
    return { path: path.join("\t"), added: Number(added) || 0, removed: Number(removed) || 0 };
  });
}

/** The branch's changes as a patch for reading. It is the agent's text: clean it before it reaches a terminal. */
export async function diffWorktree({ gitDir, branch }: Worktree): Promise<string> {
  return compare(gitDir, await spanOf(gitDir, branch), ["--patch", "--find-renames"]);
}

async function compare(gitDir: string, span: Branch | undefined, flags: string[]): Promise<string> {
  if (!span) return "";
  const since = (from: string): Promise<string> => git(gitDir, ["diff-tree", "-r", ...flags, from, span.tip]);
  // A continued agent that is back at its base has still done something if its earlier work was applied.
  return (await since(span.base)) || (span.applied ? since(span.applied) : "");
}

/** Deletes the directory and the branch, with all the work in them. What was applied stays, and cannot be undone. */
export function discardWorktree(worktree: Worktree): Promise<void> {
  return withWorktreeLock(worktree, async () => {
    await removeCheckout(worktree);
    await Promise.all([removeBranch(worktree), rm(editsOf(worktree.dir), WIPE)]);
  });
}

async function removeBranch(worktree: Worktree): Promise<void> {
  const { gitDir, branch } = worktree;
  if (await lookUp(gitDir, `refs/heads/${branch}`))
    throw new Error(`${branch} is checked out, so it cannot be deleted.`);
  await noteIfApplied(gitDir, branch);
  for (const repository of [gitDir, ...clonesAbove(worktree)]) {
    await deleteBranch(repository, branch);
    await rm(receiptsOf(repository, branch), WIPE);
  }
}
