/**
 * git rereads every file that is as young as its index, at each look, and a new checkout has many. One refresh while
 * the model thinks spares the agent's own git commands and the final commit that work.
 */
import { closeSync, copyFileSync, openSync, renameSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { askGit } from "./git.ts";
import { cloneOf, recordOf } from "./layout.ts";

/** git compares times in whole seconds. */
const DELAY_MS = 1000;
/** The size of an index of about a thousand files. Below that, no step is worth putting off or doing early. */
const LARGE_INDEX_BYTES = 100_000;

const indexOf = (dir: string): string => join(cloneOf(dir), "index");

export const isLarge = (dir: string): boolean =>
  (statSync(indexOf(dir), { throwIfNoEntry: false })?.size ?? 0) > LARGE_INDEX_BYTES;

export function refreshSoon(dir: string): void {
  // A worktree that is closed or in use by then needs no refresh.
  if (isLarge(dir)) setTimeout(() => void refresh(dir).catch(() => {}), DELAY_MS).unref();
}

/** Works on a copy, so that the agent's own git never finds the index locked for long. */
async function refresh(dir: string): Promise<void> {
  const [index, copy] = [indexOf(dir), recordOf(dir, "refreshed-index")];
  const before = statSync(index);
  copyFileSync(index, copy);
  const seconds = Math.floor(before.mtimeMs / 1000);
  utimesSync(copy, seconds, seconds);
  const env = { GIT_DIR: cloneOf(dir), GIT_WORK_TREE: dir, GIT_INDEX_FILE: copy };
  await askGit({ cwd: dir, env }, ["update-index", "-q", "--refresh", "--force-write-index"]);
  closeSync(openSync(`${index}.lock`, "wx"));
  try {
    const now = statSync(index);
    if (now.ino === before.ino && now.mtimeMs === before.mtimeMs) renameSync(copy, index);
  } finally {
    rmSync(`${index}.lock`);
  }
}
