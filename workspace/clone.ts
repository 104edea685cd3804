/** An agent's own repository. It borrows another's objects, and has its own refs, stash, config and hooks. */
import { existsSync, statSync } from "node:fs";
import { cp, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { idOf, parseRefs } from "./branch.ts";
import { type Setting, configText } from "./config.ts";
import { git, objectFormatOf } from "./git.ts";
import { cloneOf, recordOf } from "./layout.ts";

export interface CloneOptions {
  dir: string;
  /** The repository whose objects the clone borrows. */
  lender: string;
  branch: string;
  tip: string;
  /** The refs that the clone starts with, besides its branch. */
  refs?: Map<string, string>;
  settings: Setting[];
}

export async function writeWithFolder(file: string, text: string, mode = 0o600): Promise<void> {
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await writeFile(file, text, { mode });
}

/** Makes the repository and links `dir` to it, but checks nothing out. Writing its few files spares four runs of git. */
export async function makeClone({ dir, lender, branch, tip, refs = new Map(), settings }: CloneOptions): Promise<void> {
  const clone = cloneOf(dir);
  const own = `refs/heads/${idOf(branch)}`;
  const format: Setting[] = [
    ["core.repositoryFormatVersion", "1"],
    ["core.bare", "false"],
    ["core.logAllRefUpdates", "true"],
    ["extensions.objectFormat", objectFormatOf(tip)],
    ["extensions.worktreeConfig", "true"],
    ["gc.auto", "0"],
    ["maintenance.auto", "false"],
  ];
  const files = {
    HEAD: `ref: ${own}\n`,
    [own]: `${tip}\n`,
    "packed-refs": listingOf(refs),
    "objects/info/alternates": `${join(lender, "objects")}\n`,
    config: configText([...settings, ...format]),
    // `config.worktree` overrides `config`, where a tool such as husky may name another hooks folder.
    "config.worktree": configText([["core.hooksPath", join(clone, "hooks")]]),
  };
  await Promise.all([
    ...Object.entries(files).map(([name, text]) => writeWithFolder(join(clone, name), text)),
    noteBorrowedRefs(dir, refs),
    link(dir),
  ]);
}

/** Gives the checkout its `.git` file, unless the agent has put a repository there. */
export async function link(dir: string): Promise<void> {
  if (existsSync(join(dir, ".git", "HEAD"))) return;
  const file = join(dir, ".git");
  const text = `gitdir: ../${basename(cloneOf(dir))}\n`;
  // A sound link stays, since the agent's children may be running git in this checkout right now.
  if ((await readFile(file, "utf8").catch(() => "")) === text) return;
  await rm(file, { recursive: true, force: true });
  await writeWithFolder(file, text, 0o644);
}

const listingOf = (refs: Map<string, string>): string =>
  [...refs].map(([ref, commit]) => `${commit} ${ref}\n`).join("");

export function noteBorrowedRefs(dir: string, refs: Map<string, string>): Promise<void> {
  return writeWithFolder(recordOf(dir, "borrowed-refs"), listingOf(refs));
}

/** The refs that the repository started with. */
export async function borrowedRefs(dir: string): Promise<Map<string, string>> {
  return parseRefs(await readFile(recordOf(dir, "borrowed-refs"), "utf8"));
}

/** Copies what `commit` adds to the commits in `had`, and all LFS contents, from a worktree's repository to its lender. */
export async function carryObjects(dir: string, lender: string, commit: string, had: string[]): Promise<void> {
  if (had.includes(commit)) return;
  const objects = join(cloneOf(dir), "objects");
  const place = { cwd: lender, env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: `"${objects.replace(/["\\]/g, "\\$&")}"` } };
  const revisions = [commit, ...had.map((each) => `^${each}`)].join("\n");
  await mkdir(join(lender, "objects", "pack"), { recursive: true });
  await git(place, ["pack-objects", "--quiet", "--revs", join(lender, "objects", "pack", "pack")], `${revisions}\n`);
  const large = join(cloneOf(dir), "lfs", "objects");
  if (existsSync(large)) await copyNew(large, join(lender, "lfs", "objects"));
}

/**
 * Copies the LFS files that are missing or cut off. They are named after their contents, so comparing sizes is enough.
 */
async function copyNew(from: string, to: string): Promise<void> {
  const sizeOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.size;
  const filter = (source: string, target: string): boolean =>
    statSync(source).isDirectory() || sizeOf(source) !== sizeOf(target);
  await cp(from, to, { recursive: true, filter });
}
