/** The clones in which a worker caches git objects, one for each remote. */
import { existsSync, mkdirSync, readFileSync, readdirSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Lock } from "../storage/lock.ts";

const folderOf = (agentDir: string): string => join(agentDir, "agent-clones");
const lockOf = (folder: string): Lock => new Lock(join(folder, "worker"));

/** Makes the folder of the clones, and marks it as in use for as long as this process lives. */
export function useClones(agentDir: string): string {
  const folder = folderOf(agentDir);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  lockOf(folder).share();
  return folder;
}

/** The names of the clones whose objects a kept checkout borrows. */
function lendersIn(kept: string): string[] {
  const lists = (existsSync(kept) ? readdirSync(kept) : []).map((name) => join(kept, name, "objects/info/alternates"));
  return lists.filter((list) => existsSync(list)).map((list) => basename(dirname(readFileSync(list, "utf8").trim())));
}

export interface CleanedClone {
  dir: string;
  /** Why the clone stays. */
  kept?: "worker" | "borrowed";
}

/** Removes the clones that no running worker and no kept checkout needs. The next run fetches again. */
export async function cleanClones(agentDir: string, isDryRun: boolean): Promise<CleanedClone[]> {
  const folder = folderOf(agentDir);
  if (!existsSync(folder)) return [];
  const lenders = lendersIn(join(folder, "kept"));
  const clones = readdirSync(folder, { withFileTypes: true }).filter(
    (it) => it.isDirectory() && it.name.endsWith(".git"),
  );
  const cleaned: CleanedClone[] = [];
  for (const { name } of clones) {
    const dir = join(folder, name);
    const kept = lockOf(folder).holder() ? "worker" : lenders.includes(name) ? "borrowed" : undefined;
    cleaned.push({ dir, kept });
    if (kept || isDryRun) continue;
    // A worker that starts now must find the whole clone or none of it.
    const doomed = join(folder, `${process.pid}-${name}`);
    renameSync(dir, doomed);
    await rm(doomed, { recursive: true, force: true });
  }
  return cleaned;
}
