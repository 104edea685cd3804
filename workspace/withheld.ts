/** Files in a worktree that are not the agent's work, such as its copies of `node_modules` and `.env`. */
import { existsSync, readFileSync } from "node:fs";
import { appendFile, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { cloneOf, recordOf } from "./layout.ts";

/**
 * Keeps these paths from the top of the worktree out of its commits, whether they are files, folders or links.
 * What changes in them after the last call counts as the agent's edit.
 */
export async function withhold(dir: string, paths: string[]): Promise<void> {
  const patterns = paths.map((path) => `\n/${path.replace(/[\\*?[ ]/g, "\\$&").replace(/[\r\n]/g, "?")}\n`);
  await append(join(cloneOf(dir), "info", "exclude"), patterns.join(""));
  await append(recordOf(dir, "withheld"), `${paths.join("\0")}\0`);
}

export function withheldIn(dir: string): string[] {
  const list = recordOf(dir, "withheld");
  return existsSync(list) ? [...new Set(readFileSync(list, "utf8").split("\0").filter(Boolean))] : [];
}

async function append(file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await appendFile(file, text);
}
