/** Version 0.1.0 kept branches under `refs/heads/`, and its worktrees were git's own linked ones. */
import { existsSync, statSync } from "node:fs";
import { cp, readFile, rm, utimes, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { Worktree } from "./record.ts";
import { idOf, refOf, refsIn, spanOf, updateRefs } from "./branch.ts";
import { WIPE, cloneRepository, markOpen } from "./checkout.ts";
import { borrowedRefs, noteBorrowedRefs } from "./clone.ts";
import { contains, git, records } from "./git.ts";
import { cloneOf, isOpen, recordOf } from "./layout.ts";
import { withLock } from "./lock.ts";
import { commitsMadeIn } from "./survey.ts";

const OLD_BRANCHES = "refs/heads/pi-agent/";

/** Moves agents' branches out of `refs/heads/`, except those that are checked out. Their names work as before. */
export async function migrateBranches(gitDir: string): Promise<void> {
  if ((await refsIn(gitDir, [OLD_BRANCHES])).size === 0) return;
  await withLock(gitDir, "worktrees", async () => {
    const refs = await refsIn(gitDir, [OLD_BRANCHES, "refs/pi-agent/"]);
    const inUse = new Set(records(await git(gitDir, ["worktree", "list", "--porcelain", "-z"])));
    const updates = [...refs].flatMap(([ref, commit]): [string, string?][] => {
      const branch = ref.slice("refs/heads/".length);
      const isOurs = ref.startsWith(OLD_BRANCHES) && refs.has(refOf("base", branch)) && !refs.has(refOf("tip", branch));
      return isOurs && !inUse.has(`branch ${ref}`) ? [[refOf("tip", branch), commit], [ref]] : [];
    });
    await updateRefs(gitDir, updates);
  });
}

/** Gives a linked worktree a repository of its own, with its HEAD, index, unfinished merge or rebase and submodules. */
export async function migrateWorktree(worktree: Worktree): Promise<void> {
  const { dir, repo, outer, gitDir, branch, base } = worktree;
  const marker = join(gitDir, "pi-agent", `${idOf(branch)}.open`);
  const admin = join(gitDir, "worktrees", idOf(branch));
  if (existsSync(marker) && existsSync(dir) && !isOpen(dir)) {
    const clone = cloneOf(dir);
    const tip = (await spanOf(gitDir, branch))?.tip ?? base;
    await rm(clone, WIPE);
    await cloneRepository(worktree, tip);
    const isLink = (path: string): boolean =>
      dirname(path) === admin && /(?:commondir|gitdir|config\.worktree|\.lock)$/.test(path);
    if (existsSync(admin))
      await cp(admin, clone, { recursive: true, preserveTimestamps: true, filter: (path) => !isLink(path) });
    const head = await readFile(join(clone, "HEAD"), "utf8");
    await writeFile(join(clone, "HEAD"), head.replace(branch, idOf(branch)));
    if (!existsSync(join(clone, "index"))) await git(dir, ["read-tree", "HEAD"]);
    await relinkSubmodules(dir, admin, clone);
    // A linked worktree shared the user's branches. Those that the agent committed to count as its work, not as
    // borrowed.
    const made = new Set(commitsMadeIn(clone));
    const borrowed = [...(await borrowedRefs(dir))].filter(([, commit]) => !made.has(commit));
    await noteBorrowedRefs(dir, new Map(borrowed));
    // The agent could also have reset its branch, which from now on must always build on the snapshot.
    if (!(await contains(gitDir, tip, base))) await updateRefs(gitDir, [[`refs/heads/${branch}`, base]]);
    await markOpen(dir, { gitDir, outer: [repo, ...outer] });
    const { mtime } = statSync(marker);
    await utimes(recordOf(dir, "open"), mtime, mtime);
  }
  if (existsSync(marker) || existsSync(admin))
    await withLock(gitDir, "worktrees", () => Promise.all([rm(marker, WIPE), rm(admin, WIPE)]));
  await migrateBranches(gitDir);
}

async function relinkSubmodules(top: string, admin: string, clone: string): Promise<void> {
  const entries = records(await git(top, ["ls-files", "-z", "--stage"]));
  for (const path of entries.flatMap((line) => /^160000 .*?\t(.*)/s.exec(line)?.[1] ?? [])) {
    const link = join(top, path, ".git");
    if (!statSync(link, { throwIfNoEntry: false })?.isFile()) continue;
    const linked = (await readFile(link, "utf8")).replace(/^gitdir: |\n$/g, "");
    const module = resolve(top, path, linked).replace(admin, () => clone);
    await writeFile(link, `gitdir: ${module}\n`);
    await git(clone, ["config", "--file", join(module, "config"), "core.worktree", join(top, path)]);
    await relinkSubmodules(join(top, path), admin, clone);
  }
}
