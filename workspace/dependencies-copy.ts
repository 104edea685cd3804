/** Copies a file or a folder so that no link in the copy leads back to the user's files. */
import { execFile } from "node:child_process";
import { type Dirent, accessSync, constants, existsSync, lstatSync, readlinkSync, statSync } from "node:fs";
import { cp, mkdir, readdir, rename, rm, stat, symlink } from "node:fs/promises";
import { dirname, join, relative, resolve, sep } from "node:path";
import { promisify } from "node:util";
import { nanoid } from "nanoid";
import { isInside, physical, upwardsFrom } from "../system/paths.ts";

export interface Copying {
  /** The real paths of the checkouts that the worktree stands in for, nearest first. */
  checkouts: string[];
  /** The real path of the worktree. */
  dir: string;
  /** A folder on the worktree's file system, for copies that are half made or of files outside the checkout. */
  store: string;
  /** The paths outside the checkout that are already being copied, tracked because links may form a cycle. */
  begun: Set<string>;
  signal: AbortSignal;
}

/** Flags for `cp` that clone files where the file system can, and copy them where it cannot. */
const CP_FLAGS: Partial<Record<NodeJS.Platform, string[]>> = { linux: ["-a", "--reflink=auto"], darwin: ["-cpRP"] };

function may(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

/** `cp` is several times as fast as Node on a large folder. Where it fails, Node copies all that the user can read. */
async function copyAsItIs(source: string, target: string, signal: AbortSignal): Promise<void> {
  const flags = (await stat(source)).isDirectory() && CP_FLAGS[process.platform];
  const runCp = (args: string[]): Promise<unknown> => promisify(execFile)("cp", args, { signal }).catch(() => false);
  if (flags && (await runCp([...flags, source, target]))) return;
  await rm(target, { recursive: true, force: true, maxRetries: 3 });
  const isCopyable = (path: string): boolean => {
    signal.throwIfAborted();
    return may(path, constants.R_OK) && isFileOrFolder(path);
  };
  const options = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true };
  await cp(source, target, { ...options, mode: constants.COPYFILE_FICLONE, filter: isCopyable });
}

function isFileOrFolder(path: string): boolean {
  const stats = statSync(path);
  return stats.isFile() || stats.isDirectory();
}

/** Lists everything below a folder, without following links. Empty for a file or an unreadable folder. */
export async function entriesBelow(folder: string, enters = (_entry: Dirent): boolean => true): Promise<Dirent[]> {
  const entries: Dirent[] = [];
  const folders = [folder];
  // One folder at a time, so that the agent's start does not queue behind thousands of reads.
  for (const each of folders) {
    for (const entry of await readdir(each, { withFileTypes: true }).catch(() => [])) {
      entries.push(entry);
      if (entry.isDirectory() && enters(entry)) folders.push(join(each, entry.name));
    }
  }
  return entries;
}

/** Copies `source`, a real path. The target appears whole or not at all. */
export async function copyTree(source: string, target: string, copying: Copying): Promise<void> {
  const partial = join(copying.store, `partial-${nanoid(8)}`);
  await mkdir(copying.store, { recursive: true, mode: 0o700 });
  const [entries] = await Promise.all([entriesBelow(source), copyAsItIs(source, partial, copying.signal)]);
  for (const { parentPath, name } of entries.filter((entry) => entry.isSymbolicLink())) {
    const place = relative(source, join(parentPath, name));
    if (!lstatSync(join(partial, place), { throwIfNoEntry: false })?.isSymbolicLink()) continue;
    const text = readlinkSync(join(partial, place));
    const meant = resolve(parentPath, text);
    const wanted = isInside(source, meant) ? join(target, relative(source, meant)) : await standIn(meant, copying);
    if (resolve(dirname(join(target, place)), text) === wanted) continue;
    await rm(join(partial, place), { force: true });
    // Windows lets anyone make a junction, which is always absolute.
    const isRelative = sep === "/" && isInside(copying.dir, wanted);
    const link = isRelative ? relative(dirname(join(target, place)), wanted) || "." : wanted;
    await symlink(link, join(partial, place), "junction");
  }
  await mkdir(dirname(target), { recursive: true });
  // A part of a folder outside the checkout may have been copied for an earlier link.
  if (isInside(copying.store, target)) await rm(target, { recursive: true, force: true });
  if (existsSync(partial)) await rename(partial, target);
}

/** Where a link to `path` has to lead instead: to the worktree's own file, or to a copy of one outside the checkout. */
async function standIn(path: string, copying: Copying): Promise<string> {
  const { checkouts, dir, store, begun } = copying;
  const real = physical(path);
  for (const each of [path, real]) {
    const checkout = checkouts.find((top) => isInside(top, each));
    if (checkout) return join(dir, relative(checkout, each));
  }
  if (existsSync(real) && !(may(real, constants.W_OK) && isFileOrFolder(real))) return path;
  const mirrored = (place: string): string => join(store, "outside", place.replace(":", ""));
  // Copy the whole `node_modules`, since a package in a store finds its own dependencies beside it.
  const whole = [...upwardsFrom(real)].find((folder) => folder.endsWith(`${sep}node_modules`)) ?? real;
  // A link to a folder above the project, such as the home directory, is left leading nowhere.
  const isTooWide = [...checkouts, dir].some((top) => isInside(whole, top));
  const isBegun = [...upwardsFrom(whole)].some((folder) => begun.has(folder));
  if (existsSync(real) && !isTooWide && !isBegun) {
    begun.add(whole);
    await copyTree(whole, mirrored(whole), copying);
  }
  return mirrored(real);
}
