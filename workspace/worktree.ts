import { existsSync, realpathSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join, relative, resolve, sep } from "node:path";
import type { FileChange, Worktree } from "../domain.ts";
import { deleteBranch, newBranchName, record, refOf, spanOf, spansWithin, type Work } from "./branch.ts";
import { checkOut, checkoutsAbove, idOf, isOpen, removeCheckout, withWorktreeList } from "./checkout.ts";
import { commitTree, commonDir, git, lookUp, records, treeOf } from "./git.ts";
import { withLock } from "./lock.ts";
import { mergeWork } from "./merge.ts";
import { saveWork } from "./save.ts";
import { snapshot } from "./snapshot.ts";

export { applyWorktree, conflictsOf, worktreeState } from "./apply.ts";
export { applyCommand } from "./command.ts";

export interface PlanOptions {
  cwd: string;
  /** Any text; the branch is named after it. */
  name: string;
  /** A fresh path outside the repository. */
  dir: string;
  /** Other agents' work to start with. A branch that is gone adds nothing. */
  merge?: Work[];
}

/** Throws unless a worktree can be made from `cwd`. */
export async function checkRepository(cwd: string): Promise<void> {
  await topOf(cwd);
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
  const [gitDir, base] = await Promise.all([commonDir(repo), snapshot(repo)]);
  const branch = newBranchName(name);
  const [outer, tip] = await Promise.all([checkoutsAbove(gitDir, repo), mergeAll(repo, base, merge)]);
  await record(repo, "tip", [{ branch, base, tip }]);
  const within = relative(repo, realpathSync.native(cwd));
  return { repo, outer, gitDir, dir: resolve(dir), cwd: resolve(dir, within), branch, base };
}

async function mergeAll(repo: string, base: string, works: Work[]): Promise<string> {
  let tip = base;
  for (const work of works) {
    const span = await spanOf(repo, work);
    if (!span) continue;
    const merged = await spansWithin(repo, "tip", { base, tip });
    const { tree, conflicts } = await mergeWork(repo, span, await treeOf(repo, tip), merged);
    if (conflicts.length > 0) throw new Error(`Cannot merge ${work.branch}: conflicts in ${conflicts.join(", ")}.`);
    tip = await commitTree(repo, tree, [...new Set([tip, span.tip])], `Merge ${work.branch}`);
  }
  return tip;
}

/** Checks the branch out. Safe to repeat, also after a crash, a close or a discard. */
export function openWorktree(worktree: Worktree): Promise<void> {
  const { gitDir, branch, base } = worktree;
  return withLock(gitDir, idOf(worktree), async () => {
    if (!(await spanOf(gitDir, worktree))) {
      const tip = await lookUp(gitDir, `${base}^{commit}`);
      if (!tip) throw new Error(`${branch} is gone and git has pruned its snapshot. Start a new agent instead.`);
      await record(gitDir, "tip", [{ branch, base, tip }]);
    }
    await checkOut(worktree);
    await mkdir(worktree.cwd, { recursive: true });
  });
}

/**
 * Commits everything to the branch and removes the checkout. Safe to repeat. Files in `keep` are committed even if
 * git ignores them, and stay readable at their paths. The whole checkout stays if it holds another repository's work.
 */
export async function closeWorktree(
  worktree: Worktree,
  options: { message: string; keep?: string[] },
): Promise<FileChange[]> {
  const { gitDir, dir } = worktree;
  if (!existsSync(gitDir)) throw new Error(`The repository ${gitDir} is gone. The agent's files are left in ${dir}.`);
  return withLock(gitDir, idOf(worktree), async () => {
    const named = (options.keep ?? []).filter((path) => existsSync(path));
    const real = named.flatMap((path) => (existsSync(dir) ? inside(realpathSync(dir), realpathSync(path)) : []));
    const saved = isOpen(worktree) ? await saveWork(worktree, options.message, real) : undefined;
    const changes = await changesOf(worktree);
    if (saved && !saved.complete) {
      const unlisted = saved.submodules.filter((path) => !changes.some((change) => change.path === path));
      return [...changes, ...unlisted.map((path) => ({ path, added: 0, removed: 0 }))];
    }
    const kept = [...real, ...named.flatMap((path) => inside(dir, path))].map((path) => join(dir, path));
    await removeCheckout(worktree, kept);
    if (changes.length === 0) await removeBranch(worktree);
    return changes;
  });
}

/** The path from `dir` to `path`, unless that leads out of it. */
function inside(dir: string, path: string): string[] {
  return resolve(path).startsWith(dir + sep) ? [relative(dir, path)] : [];
}

async function changesOf(worktree: Worktree): Promise<FileChange[]> {
  return records(await compare(worktree, ["--numstat", "-z"])).map((line) => {
    const [added, removed, ...path] = line.split("\t");
    return { path: path.join("\t"), added: Number(added) || 0, removed: Number(removed) || 0 };
  });
}

/** The branch's changes as a patch for reading. It is the agent's text: clean it before it reaches a terminal. */
export function diffWorktree(worktree: Worktree): Promise<string> {
  return compare(worktree, ["--patch", "--find-renames"]);
}

async function compare(worktree: Worktree, flags: string[]): Promise<string> {
  const { gitDir, branch } = worktree;
  const span = await spanOf(gitDir, worktree);
  if (!span) return "";
  const since = (from: string): Promise<string> => git(gitDir, ["diff-tree", "-r", ...flags, from, span.tip]);
  // A continued agent that is back at its base has still done something if its earlier work was applied.
  return (await since(span.base)) || since((await lookUp(gitDir, refOf("applied", branch))) ?? span.tip);
}

/** Deletes the directory and the branch, with all the work in them. */
export function discardWorktree(worktree: Worktree): Promise<void> {
  return withLock(worktree.gitDir, idOf(worktree), async () => {
    await removeCheckout(worktree);
    await removeBranch(worktree);
  });
}

function removeBranch(worktree: Worktree): Promise<void> {
  return withWorktreeList(worktree, () => deleteBranch(worktree.gitDir, worktree.branch));
}
