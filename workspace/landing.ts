/** The steps in git by which an open worktree's work gets ready to be applied. */
import { availableParallelism } from "node:os";
import PQueue from "p-queue";
import type { Remark } from "../notes.ts";
import { type Span, appliedParts, record } from "./branch.ts";
import { clonesAbove, originOf } from "./checkout.ts";
import { carryObjects } from "./clone.ts";
import { commitTree, treeOf } from "./git.ts";
import { commitConflict } from "./markers.ts";
import { mergeWork, replay, replayOnChild } from "./merge.ts";
import { writePin } from "./pin.ts";
import type { Worktree } from "./record.ts";
import { resetFiles } from "./reset.ts";
import { type CheckoutState, commitOpen, keepRemarks } from "./save.ts";
import { MERGED_SNAPSHOT_SUBJECT } from "./snapshot.ts";
import { type CloseOptions, withWorktreeLock } from "./worktree.ts";

/** A branch's work, with the id of its files. */
export interface Work extends Span {
  tree: string;
}

/** When many agents end at once, a few at a time save their work, so that the first can land meanwhile. */
const saving = new PQueue({ concurrency: Math.ceil(availableParallelism() / 2) });

/** Commits the worktree and pins it. `leftOnDisk` names the repositories in it with work that no branch can hold. */
export function pinWork(
  worktree: Worktree,
  { message, written = [], keep = [] }: CloseOptions,
): Promise<{ work: Work; leftOnDisk: string[] }> {
  const { dir, gitDir } = worktree;
  return withWorktreeLock(worktree, async () => {
    const { span, remarks, repositories, files } = await saving.add(() =>
      commitOpen(worktree, message, [...written, ...keep]),
    );
    const [tree] = await Promise.all([treeOf(gitDir, span.tip), keepRemarks(dir, remarks), writePin(dir, span)]);
    // A stash, say, is part of the work without being on disk.
    if (tree !== files) await resetFiles(dir, span);
    return { work: { ...span, tree }, leftOnDisk: [...repositories, ...remarks.flatMap(leftOnWorker)] };
  });
}

const leftOnWorker = (remark: Remark): string[] => (remark.kind === "leftOnDisk" ? remark.paths : []);

/** Points the branch at the pinned work, wherever the branch is read. A worker's checkpoint may have moved it. */
export async function publish(worktree: Worktree, span: Span): Promise<void> {
  await Promise.all([worktree.gitDir, ...clonesAbove(worktree)].map((repo) => record(repo, "tip", [span])));
}

/**
 * Merges the checkout's files into the work, in the repository of the checkout `top`. No ref and no file changes. From
 * then on the work is measured from those files. Conflicts are in the new work as markers.
 */
export async function mergeCheckout(
  { gitDir }: Worktree,
  work: Work,
  top: string,
  now: CheckoutState,
): Promise<{ work: Work; conflicts: string[] }> {
  const [oldFiles, parts] = await Promise.all([treeOf(gitDir, work.base), appliedParts(top, work)]);
  if (oldFiles === now.tree) return { work, conflicts: [] };
  const own = parts.find(({ branch }) => branch === work.branch);
  // The base goes without what the branch applied earlier, so that the branch still holds all of its work.
  const without = own && (await replay(top, own.tip, own.base, now.tree));
  const files = without?.conflicts.length === 0 ? without.tree : now.tree;
  const snapshot = commitTree(top, files, [now.head, work.base], MERGED_SNAPSHOT_SUBJECT);
  const [base, merged] = await Promise.all([
    snapshot,
    parts.length > 0 ? mergeWork(top, work, now.tree, { applied: parts }) : replayOnChild(top, work, snapshot),
  ]);
  const { conflicts } = merged;
  const tip = await (conflicts.length > 0
    ? commitConflict(top, work, base, merged)
    : commitTree(top, merged.tree, [work.tip, base], "Merge the checkout"));
  const tree = conflicts.length > 0 ? await treeOf(top, tip) : merged.tree;
  if (originOf(top)) await carryObjects(top, gitDir, tip, [work.tip]);
  return { work: { branch: work.branch, base, tip, tree }, conflicts };
}

/** Pins the worktree to other work, and gives the worktree that work's files. */
export function pinTo(worktree: Worktree, span: Span): Promise<void> {
  return withWorktreeLock(worktree, async () => {
    await writePin(worktree.dir, span);
    await Promise.all([publish(worktree, span), resetFiles(worktree.dir, span)]);
  });
}
