import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

let ownName: string | undefined;

/** A process's id and start time, which tell it from a later process with the same id. Undefined if it is dead. */
export function processName(pid: number): string | undefined {
  return pid === process.pid ? (ownName ??= lookUpName(pid)) : lookUpName(pid);
}

function lookUpName(pid: number): string | undefined {
  try {
    if (process.platform === "win32") return process.kill(pid, 0) && String(pid);
    if (!existsSync("/proc/self/stat")) {
      const env = { LC_ALL: "C", TZ: "UTC" };
      const started = execFileSync("/bin/ps", ["-o", "lstart=", "-p", String(pid)], { encoding: "utf8", env });
      return `${pid}-${started.replace(/\D/g, "")}`;
    }
    const [state, ...fields] = readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^[^]*\) /, "")
      .split(" ");
    return state === "Z" ? undefined : `${pid}-${fields[18]}`;
  } catch {
    return undefined;
  }
}
