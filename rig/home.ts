// A throwaway home for pi, and the processes that run under it.
import { execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { type Model, PRICE } from "./model.ts";

/** The package under test: the checkout that holds this file. */
export const PACKAGE = resolve(import.meta.dirname, "..");

export interface Home {
  root: string;
  /** pi's own directory. */
  agentDir: string;
  /** The project that pi is started in. */
  cwd: string;
  env: Record<string, string>;
}

export interface HomeOptions {
  /** Installed as `pi install <path>` would. This checkout by default; `[]` gives bare pi. */
  packages?: string[];
  settings?: object;
  /** Written under the home: "project/…" is the working directory, ".pi/agent/…" pi's own. */
  files?: Record<string, string | Uint8Array | object>;
  /** The scripted provider's name and its models, of which the first is the default. */
  provider?: string;
  models?: string[];
}

/** Writes text and bytes as they are and anything else as JSON, making the folders on the way. */
export function write(path: string, content: string | Uint8Array | object): void {
  mkdirSync(dirname(path), { recursive: true });
  const raw = typeof content === "string" || content instanceof Uint8Array;
  writeFileSync(path, raw ? content : JSON.stringify(content, null, 2));
}

/** pi keeps the code that it has compiled in the temporary folder. Compiling it anew takes most of a test's time. */
function shareCompiledCode(tmp: string): void {
  for (const name of ["jiti", "node-compile-cache"]) {
    const shared = join(PACKAGE, "node_modules", ".cache", "rig", name);
    mkdirSync(shared, { recursive: true });
    symlinkSync(shared, join(tmp, name));
  }
}

/** By default its models are rig/main, rig/mini and rig/vision, and only the last takes images. */
export function makeHome(model: Model, options: HomeOptions = {}): Home {
  const { packages = [PACKAGE], settings, files = {}, provider = "rig", models = ["main", "mini", "vision"] } = options;
  const root = realpathSync(mkdtempSync(join(tmpdir(), "rig-")));
  const agentDir = join(root, ".pi", "agent");
  const cwd = join(root, "project");
  const tmp = join(root, "tmp");
  mkdirSync(cwd);
  mkdirSync(tmp);
  shareCompiledCode(tmp);
  const entries = models.map((id) => ({
    id,
    input: id === "vision" ? ["text", "image"] : ["text"],
    cost: PRICE,
    reasoning: true,
    contextWindow: 1_000_000,
    maxTokens: 16_000,
  }));
  const { providers, ...defaults } = model.builtIn ?? {
    providers: { [provider]: { baseUrl: model.url, api: "openai-completions", apiKey: "rig-key", models: entries } },
    defaultProvider: provider,
    defaultModel: models[0],
  };
  write(join(agentDir, "models.json"), { providers });
  write(join(agentDir, "settings.json"), {
    ...defaults,
    retry: { baseDelayMs: 20 },
    packages,
    ...settings,
  });
  for (const [path, content] of Object.entries(files)) write(join(root, path), content);
  const env = {
    PATH: [dirname(process.execPath), join(PACKAGE, "node_modules", ".bin"), process.env.PATH].join(delimiter),
    HOME: root,
    TMPDIR: tmp,
    TERM: "xterm-256color",
    LANG: "C.UTF-8",
    PI_CODING_AGENT_DIR: agentDir,
    PI_OFFLINE: "1",
  };
  return { root, agentDir, cwd, env };
}

/** Runs git in the project, and returns what it prints. */
export function gitIn({ cwd, env }: Home, args: string[], input?: string): string {
  const identity = ["-c", "user.name=rig", "-c", "user.email=rig@example.invalid"];
  return execFileSync("git", [...identity, ...args], { cwd, env, input, encoding: "utf8" });
}

/** Makes the project a git repository, with its files committed. */
export function commitProject(home: Home): void {
  gitIn(home, ["init", "-q"]);
  gitIn(home, ["add", "-A"]);
  gitIn(home, ["commit", "-qm", "start", "--allow-empty"]);
}

/** Empty for a process that has ended or is someone else's. */
export function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

export interface Process {
  pid: number;
  command: string;
}

/** Every live process started under `home`, detached ones included. Empty where there is no /proc. */
export function processesOf(home: Home): Process[] {
  return (existsSync("/proc") ? readdirSync("/proc") : [])
    .map(Number)
    .filter((pid) => pid > 0 && readProc(pid, "environ").split("\0").includes(`HOME=${home.root}`))
    .map((pid) => ({ pid, command: readProc(pid, "cmdline").replaceAll("\0", " ").trim() }));
}

/** Proportional set size, in MB, of all that runs under `home`. */
export function memoryOf(home: Home): number {
  const kilobytes = ({ pid }: Process): number =>
    Number(/^Pss:\s+(\d+)/m.exec(readProc(pid, "smaps_rollup"))?.[1] ?? 0);
  return processesOf(home).reduce((sum, each) => sum + kilobytes(each), 0) / 1024;
}

/** Kills, by id, whatever still runs under `home`. */
export function killAll(home: Home): void {
  for (const { pid } of processesOf(home)) {
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It ended by itself in the meantime.
    }
  }
}

export function cleanUp(home: Home): void {
  killAll(home);
  rmSync(home.root, { recursive: true, force: true, maxRetries: 5 });
}
