import { type ChildProcess, spawn } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { BashSpawnHook } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";
import type { Up } from "../supervisor/runner.ts";
import { oneLine } from "../format.ts";

/**
 * The reaper's shell script. Each run has a mark. Writing a mark to the script kills that run's processes; closing its
 * input, which happens however pi dies, kills those of every run. A process is found by the mark in its environment, by
 * having the run's file open, or by the process group of the shell that started it. A recorded group whose leader is
 * alive but unmarked has had its id reused, and is spared. After a kill the script looks again, for processes forked
 * meanwhile. It answers a mark with a line "=label pid parent command" for each process found, and then an empty line.
 */
const SCRIPT = `
marked() {
  if [ -d /proc/self ]; then
    { grep -lsaF ":$1" /proc/[0-9]*/environ; find /proc/[0-9]*/fd/9 -maxdepth 0 -lname "*/$1*"; } | cut -d/ -f3
  else ps axeww -o pid= -o command= | grep "[P]I_AGENT_RUN=[^ ]*:$1" | awk '{print $1}'; fi
}
label() {
  if [ -d /proc/self ]; then tr '\\0' '\\n' <"/proc/$1/environ"; else ps eww -o command= -p "$1" | tr ' ' '\\n'; fi |
    sed -n 's/^PI_AGENT_CALL=//p' | tail -n 1
}
describe() {
  printf '=%s ' "$(label "$1")"
  if [ -d /proc/self ]; then
    printf '%s %s ' "$1" "$(sed -n 's/^PPid://p' "/proc/$1/status")"; head -c 16000 "/proc/$1/cmdline" | tr '\\0\\n\\r' '   '; echo
  else ps -ww -o pid= -o ppid= -o command= -p "$1" || echo; fi
}
reap() {
  for pass in 1 2 3 4 5; do
    pids=$(marked "$1")
    [ "$pids" ] || break
    if [ "$2$pass" = tell1 ]; then for pid in $(echo "$pids" | sort -un | head -n 20); do describe "$pid"; done; fi
    for pid in $pids; do kill -9 "-$pid" "$pid"; done
  done
  for group in $(cat "$dir/$1"*); do kill -0 "$group" || kill -9 "-$group"; done
  rm -f "$dir/$1"*
}
trap "" PIPE
dir=$1
while read -r mark; do reap "$mark" tell; echo; done
reap "$2"
rm -rf "$dir"
`;

/** The environment variables that make a process one of a run's. */
export type Marks = Record<string, string>;

/** The processes of one run. */
export interface Tracked {
  marks: () => Marks;
  /** Kills the run's processes, and resolves once they are all gone. */
  reap: () => Promise<void>;
}

/** The trap keeps the shell from replacing itself with a program that may wipe its environment. */
const PREAMBLE = `trap : EXIT; { echo $$ >>"$PI_AGENT_GROUPS" && exec 9<"$PI_AGENT_GROUPS"; } 2>/dev/null; `;

