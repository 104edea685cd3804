/** Brings what is in an open worktree into the user's repository. */
import { existsSync } from "node:fs";
import { cp, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Worktree } from "./record.ts";
import { type Span, idOf, record, refOf, refsIn, spanOf, updateRefs } from "./branch.ts";
import { markOpen, originOf } from "./checkout.ts";
import { borrowedRefs, carryObjects, writeWithFolder } from "./clone.ts";
import { coveredBy } from "./dependencies-list.ts";
import { copiesIn, editedCopies } from "./dependencies.ts";
import { commitTree, git, lookUp, treeOf } from "./git.ts";
import { History } from "./history.ts";
import { restoreLogOf, revertLogOf, untrackLogOf } from "./hooks.ts";
import { cloneOf, editsOf, recordOf } from "./layout.ts";
import type { Remark } from "../notes.ts";
import { repositoriesWithWork } from "./repositories.ts";
import { SNAPSHOT_SUBJECT, withStaged } from "./snapshot.ts";
import { filesInside, survey } from "./survey.ts";
import { commitWork } from "./work.ts";

/** Commits a checkout as it is on disk, ignored files aside, and leaves it untouched. A clean one gives its HEAD. */
export async function snapshot(top: string, gitDir: string): Promise<string> {
  let [head, tree] = await Promise.all([
    git(top, ["rev-parse", "--verify", "HEAD"]),
    withStaged({ top }, async (staged) => staged.tree),
  ]);
  const borrowed = originOf(top) && [...(await borrowedRefs(top)).values()];
  if (borrowed) {
    const history = new History(top, borrowed, coveredBy(copiesIn({ dir: top })));
    head = await history.fitToKeep(head);
    tree = await history.withoutCopies(tree, head);
  }
  const commit = tree === (await treeOf(top, head)) ? head : await commitTree(top, tree, [head], SNAPSHOT_SUBJECT);
  if (borrowed) await carryObjects(top, gitDir, commit, await stillThere(gitDir, borrowed));
  return commit;
}

/** The commits that still exist. The user may have deleted a borrowed branch, and git may have pruned its commits. */
async function stillThere(gitDir: string, commits: string[]): Promise<string[]> {
  const answers = await git(gitDir, ["cat-file", "--batch-check=%(objectname)"], commits.join("\n"));
  return answers.split("\n").filter((line) => /^\w+$/.test(line));
}

/**
 * Commits an open worktree to its branch, whatever state it is in. No process may be at work in it.
 * `written` has the absolute paths of files that count even if git ignores them.
 */
export async function saveWork(worktree: Worktree, message: string, written: string[]): Promise<Remark[]> {
  const { dir, repo, gitDir, branch, base, start = base } = worktree;
  const span = (await spanOf(gitDir, branch)) ?? { branch, base, tip: start };
  const isBelowCopy = coveredBy(copiesIn(worktree));
  const isOwn = (path: string): boolean => !path.split("/").includes("node_modules") && !existsSync(join(repo, path));
  const own = new Set(filesInside(dir, written).filter(isOwn));
  const isCopied = (path: string): boolean => isBelowCopy(path) && !own.has(path);

  const left = await survey(dir, [span.tip, base], written);
  const [work, repositories, edited] = await Promise.all([
    commitWork({ dir, span, snapshot: base, start, isCopied }, left, message),
    repositoriesWithWork(dir, base, left),
    editedCopies(worktree).then((paths) => paths.filter(isCopied)),
  ]);
  await carryObjects(dir, gitDir, work.span.tip, [span.tip]);
  // A lock on this ref can only be left over from a process that was killed while saving.
  await rm(join(gitDir, `${refOf("tip", branch)}.lock`), { force: true });
  await record(gitDir, "tip", [work.span]);
  await carryApplied(worktree);
  for (const path of edited.filter((each) => existsSync(join(dir, each))))
    await cp(join(dir, path), join(editsOf(dir), path), { recursive: true, verbatimSymlinks: true });

  const remarks = [...(await remarksOf(dir)), ...work.remarks];
  if (edited.length > 0) remarks.push({ kind: "editedCopies", paths: edited, dir: editsOf(dir) });
  if (repositories.length > 0) {
    remarks.push({ kind: "leftOnDisk", paths: repositories, dir });
    await moveTo(dir, work.span, left.tree);
    await rm(recordOf(dir, "remarks"), { force: true });
  }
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

/** Resets an open worktree to the span's tip, keeping ignored files. `files` is the tree that is on disk now. */
export async function moveTo(dir: string, { branch, tip }: Span, files?: string): Promise<void> {
  const clone = cloneOf(dir);
  const place = { cwd: dir, env: { GIT_DIR: clone, GIT_WORK_TREE: dir } };
  const own = `refs/heads/${idOf(branch)}`;
  const unfinished = ["index.lock", "HEAD.lock", `${own}.lock`, "rebase-merge", "rebase-apply"].map((name) =>
    join(clone, name),
  );
  for (const path of unfinished) await rm(path, { recursive: true, force: true });
  if (files) await git(place, ["read-tree", "--reset", files]);
  await writeWithFolder(join(clone, "HEAD"), `ref: ${own}\n`);
  await git(place, ["reset", "--quiet", "--hard", tip, "--"]);
  if (await lookUp(clone, "refs/stash")) await updateRefs(clone, [["refs/stash"]]);
  for (const log of [join(clone, "logs", "HEAD"), restoreLogOf(dir), revertLogOf(dir), untrackLogOf(dir)])
    await rm(log, { force: true });
  await markOpen(dir, originOf(dir));
}

/** The remarks on work that was done elsewhere and brought into this worktree. */
export async function remarksOf(dir: string): Promise<Remark[]> {
  const file = recordOf(dir, "remarks");
  return existsSync(file) ? (JSON.parse(await readFile(file, "utf8")) as Remark[]) : [];
}

export function keepRemarks(dir: string, remarks: Remark[]): Promise<void> {
  return writeWithFolder(recordOf(dir, "remarks"), JSON.stringify(remarks));
}
