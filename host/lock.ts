import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";

/** What tells this process from a later one with its id. Undefined if it is dead. */
function identityOf(pid: number): string | undefined {
  try {
    process.kill(pid, 0);
    if (!existsSync("/proc/self/stat")) return String(pid);
    const [state, ...fields] = readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^[^]*\) /, "")
      .split(" ");
    const startTime = fields[18];
    return state === "Z" ? undefined : `${pid} ${startTime}`;
  } catch {
    return undefined;
  }
}

/** Takes the lock, or returns the id of the live process that has it. A dead owner's lock is free at once. */
export function takeLock(path: string): number | undefined {
  try {
    writeFileSync(path, identityOf(process.pid) ?? "", { flag: "wx", mode: 0o600 });
    return undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  const owner = readFileSync(path, "utf8");
  const pid = Number.parseInt(owner);
  if (pid > 0 && identityOf(pid) === owner) return pid;
  rmSync(path, { force: true });
  return takeLock(path);
}
