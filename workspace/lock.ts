import { join } from "node:path";
import { whileLocked } from "../storage/lock.ts";

/** Runs `work` while no other process or call holds the lock of that name in the repository. */
export const withLock = <T>(gitDir: string, name: string, work: () => Promise<T>): Promise<T> =>
  whileLocked(join(gitDir, "pi-agent", `${name}.lock`), work);
