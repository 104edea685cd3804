/**
 * A pinned worktree's work is one commit, whatever is on its disk. So what a check writes is nobody's work, and a crash
 * between moving the branch and changing the files loses nothing.
 */
import { rm } from "node:fs/promises";
import type { Span } from "./branch.ts";
import { readJson, writeJson } from "./json-file.ts";
import { recordOf } from "./layout.ts";

const fileOf = (dir: string): string => recordOf(dir, "pinned");

export function pinnedIn(dir: string): Span | undefined {
  return readJson(fileOf(dir)) as Span | undefined;
}

export function writePin(dir: string, { branch, base, tip }: Span): Promise<void> {
  return writeJson(fileOf(dir), { branch, base, tip });
}

export const removePin = (dir: string): Promise<void> => rm(fileOf(dir), { force: true });
