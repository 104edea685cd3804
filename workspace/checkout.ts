/** Makes and removes the directory that an agent works in. */
import { existsSync } from "node:fs";
import { copyFile, mkdir, readdir, rename, rm } from "node:fs/promises";
import { join, sep } from "node:path";
import type { Worktree } from "./record.ts";
import { resolveFrom } from "../system/paths.ts";
import { removeLater } from "../system/remove.ts";
import { refsIn, spanOf } from "./branch.ts";
import { link, makeClone, writeWithFolder } from "./clone.ts";
import { globalConfigText, settingsOf } from "./config.ts";
import { forgetCopies } from "./dependencies.ts";
import { git } from "./git.ts";
import { writeHooks } from "./hooks.ts";
import { readJson, writeJson } from "./json-file.ts";
import { cloneOf, isOpen, recordOf } from "./layout.ts";
import { isLarge, refreshSoon } from "./refresh.ts";
import { commitUnder, snapshotUnder } from "./snapshot.ts";

export const WIPE = { recursive: true, force: true, maxRetries: 3 };

const BORROWED_REFS = ["refs/heads/", "refs/tags/", "refs/remotes/", "refs/notes/", "refs/replace/", "refs/pi-agent/"];

type Origin = Pick<Worktree, "gitDir" | "outer">;

/** If `top` is an agent's worktree: the user's repository, and the checkouts above. */
export function originOf(top: string): Origin | undefined {
  return isOpen(top) ? (readJson(recordOf(top, "open")) as Origin) : undefined;
}

/** The repositories of the agents' worktrees above this one that are open, nearest first. */
export const clonesAbove = ({ repo, outer }: Worktree): string[] => [repo, ...outer].filter(isOpen).map(cloneOf);

/** Marks a checkout as complete. The marker's modification time also records when the agent was given its files. */
export function markOpen(dir: string, origin: Partial<Origin> = {}): Promise<void> {
  return writeJson(recordOf(dir, "open"), origin);
}

/**
 * Whether a checkout has lost its repository. Its files are complete, since we create the repository first and remove
 * the link first.
 */
export const hasLostRepository = (dir: string): boolean => existsSync(join(dir, ".git")) && !existsSync(cloneOf(dir));

/** Restores a deleted checkout from its repository, which still has the agent's commits and stashes. */
export async function restoreIfDeleted(dir: string): Promise<void> {
  if (existsSync(dir) || !existsSync(recordOf(dir, "open"))) return;
  const whole = `${dir}.new`;
  await mkdir(whole, { recursive: true });
  await git({ cwd: whole, env: { GIT_DIR: cloneOf(dir), GIT_WORK_TREE: whole } }, [
    "read-tree",
    "--reset",
    "-u",
    "HEAD",
  ]);
  await rename(whole, dir);
}

/** Makes `dir` a checkout of `tip`. An open checkout keeps its files, and only has its link to git repaired. */
export async function checkOut(worktree: Worktree, tip: string): Promise<void> {
  const { dir, repo, outer, gitDir } = worktree;
  await restoreIfDeleted(dir);
  if (isOpen(dir)) return link(dir);
  const isOrphaned = hasLostRepository(dir);
  await forgetCopies(worktree);
  await rm(cloneOf(dir), WIPE);
  await cloneRepository(worktree, tip);
  await git(dir, ["read-tree", "--reset", ...(isOrphaned ? [] : ["-u"]), "HEAD"]);
  await markOpen(dir, { gitDir, outer: [repo, ...outer] });
  refreshSoon(dir);
}

/** Where the user's git config is read. */
function projectOf({ repo, outer, gitDir }: Worktree): string {
  const outermost = outer.at(-1) ?? repo;
  return existsSync(join(outermost, ".git")) ? outermost : gitDir;
}

/** The commit of the user's that the worktree's newest snapshot was taken on, if it has a snapshot. */
async function committedUnder({ gitDir, branch, base }: Worktree): Promise<string | undefined> {
  const span = await spanOf(gitDir, branch);
  return commitUnder(gitDir, await snapshotUnder(gitDir, base, span?.base ?? base));
}

function hookFolders(worktree: Worktree, hooksPath: string | undefined): string[] {
  if (!hooksPath) return [join(worktree.gitDir, "hooks")];
  return [...new Set([worktree.dir, projectOf(worktree)].map((top) => resolveFrom(top, hooksPath)))];
}

/** A merge may have brought the user's uncommitted work, which the hooks look after. */
export async function renewHooks(worktree: Worktree): Promise<void> {
  const [{ hooksPath }, under] = await Promise.all([settingsOf(projectOf(worktree)), committedUnder(worktree)]);
  await writeHooks(worktree.dir, hookFolders(worktree, hooksPath), under);
}

/** Gives the worktree a repository that works as the user's does: the same refs, config, excludes and hooks. */
export async function cloneRepository(worktree: Worktree, tip: string): Promise<void> {
  const { dir, gitDir, branch } = worktree;
  const project = projectOf(worktree);
  const [refs, { settings, hooksPath }, ownGitDir, under] = await Promise.all([
    refsIn(gitDir, BORROWED_REFS),
    settingsOf(project),
    git(project, ["rev-parse", "--absolute-git-dir"]),
    committedUnder(worktree),
  ]);
  const clone = cloneOf(dir);
  await mkdir(join(clone, "info"), { recursive: true, mode: 0o700 });
  const copy = async (from: string, name: string): Promise<void> => {
    if (existsSync(join(from, name))) await copyFile(join(from, name), join(clone, name));
  };
  for (const setting of settings)
    if (setting[0] === "lfs.storage" && setting[1]) setting[1] = resolveFrom(gitDir, setting[1]);
  await Promise.all([
    makeClone({ dir, lender: gitDir, branch, tip, refs, settings }),
    ...["info/exclude", "info/attributes", "shallow"].map((name) => copy(gitDir, name)),
    copy(ownGitDir, "info/sparse-checkout"),
    writeHooks(dir, hookFolders(worktree, hooksPath), under),
    writeWithFolder(recordOf(dir, "global-config"), globalConfigText()),
  ]);
}

/** Removes the checkout and its repository, apart from the files at the absolute paths in `keep`. */
export async function removeCheckout(worktree: Worktree, keep: string[] = []): Promise<void> {
  const { dir } = worktree;
  await rm(recordOf(dir, "open"), WIPE);
  await Promise.all([rm(join(dir, ".git"), WIPE), forgetCopies(worktree)]);
  // Ignore failures: the work is saved, so anything undeletable, such as a read-only cache, is only litter.
  const canWait = keep.length === 0 && isLarge(dir) && process.platform !== "win32";
  await Promise.allSettled([canWait ? removeLater(dir) : removeExcept(dir, keep), rm(cloneOf(dir), WIPE)]);
}

async function removeExcept(path: string, keep: string[]): Promise<void> {
  if (keep.includes(path)) return;
  if (!keep.some((kept) => kept.startsWith(path + sep))) return rm(path, WIPE);
  await Promise.all((await readdir(path)).map((name) => removeExcept(join(path, name), keep)));
}
