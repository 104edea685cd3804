/**
 * A record of a worktree's files just before and after each call of `write` or `edit`. It tells what those calls did to
 * a file from what commands did.
 */
import { createHash } from "node:crypto";
import {
  type Stats,
  appendFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, relative } from "node:path";
import { isInside, physical } from "../system/paths.ts";
import { isOpen, recordOf } from "./layout.ts";

export interface Version {
  /** From the top of the worktree. */
  path: string;
  /** What may have changed the file since its previous version. */
  by: "command" | "tool";
  /** The name of the copy of its contents. */
  copy: string;
  identity?: string;
}

const MAX_BYTES = 10_000_000;
const versionsOf = (dir: string): string => recordOf(dir, "versions");
const indexOf = (dir: string): string => join(versionsOf(dir), "index");

/** What stays the same when a file is renamed. An inode is reused, so it counts only with a time of birth. */
export const identityOf = ({ ino, birthtimeMs }: Stats): string | undefined =>
  birthtimeMs > 0 ? `${ino}-${birthtimeMs}` : undefined;

/** Records the file as it is now, if it is in the worktree. */
export function noteVersion(dir: string, file: string, by: Version["by"]): void {
  try {
    const [top, real] = [physical(dir), physical(file)];
    const stats = lstatSync(real);
    if (!isOpen(dir) || !isInside(top, real) || !stats.isFile() || stats.size > MAX_BYTES) return;
    const bytes = readFileSync(real);
    const copy = createHash("sha256").update(bytes).digest("hex");
    const version: Version = { path: relative(top, real), by, copy, identity: identityOf(stats) };
    mkdirSync(versionsOf(dir), { recursive: true, mode: 0o700 });
    writeFileSync(join(versionsOf(dir), copy), bytes, { mode: 0o600 });
    appendFileSync(indexOf(dir), `\n${JSON.stringify(version)}`, { mode: 0o600 });
  } catch {
    // The file does not exist yet, or the tool is about to report the same fault.
  }
}

/** Oldest first. A line that a crash or a full disk cut off is skipped. */
export function versionsIn(dir: string): Version[] {
  const lines = existsSync(indexOf(dir)) ? readFileSync(indexOf(dir), "utf8").split("\n") : [];
  return lines.flatMap((line) => {
    try {
      return JSON.parse(line) as Version;
    } catch {
      return [];
    }
  });
}

/** Whether any call has been recorded in this checkout. One that an earlier version made has no record. */
export const hasVersions = (dir: string): boolean => existsSync(versionsOf(dir));

/** Empties the record, once the files have been committed. */
export function forgetVersions(dir: string): void {
  if (!hasVersions(dir)) return;
  rmSync(versionsOf(dir), { recursive: true, force: true });
  mkdirSync(versionsOf(dir), { recursive: true, mode: 0o700 });
}

/** One character for each byte. */
export const textOfVersion = (dir: string, { copy }: Version): string =>
  readFileSync(join(versionsOf(dir), copy), "latin1");