/** Strips quotes for comparing commands, since the sandbox quotes the command that it runs. */
const unquoted = (command: string): string => command.replace(/['"\\]/g, "");

/** A spawn hook that marks a shell as this run's. The matching one of the commands just `called` labels the shell. */
export const markShells =
  ({ marks }: Tracked, called = (): string[] => []): BashSpawnHook =>
  (shell) => {
    if (process.platform === "win32") return shell;
    const own = called().filter((command) => unquoted(shell.command).includes(unquoted(command)));
    const [longest = ""] = own.toSorted((a, b) => b.length - a.length);
    const label = Buffer.from(oneLine(longest)).toString("base64url");
    return { ...shell, command: PREAMBLE + shell.command, env: { ...shell.env, ...marks(), PI_AGENT_CALL: label } };
  };

/**
 * Matches a shell or its sandbox. Their command lines may hold the user's command prefix, which a model must not see.
 */
const SHELL = /PI_AGENT_GROUPS|sh -\w*c /;

/** The commands among the lines of `describe`, without their own children. A shell stands for the call that it runs. */
function commandsIn(lines: string[]): string[] {
  const found = lines.flatMap((line) => {
    const [, label = "", pid, parent, command] = /^=([\w-]*)\s+(\d+)\s+(\d+)\s+(\S.*)/s.exec(line) ?? [];
    return command ? { label, pid, parent, command, isShell: SHELL.test(command) } : [];
  });
  const isUnderProgram = (child: { parent?: string }): boolean =>
    found.some((each) => each.pid === child.parent && (!each.isShell || isUnderProgram(each)));
  const jobs = found.filter((each) => !isUnderProgram(each));
  const labels = new Set(jobs.flatMap(({ isShell, label }) => (isShell && label) || []));
  const calls = [...labels].map((label) => oneLine(Buffer.from(label, "base64url").toString()));
  const programs = jobs.flatMap(({ isShell, command }) => (isShell ? [] : oneLine(command)));
  return [...calls, ...programs.filter((command) => !calls.some((call) => call.includes(command)))];
}

/**
 * Ensures that no process outlives the run that started it. The reaper's shell starts only when a run first needs it.
 */
export class Reaper {
  readonly #prefix = `r${nanoid()}`;
  readonly #reaping: ((commands: string[]) => void)[] = [];
  readonly #directory = join(tmpdir(), `pi-agents-${nanoid()}`);
  #shell?: ChildProcess;
  #runs = 0;
  #isClosed = false;

  /** A private folder that is deleted when this process exits. */
  get scratch(): string {
    this.#start();
    return this.#directory;
  }

  /** `send` is told of the commands that were still running. */
  track(send?: (message: Up) => void): Tracked {
    const mark = `${this.#prefix}.${++this.#runs}.`;
    let isUsed = false;
    return {
      marks: (): Marks => {
        if (process.platform === "win32") return {};
        isUsed = true;
        // A pi that an agent started keeps that agent's mark on the processes of its own agents.
        const outer = process.env.PI_AGENT_RUN ?? "";
        return { PI_AGENT_RUN: `${outer}:${mark}`, PI_AGENT_GROUPS: join(this.scratch, mark) };
      },
      reap: async (): Promise<void> => {
        const killed = isUsed ? await this.#reap(mark) : [];
        if (killed.length > 0) send?.({ type: "noted", facts: { killed } });
      },
    };
  }

  close(): void {
    this.#isClosed = true;
    if (this.#shell?.pid) this.#shell.stdin?.end();
    else if (this.#shell) rmSync(this.#directory, { recursive: true, force: true });
  }

  #reap(mark: string): Promise<string[]> {
    const shell = this.#start();
    // A closed reaper has already killed every run's processes, and without a POSIX shell it can kill none.
    if (this.#isClosed || !shell?.pid) return Promise.resolve([]);
    (shell.stdout as Socket).ref();
    shell.stdin?.write(`${mark}\n`);
    return new Promise((resolve) => this.#reaping.push(resolve));
  }

  #start(): ChildProcess | undefined {
    if (this.#shell || this.#isClosed) return this.#shell;
    try {
      mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    } catch {
      // A full disk must not stop commands. Their processes still carry the mark in their environment.
    }
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "pi-agent-reaper", this.#directory, this.#prefix], {
      cwd: "/",
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    });
    const output = shell.stdout as unknown as Socket;
    const lines: string[] = [];
    const finish = (count: number): void => {
      for (const resolve of this.#reaping.splice(0, count)) resolve(commandsIn(lines.splice(0)));
      if (this.#reaping.length === 0) output.unref();
    };
    createInterface({ input: output }).on("line", (line) => (line ? lines.push(line) : finish(1)));
    output.unref();
    shell.stdin.on("error", () => finish(Infinity));
    shell.on("error", () => finish(Infinity)).unref();
    shell.on("exit", () => {
      this.#shell = undefined;
      finish(Infinity);
    });
    return (this.#shell = shell);
  }
}
