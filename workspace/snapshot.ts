import { existsSync } from "node:fs";
import { copyFile, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { OUR_EMAIL, askGit, git, gitAbout, inBytes, ownGitDir, records, writeTree, type Place } from "./git.ts";
import { type Name, withIndex } from "./trees.ts";

export interface Staged {
  /** Runs git on the temporary index, which matches `tree`. */
  place: Place;
  tree: string;
  /** Repositories inside the checkout. `tree` has their files, but not their history. */
  nested: string[];
  /** Checked-out submodules. `tree` has only the commit that each is at. */
  submodules: string[];
}

export interface StageOptions {
  /** The top of the checkout. */
  top: string;
  /** For a checkout whose own `.git` cannot be relied on. */
  gitDir?: string;
  /** Start from this commit's files instead of the checkout's index. */
  seed?: string;
}

export const SNAPSHOT_SUBJECT = "Snapshot of uncommitted work";
/** A later snapshot, which was merged into a worktree. Its last parent is the branch's base before that. */
export const MERGED_SNAPSHOT_SUBJECT = "Snapshot of the checkout, for a merge";

/** The newest snapshot under a branch's base. `first` is the snapshot that the worktree was made from. */
export async function snapshotUnder(repo: string, first: string, base: string): Promise<string> {
  if (base === first) return first;
  const flags = ["-1", "--first-parent", "--basic-regexp", `--grep=^${MERGED_SNAPSHOT_SUBJECT}$`];
  return (await git(repo, ["rev-list", ...flags, base, `^${first}`, "--"])) || first;
}

/** The commit that a snapshot was taken on. Undefined if `base` is the commit of a checkout that was clean. */
export async function commitUnder(repo: string, base: string): Promise<string | undefined> {
  const line = await gitAbout([base], repo, ["rev-list", "-1", "--no-commit-header", "--format=%ce %P", base]);
  const [email, parent] = line.split(" ");
  return (email === OUR_EMAIL && parent) || undefined;
}

const ADD_ALL = ["add", "--all", "--sparse"];

/** Stages a whole checkout in a temporary index, which lasts as long as `use`. */
export function withStaged<T>(options: StageOptions, use: (staged: Staged) => Promise<T>): Promise<T> {
  const { top, gitDir, seed } = options;
  const checkout = { cwd: top, env: { ...(gitDir && { GIT_DIR: gitDir, GIT_WORK_TREE: top }) } };
  return withIndex(checkout, async (place, index) => {
    const startOver = async (): Promise<void> => {
      await rm(index, { force: true });
      if (seed) await git(place, ["read-tree", seed]);
      else await copyIndex(join(gitDir ?? (await gitDirOf(top)), "index"), index);
    };
    await startOver();
    let repositories = await uncover(place, top, []);
    // Looking for untracked repositories takes a walk of every folder, and git complains if it meets one.
    const added = repositories.nested.length === 0 && (await askGit(place, ADD_ALL).catch(() => undefined));
    if (!added || !added.yes || added.err) {
      await startOver();
      repositories = await uncover(place, top, ["--others", "--exclude-standard"]);
      await git(place, ADD_ALL);
    }
    return use({ place, tree: await writeTree(place), ...repositories });
  });
}

const gitDirOf = async (top: string): Promise<string> =>
  ownGitDir(top) ?? git(top, ["rev-parse", "--absolute-git-dir"]);

export async function addIgnored(place: Place, names: Name[]): Promise<void> {
  const args = ["add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
  if (names.length > 0) await git(inBytes(place), args, names.join("\0"));
}

/**
 * Copies the index so that git can skip unchanged files. The copy keeps the timestamp, by which git spots same-second
 * edits.
 */
async function copyIndex(from: string, to: string): Promise<void> {
  if (!existsSync(from)) return;
  const seconds = Math.floor((await stat(from)).mtimeMs / 1000);
  await copyFile(from, to);
  await utimes(to, seconds, seconds);
}

/** Makes `git add` see what it would pass over: files flagged as unchanged, and those of nested repositories. */
async function uncover(place: Place, top: string, flags: string[]): Promise<Pick<Staged, "nested" | "submodules">> {
  const listing = await git(place, ["ls-files", "-z", "-v", "--stage", ...flags]);
  // Nearly every line is that of an ordinary file.
  const unusual = records(listing).filter((line) => !line.startsWith("H 10"));
  const paths = (pattern: RegExp): string[] => unusual.flatMap((line) => pattern.exec(line)?.[1] ?? []);
  const update = async (flag: string, lines: string[]): Promise<void> => {
    const input = lines.map((line) => `${line}\0`).join("");
    if (input) await git(place, ["update-index", "-z", ...flag.split(" ")], input);
  };
  const present = (path: string): boolean => existsSync(join(top, path));
  await update("--no-assume-unchanged --stdin", paths(/^[hs] .*?\t(.*)/s));
  await update("--no-skip-worktree --stdin", paths(/^[Ss] .*?\t(.*)/s).filter(present));

  const links = paths(/^[^?] 160000 .*?\t(.*)/s).filter((path) => present(`${path}/.git`));
  const submodules = present(".gitmodules") ? links : [];
  const nested = [...paths(/^\? (.*)\/$/s), ...links.filter((path) => !submodules.includes(path))];
  if (nested.length === 0) return { nested, submodules };

  // git walks into any directory in which it tracks a file, so add a placeholder, which `git add` then drops.
  const blob = await git(place, ["hash-object", "--stdin"]);
  const placeholders = nested.map((path) => `100644 ${blob}\t${path}/.pi-agent-placeholder`);
  await update("--index-info", placeholders);
  const deeper = await uncover(place, top, flags);
  return { nested: [...nested, ...deeper.nested], submodules: deeper.submodules };
}
