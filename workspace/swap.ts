/** Changes files of a checkout all together or not at all. */
import { linkSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync, rmdirSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { duplicate, isSame } from "./files.ts";
import { type Name, fileAt, foldersOf, nameOf, statAt } from "./trees.ts";

/** `before` is a copy of the file expected at `name`, and `after` of the file to put there. Undefined means no file. */
export interface Replacement {
  name: Name;
  before?: string;
  after?: string;
}

/** The file or link at a name. A folder is neither. */
export const presentAt = (top: string, name: Name): Buffer | undefined =>
  statAt(top, name)?.isDirectory() === false ? fileAt(top, name) : undefined;

/**
 * Makes the replacements and runs `finish`. If any file is not as expected, changes nothing and returns those names.
 * Everything that needs disk space is written first, so a later failure can be undone by renaming. Folders that become
 * empty are removed, except those in `spared`.
 */
export async function swap(
  top: string,
  replacements: Replacement[],
  finish: () => Promise<void>,
  spared: Name[] = [],
): Promise<Name[]> {
  // Stage inside the checkout, since a rename cannot cross file systems.
  const stage = join(top, ".pi-agent-swap");
  const reverts: (() => void)[] = [];
  await rm(stage, { recursive: true, force: true });
  try {
    await mkdir(stage);
    await writeFile(join(stage, ".gitignore"), "*\n");
    for (const [index, { after }] of replacements.entries())
      if (after) await duplicate(after, join(stage, `new-${index}`));
    const stampsAt = (): string[] => replacements.map(({ name }) => stampOf(presentAt(top, name)));
    const stamps = stampsAt();
    const editedIn = (later: string[]): Name[] =>
      replacements.flatMap(({ name }, index) => (later[index] === stamps[index] ? [] : name));
    const unexpected = await unexpectedIn(top, replacements);
    // Comparing contents takes time. From here to the last rename nothing is awaited.
    if (unexpected.length === 0) unexpected.push(...editedIn(stampsAt()));
    if (unexpected.length > 0) return unexpected;
    // Remove files first, since a new folder may take the place of a removed file.
    for (const [index, { name, after }] of replacements.entries())
      if (!after) moveAway(fileAt(top, name), join(stage, `old-${index}`), reverts);
    for (const [index, { name, after }] of replacements.entries())
      if (after) putIn(top, name, join(stage, `new-${index}`), join(stage, `old-${index}`), reverts);
    // A write that came just before a rename is in the old file.
    const late = editedIn(
      replacements.map(({ before }, index) => (before ? stampOf(join(stage, `old-${index}`)) : (stamps[index] ?? ""))),
    );
    if (late.length > 0) return late;
    await finish();
    reverts.length = 0;
  } finally {
    // If a revert throws, the staging folder is kept, with the old files in it.
    for (const revert of reverts.toReversed()) revert();
    await rm(stage, { recursive: true, force: true });
  }
  // Like git, never remove the current directory.
  const staying = new Set([...spared, nameOf(relative(top, process.cwd()))]);
  for (const { name, after } of replacements) if (!after) removeEmptyFolders(top, name, staying);
  return [];
}

/** Changes with any write to the file, and stays the same through a rename. */
function stampOf(file: string | Buffer | undefined): string {
  const stats = file && lstatSync(file, { bigint: true, throwIfNoEntry: false });
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeNs}` : "";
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
  // Back the old file up with a hard link, so that the name always has a file, even if this process is killed.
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
