/** Changes files of a checkout all together or not at all. */
import {
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  renameSync,
  rmSync,
  rmdirSync,
} from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { duplicate, isMissingFile, isSame } from "./files.ts";
import { type Name, fileAt, foldersOf, nameOf, statAt } from "./trees.ts";

/** `before` is a copy of the file expected at `name`, and `after` of the file to put there. Undefined means no file. */
export interface Replacement {
  name: Name;
  before?: string;
  after?: string;
}

/** The stage is inside the checkout, since a rename cannot cross file systems. */
const stageOf = (top: string): string => join(top, ".pi-agent-swap");
/** Lists the replacements, from when all new files are on the stage until any rename is reverted. */
const STAGED = "staged.json";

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
  const unexpected = await replaceAll(top, replacements, finish).catch(async (error: unknown) => {
    const edited = isMissingFile(error) ? await unexpectedIn(top, replacements) : [];
    if (edited.length === 0) throw error;
    return edited;
  });
  if (unexpected.length > 0) return unexpected;
  // Like git, never remove the current directory.
  const staying = new Set([...spared, nameOf(relative(top, process.cwd()))]);
  for (const { name, after } of replacements) if (!after) removeEmptyFolders(top, name, staying);
  return [];
}

async function replaceAll(top: string, replacements: Replacement[], finish: () => Promise<void>): Promise<Name[]> {
  const stage = stageOf(top);
  const reverts: (() => void)[] = [];
  await rm(stage, { recursive: true, force: true });
  try {
    await mkdir(stage);
    await writeFile(join(stage, ".gitignore"), "*\n");
    for (const [index, { after }] of replacements.entries())
      if (after) await duplicate(after, join(stage, `new-${index}`));
    await writeFile(join(stage, STAGED), JSON.stringify(replacements));
    const stampAt = ({ name }: Replacement): string => stampOf(presentAt(top, name));
    const stamps = replacements.map(stampAt);
    const unexpected = await unexpectedIn(top, replacements);
    if (unexpected.length > 0) return unexpected;
    // Comparing contents takes time. From here to the last rename nothing is awaited.
    const edited = replacements.filter((each, index) => stampAt(each) !== stamps[index]);
    if (edited.length > 0) return edited.map(({ name }) => name);
    // Remove files first, since a new folder may take the place of a removed file.
    const removalsFirst = [...replacements.entries()].toSorted(([, a], [, b]) => Number(!!a.after) - Number(!!b.after));
    for (const [index, { name, before, after }] of removalsFirst) {
      const old = join(stage, `old-${index}`);
      if (after) putIn(top, name, join(stage, `new-${index}`), old, reverts);
      else moveAway(fileAt(top, name), old, reverts);
      // A write that came just before the rename is in the old file.
      if (before && stampOf(old) !== stamps[index]) return [name];
    }
    await finish();
    reverts.length = 0;
    return [];
  } finally {
    rmSync(join(stage, STAGED), { force: true });
    // If a revert throws, the staging folder is kept, with the old files in it.
    for (const revert of reverts.toReversed()) revert();
    await rm(stage, { recursive: true, force: true });
  }
}

/** For each replacement, whether a swap that was killed had made it, whatever has become of the file since. */
export function wereMade(top: string, replacements: Replacement[]): boolean[] {
  const stage = stageOf(top);
  const list = join(stage, STAGED);
  const isTheirs = existsSync(list) && readFileSync(list, "utf8") === JSON.stringify(replacements);
  const has = (name: string): boolean => stampOf(join(stage, name)) !== "";
  return replacements.map(({ after }, index) => isTheirs && (after ? !has(`new-${index}`) : has(`old-${index}`)));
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
    reverts.push(() => succeeds(() => rmdirSync(fileAt(top, folder))));
  }
  const file = fileAt(top, name);
  const found = statAt(top, name);
  // Back the old file up with a hard link, so that the name always has a file, even if this process is killed.
  const isLinked = found?.isFile() && succeeds(() => linkSync(file, old));
  if (found && !isLinked) moveAway(file, old, reverts);
  const stamp = stampOf(next);
  renameSync(next, file);
  reverts.push(() => {
    // Whatever was written to the new file meanwhile is an edit too.
    if (stampOf(file) !== stamp) return;
    if (isLinked) renameSync(old, file);
    else rmSync(file);
  });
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
