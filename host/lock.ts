import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { processName } from "../workspace/processes.ts";

const PREFIX = "lock-";

/** Undefined if the process is dead. */
function lockNameOf(pid: number): string | undefined {
  const name = processName(pid);
  return name && PREFIX + name;
}

function ifPossible(change: () => void): void {
  try {
    change();
  } catch {
    // Such a disk takes no journal either, and the first append says so.
  }
}

/**
 * Takes the folder's lock, or returns the id of the live process that has it. A dead owner's lock is free at once.
 * Each claimant leaves an empty file and then looks for others, so two at the same instant can both lose but never
 * both win, and a full disk has room for it.
 */
export function takeLock(folder: string): number | undefined {
  const own = lockNameOf(process.pid) ?? PREFIX;
  ifPossible(() => writeFileSync(join(folder, own), "", { mode: 0o600 }));
  for (const name of readdirSync(folder)) {
    if (!name.startsWith(PREFIX) || name === own) continue;
    const pid = Number.parseInt(name.slice(PREFIX.length));
    if (pid > 0 && lockNameOf(pid) === name) {
      releaseLock(folder);
      return pid;
    }
    ifPossible(() => rmSync(join(folder, name)));
  }
  return undefined;
}

export function releaseLock(folder: string): void {
  ifPossible(() => rmSync(join(folder, lockNameOf(process.pid) ?? PREFIX)));
}
