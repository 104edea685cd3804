/** Brings what is in an open worktree into the user's repository. */
import { existsSync } from "node:fs";
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Worktree } from "./record.ts";
import { type Span, record, refOf, refsIn, spanOf, updateRefs } from "./branch.ts";
import { originOf } from "./checkout.ts";
import { borrowedRefs, carryObjects, writeWithFolder } from "./clone.ts";
import { coveredBy } from "./dependencies-list.ts";
import { copiesIn, editedCopies } from "./dependencies.ts";
import { commitTree, git, treeOf } from "./git.ts";
import { History } from "./history.ts";
import { readJson, writeJson } from "./json-file.ts";
import { cloneOf, editsOf, recordOf } from "./layout.ts";
import type { Remark } from "../notes.ts";
import { pinnedIn } from "./pin.ts";
import { setAsideMarkOf } from "./removed.ts";
import { repositoriesWithWork } from "./repositories.ts";
import { moveTo } from "./reset.ts";
import { SNAPSHOT_SUBJECT, snapshotUnder, withStaged } from "./snapshot.ts";
import { filesInside, survey } from "./survey.ts";
import { commitWork } from "./work.ts";

/** A checkout as it is on disk, ignored files aside. */
export interface CheckoutState {
  head: string;
  /** The files. In an agent's worktree, without its copies of dependencies. */
  tree: string;
  /** All the files, by which to tell whether any has changed. */
  staged: string;
}

/** Reads a checkout, and leaves it untouched. */
export async function stateOf(top: string): Promise<CheckoutState> {
  const [head, staged] = await Promise.all([
    git(top, ["rev-parse", "--verify", "HEAD"]),
    withStaged({ top }, async ({ tree }) => tree),
  ]);
  if (!originOf(top)) return { head, tree: staged, staged };
  const history = new History(top, await borrowedCommits(top), coveredBy(copiesIn({ dir: top })));
  const kept = await history.fitToKeep(head);
  return { head: kept, tree: await history.withoutCopies(staged, kept), staged };
}

const borrowedCommits = async (top: string): Promise<string[]> => [...(await borrowedRefs(top)).values()];

/** Commits a checkout as it is on disk. A clean one gives its HEAD. */
export async function snapshot(top: string, gitDir: string): Promise<string> {
  const { head, tree } = await stateOf(top);
  const commit = tree === (await treeOf(top, head)) ? head : await commitTree(top, tree, [head], SNAPSHOT_SUBJECT);
  if (originOf(top)) await carryObjects(top, gitDir, commit, await stillThere(gitDir, await borrowedCommits(top)));
  return commit;
}

/** The commits that still exist. The user may have deleted a borrowed branch, and git may have pruned its commits. */
async function stillThere(gitDir: string, commits: string[]): Promise<string[]> {
  const answers = await git(gitDir, ["cat-file", "--batch-check=%(objectname)"], commits.join("\n"));
  return answers.split("\n").filter((line) => /^\w+$/.test(line));
}

/** Tells the worktree's copies of ignored files from the files that the agent wrote among them. */
function copyTest(worktree: Worktree, written: string[]): (path: string) => boolean {
  const { dir, repo } = worktree;
  const isBelowCopy = coveredBy(copiesIn(worktree));
  const isOwn = (path: string): boolean => !path.split("/").includes("node_modules") && !existsSync(join(repo, path));
  const own = new Set(filesInside(dir, written).filter(isOwn));
  return (path) => isBelowCopy(path) && !own.has(path);
}

interface Committed {
  span: Span;
  remarks: Remark[];
  /** The submodules and repositories with work that the branch cannot hold. */
  repositories: string[];
  /** The tree that is on disk. */
  files: string;
}

/**
 * Commits an open worktree to its branch, whatever state it is in. No process may be at work in it.
 * `written` has the absolute paths of files that count even if git ignores them.
 */
export async function commitOpen(worktree: Worktree, message: string, written: string[]): Promise<Committed> {
  const { dir, gitDir, branch, base: first, start = first } = worktree;
  const span = (await spanOf(gitDir, branch)) ?? { branch, base: first, tip: start };
  const base = await snapshotUnder(gitDir, first, span.base);
  const left = await survey(dir, [span.tip, base], written);
  // An agent that goes back behind a merge has moved through history. It has not undone what was merged.
  const given = { dir, span, snapshot: base, start: base === first ? start : base };
  const [work, repositories] = await Promise.all([
    commitWork({ ...given, isCopied: copyTest(worktree, written) }, left, message),
    repositoriesWithWork(dir, base, left),
  ]);
  await carryObjects(dir, gitDir, work.span.tip, [span.tip]);
  await moveBranch(gitDir, work.span);
  await carryApplied(worktree);
  return { span: work.span, remarks: [...remarksOf(dir), ...work.remarks], repositories, files: left.tree };
}

/** Call it under the worktree's lock. */
export async function moveBranch(gitDir: string, span: Span): Promise<void> {
  // A lock on these refs can only be left over from a process that was killed while saving.
  for (const kind of ["tip", "base"] as const)
    await rm(join(gitDir, `${refOf(kind, span.branch)}.lock`), { force: true });
  await record(gitDir, "tip", [span]);
}

/** Saves all that a closing worktree holds: its work, and the agent's edits to its copies. */
export async function saveWork(worktree: Worktree, message: string, written: string[]): Promise<Remark[]> {
  const { dir, gitDir } = worktree;
  const pinned = pinnedIn(dir);
  const [committed, edited] = await Promise.all([
    pinned ? moveBranch(gitDir, pinned) : commitOpen(worktree, message, written),
    editedCopies(worktree).then((paths) => paths.filter(copyTest(worktree, written))),
  ]);
  for (const path of edited.filter((each) => existsSync(join(dir, each))))
    await cp(join(dir, path), join(editsOf(dir), path), { recursive: true, verbatimSymlinks: true });

  const remarks = committed?.remarks ?? remarksOf(dir);
  if (edited.length > 0) remarks.push({ kind: "editedCopies", paths: edited, dir: editsOf(dir) });
  if (committed?.repositories.length) {
    remarks.push({ kind: "leftOnDisk", paths: committed.repositories, dir });
    await moveTo(dir, committed.span, committed.files);
    await rm(recordOf(dir, "remarks"), { force: true });
  }
  if (remarks.some(({ kind }) => kind === "setAside"))
    await writeWithFolder(setAsideMarkOf(gitDir, worktree.branch), "");
  return remarks;
}

/**
 * Copies the "applied" refs to the user's repository, since branches that the agent applied are now part of its work.
 */
async function carryApplied({ dir, gitDir }: Worktree): Promise<void> {
  const [applied, borrowed] = await Promise.all([refsIn(cloneOf(dir), [refOf("applied", "")]), borrowedRefs(dir)]);
  await updateRefs(
    gitDir,
    [...applied].filter(([ref, commit]) => borrowed.get(ref) !== commit),
  );
}

/** The remarks on work that is on the branch already: a worker's, or what was committed for a check. */
export function remarksOf(dir: string): Remark[] {
  return (readJson(recordOf(dir, "remarks")) as Remark[] | undefined) ?? [];
}

export function keepRemarks(dir: string, remarks: Remark[]): Promise<void> {
  return writeJson(recordOf(dir, "remarks"), remarks);
}
