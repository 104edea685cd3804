import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rename } from "node:fs/promises";
import { constants, setPriority } from "node:os";

/** Moves a large folder out of the way, and has an idle process delete it. That process outlives this one. */
export async function removeLater(path: string): Promise<void> {
  const away = `${path}.removed-${randomUUID()}`;
  await rename(path, away);
  const remover = spawn("rm", ["-rf", "--", away], { detached: true, stdio: "ignore" });
  remover.on("error", () => {}).unref();
  if (remover.pid) setPriority(remover.pid, constants.priority.PRIORITY_LOW);
}
