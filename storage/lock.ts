/**
 * The one lock between processes. Each claimant leaves an empty file with its own name, and then looks for others. So
 * two claimants at the same instant can both lose but never both win, and the lock of a dead process is free at once.
 */
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { processName } from "../system/processes.ts";

const PATIENCE_MS = 300_000;
const POLL_MS = 20;

export class Lock {
  readonly #folder: string;
  readonly #prefix: string;
  readonly #own: string;

  /** The lock's files are `<path>-<claimant>`. Two claimants in one process exclude each other unless `perProcess`. */
  constructor(path: string, { perProcess = false } = {}) {
    this.#folder = dirname(path);
    this.#prefix = `${basename(path)}-`;
    this.#own = `${this.#prefix}${processName(process.pid)}${perProcess ? "" : `_${randomUUID()}`}`;
  }

  /** Takes the lock, or returns the id of the live process that has it. Throws if the folder takes no file. */
  take(): number | undefined {
    try {
      this.share();
    } catch (error) {
      const holder = this.holder();
      if (holder === undefined) throw error;
      return holder;
    }
    const holder = this.holder();
    if (holder !== undefined) this.release();
    return holder;
  }

  /** Holds the lock beside any others that share it, so that nobody can take it. */
  share(): void {
    writeFileSync(join(this.#folder, this.#own), "", { mode: 0o600 });
  }

  release(): void {
    this.#remove(this.#own);
  }

  /** The id of a live process that has the lock, this claimant aside. Asking keeps nobody from taking it. */
  holder(): number | undefined {
    for (const name of readdirSync(this.#folder)) {
      if (!name.startsWith(this.#prefix) || name === this.#own) continue;
      const [claimant = ""] = name.slice(this.#prefix.length).split("_");
      const pid = Number.parseInt(claimant);
      if (!(pid > 0)) continue;
      if (processName(pid) === claimant) return pid;
      this.#remove(name);
    }
    return undefined;
  }

  #remove(name: string): void {
    try {
      rmSync(join(this.#folder, name));
    } catch {
      // A file that stays behind binds nobody once its process has ended.
    }
  }
}

/** Runs `work` while no other process or call holds the lock at `path`. */
export async function whileLocked<T>(path: string, work: () => Promise<T>): Promise<T> {
  mkdirSync(dirname(path), { recursive: true });
  const lock = new Lock(path);
  const deadline = Date.now() + PATIENCE_MS;
  for (let holder; (holder = lock.take()) !== undefined;) {
    if (Date.now() > deadline) throw new Error(`Timed out on the lock ${path}, which process ${holder} holds.`);
    // At random, so that two claimants that both lost do not meet again.
    await sleep(POLL_MS * (0.5 + Math.random()));
  }
  try {
    return await work();
  } finally {
    lock.release();
  }
}
