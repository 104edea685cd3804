import { existsSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Worktree } from "../domain.ts";
import { record, refOf, spanOf } from "./branch.ts";
import { adminDir, isRegistered } from "./checkout.ts";
import { askGit, commitTree, contains, git, lookUp, newest, records, treeOf } from "./git.ts";
import { mergeCommits } from "./merge.ts";
import { withStaged } from "./snapshot.ts";

export interface Saved {
  /** Whether the directory holds nothing that the branch lacks, ignored files aside. */
  complete: boolean;
  /** Submodules with work in them, which no commit of this repository can hold. */
  submodules: string[];
}

/** Commits an open worktree to its branch, whatever state it is in. No process may be at work in it. */
export async function saveWork(worktree: Worktree, message: string, force: string[]): Promise<Saved> {
  const { dir, gitDir, branch, base } = worktree;
  const admin = isRegistered(worktree) ? adminDir(worktree) : undefined;
  const own = { cwd: dir, env: { GIT_DIR: admin ?? gitDir, GIT_WORK_TREE: dir } };
  await rm(join(gitDir, `${refOf("tip", branch)}.lock`), { force: true });
  const tip = (await spanOf(gitDir, worktree))?.tip ?? base;
  const [head = tip, merging] = admin ? await Promise.all([lookUp(own, "HEAD"), lookUp(own, "MERGE_HEAD")]) : [];
  const seed = admin && existsSync(join(admin, "index")) ? undefined : head;

  return withStaged({ top: dir, gitDir: own.env.GIT_DIR, seed, force }, async (staged) => {
    const tree = await withBranchWork(gitDir, staged.tree, head, tip);
    const parents = await newest(gitDir, [tip, head, merging ?? head]);
    const [first = tip] = parents;
    const unchanged = parents.length === 1 && tree === (await treeOf(gitDir, first));
    const saved = unchanged ? first : await commitTree(gitDir, tree, parents, message);
    await record(gitDir, "tip", [{ branch, base, tip: saved }]);

    const changed = ["diff-index", "-z", "--name-only", "--ignore-submodules=none", base, "--", ...staged.submodules];
    const submodules = staged.submodules.length > 0 ? records(await git(staged.place, changed)) : [];
    const replaced = statSync(join(dir, ".git"), { throwIfNoEntry: false })?.isDirectory();
    const complete = !replaced && submodules.length === 0 && (await nestedIn(worktree, staged.nested)).length === 0;
    if (!complete && admin && (await askGit(own, ["symbolic-ref", "-q", "HEAD"])).out === refOf("tip", branch)) {
      // The directory stays, so its index has to follow the branch.
      await rm(join(admin, "index.lock"), { force: true });
      await git(own, ["reset", "--quiet"]);
    }
    return { complete, submodules };
  });
}

/** An agent that left its branch may have left commits there. On a conflict its files win; history has both. */
async function withBranchWork(gitDir: string, tree: string, head: string, tip: string): Promise<string> {
  if (await contains(gitDir, head, tip)) return tree;
  const merged = await mergeCommits(gitDir, tip, await commitTree(gitDir, tree, [head], "Files as left"));
  return merged.conflicts.length > 0 ? tree : merged.tree;
}

/** Repositories in the worktree. Once a commit has their files, git takes them for plain directories. */
async function nestedIn({ gitDir, dir, branch }: Worktree, untracked: string[]): Promise<string[]> {
  const listing = records(await git(gitDir, ["ls-tree", "-r", "-d", "-z", refOf("tip", branch)]));
  const tracked = listing.flatMap((line) => /^040000 .*?\t(.*)/s.exec(line)?.[1] ?? []);
  return [...untracked, ...tracked].filter((path) => existsSync(join(dir, path, ".git")));
}
