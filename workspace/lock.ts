import { randomUUID } from "node:crypto";
import { mkdir, readdir, rename, rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { processName } from "./processes.ts";

const PATIENCE_MS = 300_000;
const POLL_MS = 20;

/**
 * Runs `work` while no other process or call holds the lock of that name in the repository.
 * A lock is a directory whose one entry names its holder. Renaming onto a directory fails unless it is empty,
 * and a dead holder is removed by name, so two waiters that find a stale lock cannot both take it.
 */
export async function withLock<T>(gitDir: string, name: string, work: () => Promise<T>): Promise<T> {
  const lock = join(gitDir, "pi-agent", `${name}.lock`);
  const holder = `${processName(process.pid)}_${randomUUID()}`;
  const claim = `${lock}.${holder}`;
  await mkdir(join(claim, holder), { recursive: true });
  try {
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await succeeds(rename(claim, lock)))) {
      const [other] = await readdir(lock).catch(() => []);
      if (Date.now() > deadline) throw new Error(`Timed out on ${lock}. Delete it if no other pi is at work there.`);
      if (!other || !isAlive(other)) await release(lock, other);
      await sleep(POLL_MS);
    }
    return await work();
  } finally {
    await release(claim, holder);
    await release(lock, holder);
  }
}

async function release(lock: string, holder: string | undefined): Promise<void> {
  if (holder) await rm(join(lock, holder), { recursive: true, force: true });
  await succeeds(rmdir(lock));
}

function succeeds(attempt: Promise<void>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}

function isAlive(holder: string): boolean {
  return holder.startsWith(`${processName(Number.parseInt(holder))}_`);
}
