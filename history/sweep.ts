/** Removes the folders of deleted sessions. Whatever is in doubt stays. */
import { type Dirent, lstatSync, readFileSync, rmSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { FOLDER_SUFFIX, folderBeside } from "../host/config.ts";
import { SESSION_FILE, SESSION_LOCK } from "../storage/journal.ts";
import { Lock } from "../storage/lock.ts";
import { stampOf } from "../system/files.ts";
import { lazily } from "../system/lazy.ts";
import { LABEL_FILE, type Label, filesOf, labelFrom, readLabel } from "./label.ts";
import { type Whereabouts, allSessionDirs, entriesOf, foldersIn } from "./project.ts";

/** Transcripts, results, and a result that was being written. */
const AGENTS_FILE = /^(?:agent-\d+\.(?:jsonl|[\w-]+\.md)|\.draft)$/;

export interface Swept {
  folder: string;
  /** Why the folder stays. */
  kept?: "locked" | "moved" | "work" | "unreadable";
}

const isThere = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** The label of a folder whose session's file was once beside it, and is gone. */
function labelIfDeleted(folder: string): Label | undefined {
  const label = readLabel(folder);
  const files = filesOf(folder);
  return label?.savedAs && files.includes(label.savedAs) && !files.some(isThere) ? label : undefined;
}

/** The sessions in these directories and in the directories just below them, whatever their files' names. */
function sessionsIn(dirs: string[]): Label[] {
  const isArchive = (entry: Dirent): boolean => entry.isDirectory() && !entry.name.endsWith(FOLDER_SUFFIX);
  return dirs
    .flatMap(entriesOf)
    .flatMap((entry) => (isArchive(entry) ? entriesOf(join(entry.parentPath, entry.name)) : entry))
    .flatMap((entry) => (entry.isFile() && labelFrom(join(entry.parentPath, entry.name))) || []);
}

/** Whether the session in `file` has a folder of its own with all that `folder` has recorded. */
function hasCopyOf(folder: string, file: string): boolean {
  const copy = join(folderBeside(file), SESSION_FILE);
  return isThere(copy) && readFileSync(copy, "utf8").startsWith(readFileSync(join(folder, SESSION_FILE), "utf8"));
}

/** Looks at the sessions of every project, since pi's picker deletes those of any. */
export async function sweep(where: Whereabouts, { isDryRun = false } = {}): Promise<Swept[]> {
  const dirs = allSessionDirs(where);
  let living: Label[] | undefined;
  const hasMoved = (folder: string, label: Label): boolean =>
    (living ??= sessionsIn(dirs)).some(({ id, savedAs = "" }) => id === label.id && !hasCopyOf(folder, savedAs));
  const swept: Swept[] = [];
  for (const dir of dirs) {
    const entries = entriesOf(dir);
    const files = new Set(entries.map(({ name }) => join(dir, name)));
    for (const folder of foldersIn(entries)) {
      const label = files.has(filesOf(folder)[0]) ? undefined : labelIfDeleted(folder);
      if (!label) continue;
      const kept = await removeUnlessNeeded(folder, () => hasMoved(folder, label), isDryRun).catch(
        () => "unreadable" as const,
      );
      swept.push({ folder, kept });
    }
    await yieldToOthers();
  }
  return swept;
}

async function removeUnlessNeeded(folder: string, hasMoved: () => boolean, isDryRun: boolean): Promise<Swept["kept"]> {
  const { needOf } = await lazily(() => import("./needs.ts"));
  const stamp = stampOf(join(folder, SESSION_FILE));
  const need = await needOf(folder);
  if (need) return need;
  if (hasMoved()) return "moved";
  if (isDryRun) return undefined;
  // The lock is taken only now, so that looking never keeps a pi from opening the session.
  const lock = new Lock(join(folder, SESSION_LOCK));
  if (lock.take() !== undefined) return "locked";
  try {
    if (!labelIfDeleted(folder) || stampOf(join(folder, SESSION_FILE)) !== stamp) return "locked";
    const names = entriesOf(folder).flatMap((entry) =>
      entry.isFile() && AGENTS_FILE.test(entry.name) ? entry.name : [],
    );
    // The label goes after the transcripts, so the next sweep finishes one that was killed.
    for (const name of [...names, SESSION_FILE, LABEL_FILE, ".gitignore"]) rmSync(join(folder, name), { force: true });
  } finally {
    lock.release();
  }
  // A file that somebody else has put there stays, and so does its folder.
  if (entriesOf(folder).length === 0) rmdirSync(folder);
  return undefined;
}
