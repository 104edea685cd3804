import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { BashSpawnHook } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";

/**
 * Kills a run's processes when its mark is written to it, and those of every run when its input closes, as it does
 * however this process dies. A process is found by the mark in its environment, or by the group of the shell that
 * started it. A recorded group whose leader is alive but unmarked is a stranger that has reused the id.
 */
const SCRIPT = `
marked() {
  if [ -d /proc/self ]; then grep -lsa "PI_AGENT_RUN=$1" /proc/[0-9]*/environ | cut -d/ -f3
  else ps axeww -o pid= -o command= | grep "[P]I_AGENT_RUN=$1" | awk '{print $1}'; fi
}
reap() {
  for pid in $(marked "$1"); do kill -9 "-$pid" "$pid"; done
  for group in $(cat "$dir/$1"*); do kill -0 "$group" || kill -9 "-$group"; done
  rm -f "$dir/$1"*
}
dir=$1
while read -r mark; do reap "$mark"; echo; done
reap "$2"
rm -rf "$dir"
`;

/** Sees to it that no process outlives the run that started it. It costs nothing until a run starts one. */
export class Reaper {
  readonly #prefix = `r${nanoid()}`;
  readonly #reaping: (() => void)[] = [];
  #started?: { directory: string; shell: ChildProcess };
  #runs = 0;

  /** A private folder that goes when this process does. */
  get scratch(): string {
    return this.#start().directory;
  }

  track(): { spawnHook: BashSpawnHook; reap: () => Promise<void> } {
    const mark = `${this.#prefix}.${++this.#runs}.`;
    let isUsed = false;
    return {
      spawnHook: ({ command, cwd, env }) => {
        if (process.platform === "win32") return { command, cwd, env };
        isUsed = true;
        const marks = { PI_AGENT_RUN: mark, PI_AGENT_GROUPS: join(this.scratch, mark) };
        // The trap keeps the shell from replacing itself with a program that may wipe its environment.
        return {
          command: `trap : EXIT; { echo $$ >>"$PI_AGENT_GROUPS"; } 2>/dev/null; ${command}`,
          cwd,
          env: { ...env, ...marks },
        };
      },
      reap: () => (isUsed ? this.#reap(mark) : Promise.resolve()),
    };
  }

  close(): void {
    this.#started?.shell.stdin?.end();
    this.#started = undefined;
  }

  #reap(mark: string): Promise<void> {
    const { stdin, stdout } = this.#start().shell;
    (stdout as Socket).ref();
    stdin?.write(`${mark}\n`);
    return new Promise((resolve) => this.#reaping.push(resolve));
  }

  #start(): { directory: string; shell: ChildProcess } {
    if (this.#started) return this.#started;
    const directory = mkdtempSync(join(tmpdir(), "pi-agents-"));
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "pi-agent-reaper", directory, this.#prefix], {
      cwd: "/",
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    });
    const output = shell.stdout as unknown as Socket;
    const finish = (count: number): void => {
      for (const resolve of this.#reaping.splice(0, count)) resolve();
      if (this.#reaping.length === 0) output.unref();
    };
    output.on("data", (lines: Buffer) => finish(lines.length)).unref();
    shell.stdin.on("error", () => finish(Infinity));
    shell.on("error", () => finish(Infinity)).unref();
    shell.on("exit", () => {
      if (this.#started?.shell === shell) this.#started = undefined;
      finish(Infinity);
    });
    return (this.#started = { directory, shell });
  }
}
