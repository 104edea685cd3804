import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, realpath, rename, rm, writeFile } from "node:fs/promises";
import { basename, join, sep } from "node:path";
import type { Worktree } from "../domain.ts";
import { git } from "./git.ts";
import { withLock } from "./lock.ts";

const WIPE = { recursive: true, force: true, maxRetries: 3 };

export function idOf({ branch }: Worktree): string {
  return basename(branch);
}

/** Where git keeps the worktree's HEAD and index. */
export function adminDir(worktree: Worktree): string {
  return join(worktree.gitDir, "worktrees", idOf(worktree));
}

/** Exists only while `dir` is a whole checkout. A half-made or half-removed one must not pass for the agent's work. */
function openMarker(worktree: Worktree): string {
  return join(worktree.gitDir, "pi-agent", `${idOf(worktree)}.open`);
}

export function isOpen(worktree: Worktree): boolean {
  return existsSync(openMarker(worktree)) && existsSync(worktree.dir);
}

export function isRegistered(worktree: Worktree): boolean {
  return existsSync(join(adminDir(worktree), "HEAD"));
}

/** The checkouts above `top`, if it is an agent's worktree. */
export async function checkoutsAbove(gitDir: string, top: string): Promise<string[]> {
  const marker = join(gitDir, "pi-agent", `${basename(await git(top, ["rev-parse", "--absolute-git-dir"]))}.open`);
  return existsSync(marker) ? (JSON.parse(await readFile(marker, "utf8")) as string[]) : [];
}

/** Makes `dir` a checkout of the branch. One that is open keeps its files, and only has its link to git mended. */
export async function checkOut(worktree: Worktree): Promise<void> {
  const { dir, repo, outer } = worktree;
  const marker = openMarker(worktree);
  if (!isOpen(worktree)) {
    await rm(marker, WIPE);
    await register(worktree);
    await git(dir, ["read-tree", "--reset", "-u", "HEAD"]);
    await writeFile(`${marker}.new`, JSON.stringify([repo, ...outer]));
    await rename(`${marker}.new`, marker);
  } else if (!isRegistered(worktree)) {
    await register(worktree);
    await git(dir, ["read-tree", "HEAD"]);
  } else if (!existsSync(join(dir, ".git"))) {
    await link(worktree);
  }
}

/** Git wants an empty directory, and names its records after it: so add one by our name, then move the link. */
function register(worktree: Worktree): Promise<void> {
  const { gitDir, branch } = worktree;
  const empty = join(gitDir, "pi-agent", idOf(worktree));
  return withWorktreeList(worktree, async () => {
    await Promise.all([rm(empty, WIPE), rm(adminDir(worktree), WIPE)]);
    await git(gitDir, ["worktree", "add", "--quiet", "--no-checkout", "--", empty, branch]);
    await link(worktree);
    await rm(empty, WIPE);
  });
}

async function link(worktree: Worktree): Promise<void> {
  await mkdir(worktree.dir, { recursive: true });
  const file = join(await realpath(worktree.dir), ".git");
  await writeFile(file, `gitdir: ${adminDir(worktree)}\n`);
  await writeFile(join(adminDir(worktree), "gitdir"), `${file}\n`);
}

/** Git fails when it lists the worktrees while one is being added or removed. */
export function withWorktreeList(worktree: Worktree, work: () => Promise<void>): Promise<void> {
  return withLock(worktree.gitDir, "worktrees", work);
}

/** Removes the checkout, apart from the files at the absolute paths in `keep`. */
export async function removeCheckout(worktree: Worktree, keep: string[] = []): Promise<void> {
  await rm(openMarker(worktree), WIPE);
  await rm(join(worktree.dir, ".git"), WIPE);
  await withWorktreeList(worktree, () => rm(adminDir(worktree), WIPE));
  // What can't be deleted, such as a read-only cache, is only litter by now.
  await removeExcept(worktree.dir, keep).catch(() => {});
}

async function removeExcept(path: string, keep: string[]): Promise<void> {
  if (keep.includes(path)) return;
  if (!keep.some((kept) => kept.startsWith(path + sep))) return rm(path, WIPE);
  await Promise.all((await readdir(path)).map((name) => removeExcept(join(path, name), keep)));
}
