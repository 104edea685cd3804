/** Changes files of a checkout all together or not at all. */
import { linkSync, mkdirSync, readdirSync, renameSync, rmSync, rmdirSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { duplicate, isSame } from "./files.ts";
import { type Name, fileAt, foldersOf, nameOf, statAt } from "./trees.ts";

/** `before` is a copy of what must be at the name now, and `after` of what goes there. Either may be nothing. */
export interface Replacement {
  name: Name;
  before?: string;
  after?: string;
}

/** The file or link at a name. A folder is neither. */
export const presentAt = (top: string, name: Name): Buffer | undefined =>
  statAt(top, name)?.isDirectory() === false ? fileAt(top, name) : undefined;

/**
 * Returns the names that are not as expected, and then changes nothing. Otherwise it makes the replacements and runs
 * `finish`. Whatever needs room on the disk is written first, and a failure after that is taken back by renaming.
 * Folders that become empty go, but for those in `spared`.
 */
export async function swap(
  top: string,
  replacements: Replacement[],
  finish: () => Promise<void>,
  spared: Name[] = [],
): Promise<Name[]> {
  // In the checkout, since a rename cannot leave its file system.
  const stage = join(top, ".pi-agent-swap");
  const reverts: (() => void)[] = [];
  await rm(stage, { recursive: true, force: true });
  try {
    await mkdir(stage);
    await writeFile(join(stage, ".gitignore"), "*\n");
    for (const [index, { after }] of replacements.entries())
      if (after) await duplicate(after, join(stage, `new-${index}`));
    const unexpected = await unexpectedIn(top, replacements);
    if (unexpected.length > 0) return unexpected;
    // A file that goes may be where a folder comes.
    for (const [index, { name, after }] of replacements.entries())
      if (!after) moveAway(fileAt(top, name), join(stage, `old-${index}`), reverts);
    for (const [index, { name, after }] of replacements.entries())
      if (after) putIn(top, name, join(stage, `new-${index}`), join(stage, `old-${index}`), reverts);
    await finish();
    reverts.length = 0;
  } finally {
    // If this throws, the stage stays, with the old files in it.
    for (const revert of reverts.toReversed()) revert();
    await rm(stage, { recursive: true, force: true });
  }
  // Git too spares the folder that it runs in.
  const staying = new Set([...spared, nameOf(relative(top, process.cwd()))]);
  for (const { name, after } of replacements) if (!after) removeEmptyFolders(top, name, staying);
  return [];
}

async function unexpectedIn(top: string, replacements: Replacement[]): Promise<Name[]> {
  const going = new Set(replacements.flatMap(({ name, after }) => (after ? [] : name)));
  const goingInodes = new Set([...going].map((name) => statAt(top, name)?.ino));
  const hasOtherFiles = (folder: Name): boolean =>
    readdirSync(fileAt(top, folder), "latin1")
      .map((name) => `${folder}/${name}`)
      .some((name) => (statAt(top, name)?.isDirectory() ? hasOtherFiles(name) : !going.has(name)));
  const unexpected: Name[] = [];
  for (const { name, before } of replacements) {
    const found = statAt(top, name);
    // Where letter case does not count, a file that is renamed from `a` to `A` is at both names.
    const isFree = (): boolean => !found || (found.isDirectory() ? !hasOtherFiles(name) : goingInodes.has(found.ino));
    const isBlocked = foldersOf(name).some((folder) => presentAt(top, folder) && !going.has(folder));
    if (isBlocked || !(before ? await isSame(presentAt(top, name), before) : isFree())) unexpected.push(name);
  }
  return unexpected;
}

function moveAway(file: Buffer, to: string, reverts: (() => void)[]): void {
  renameSync(file, to);
  reverts.push(() => renameSync(to, file));
}

function putIn(top: string, name: Name, next: string, old: string, reverts: (() => void)[]): void {
  for (const folder of foldersOf(name).filter((each) => !statAt(top, each))) {
    mkdirSync(fileAt(top, folder));
    reverts.push(() => rmdirSync(fileAt(top, folder)));
  }
  const file = fileAt(top, name);
  const found = statAt(top, name);
  // With a second link to the old file, its name is never without one, even if this process is killed.
  const isLinked = found?.isFile() && succeeds(() => linkSync(file, old));
  if (found && !isLinked) moveAway(file, old, reverts);
  renameSync(next, file);
  reverts.push(() => (isLinked ? renameSync(old, file) : rmSync(file)));
}

function removeEmptyFolders(top: string, name: Name, staying: Set<Name>): void {
  for (const folder of foldersOf(name).toReversed())
    if (staying.has(folder) || !succeeds(() => rmdirSync(fileAt(top, folder)))) return;
}

function succeeds(attempt: () => void): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}
