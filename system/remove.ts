import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rename } from "node:fs/promises";
import { constants, setPriority } from "node:os";

/** Deleting keeps the disk busy, so it waits for the agents that end at the same time. */
const SCRIPT = 'sleep 10; exec rm -rf -- "$1"';

/** Moves a large folder out of the way, and has an idle process delete it. That process outlives this one. */
export async function removeLater(path: string): Promise<void> {
  const away = `${path}.removed-${randomUUID()}`;
  await rename(path, away);
  const remover = spawn("sh", ["-c", SCRIPT, "sh", away], { detached: true, stdio: "ignore" });
  remover.on("error", () => {}).unref();
  if (remover.pid) setPriority(remover.pid, constants.priority.PRIORITY_LOW);
}
