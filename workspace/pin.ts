/**
 * A pinned worktree's work is one commit, whatever is on its disk. So what a check writes is nobody's work, and a crash
 * between moving the branch and changing the files loses nothing.
 */
import { existsSync, readFileSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import type { Span } from "./branch.ts";
import { recordOf } from "./layout.ts";

const fileOf = (dir: string): string => recordOf(dir, "pinned");

export function pinnedIn(dir: string): Span | undefined {
  return existsSync(fileOf(dir)) ? (JSON.parse(readFileSync(fileOf(dir), "utf8")) as Span) : undefined;
}

export async function writePin(dir: string, { branch, base, tip }: Span): Promise<void> {
  await writeFile(`${fileOf(dir)}.new`, JSON.stringify({ branch, base, tip }));
  await rename(`${fileOf(dir)}.new`, fileOf(dir));
}

export const removePin = (dir: string): Promise<void> => rm(fileOf(dir), { force: true });
