import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Api, Model } from "@earendil-works/pi-ai";
import { type ModelRuntime, getAgentDir, getPackageDir } from "@earendil-works/pi-coding-agent";
import type { Exit } from "../../domain.ts";
import type { Down, Runner, Start, Up } from "../../supervisor/runner.ts";
import { messageOf, oneLine } from "../../format.ts";
import { waitAtMost } from "../../system/deadline.ts";
import { Deltas } from "../deltas.ts";
import type { Launch } from "../launch.ts";
import { serveAuth } from "./auth.ts";
import { type Briefing, PLACEHOLDER, type ToChild, type ToHost } from "./wire.ts";
import type { Reaper, Tracked } from "../../system/reaper.ts";

/** Shorter than the supervisor's grace period, so that an agent has no process left by the time it settles. */
const KILL_AFTER_MS = 1600;
/** How long to keep reading after the subprocess exits, in case another process holds its pipes open. */
const DRAIN_MS = 200;
const STDERR_CHARS = 4000;

const ENTRY = fileURLToPath(new URL("entry.ts", import.meta.url));
const MODEL = `${PLACEHOLDER.provider}/${PLACEHOLDER.id}`;
/** A pi that loads nothing but its own providers and our entry. The agent's own extensions come with the launch. */
const ARGUMENTS = [
  ["--print", "--no-session", "--no-approve", "--no-context-files", "--no-skills", "--no-prompt-templates"],
  ["--no-extensions", "-e", "builtin:llama.cpp", "-e", ENTRY, "--model", MODEL, "--models", MODEL],
].flat();

/** Runs each agent in a subprocess of the pi that is running now. */
export const processRunner =
  (modelRuntime: ModelRuntime, reaper: Reaper): Runner<Launch> =>
  (start, send) => {
    const subprocess = new Subprocess(start, send, reaper.track(send), modelRuntime);
    return (message) => subprocess.receive(message);
  };

class Subprocess {
  readonly #child: ChildProcess;
  readonly #send: (message: Up) => void;
  readonly #deltas = new Deltas();
  #isBriefed = false;
  #isStopped = false;
  #exit?: Exit;
  #stderr = "";
  #deadline?: NodeJS.Timeout;

  constructor(start: Start<Launch>, send: (message: Up) => void, tracked: Tracked, runtime: ModelRuntime) {
    const marks = tracked.marks();
    this.#send = send;
    this.#child = spawn(process.execPath, [...piScript(), ...ARGUMENTS], {
      cwd: start.config.inherited.projectDir,
      env: { ...process.env, ...marks, PI_CODING_AGENT_DIR: getAgentDir() },
      stdio: ["ignore", "ignore", "pipe", "ipc"],
      // A process group of its own lets us kill the whole tree, and keeps the terminal's Ctrl+C from reaching it.
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    this.#child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_CHARS);
    });
    this.#child.on("message", (message: Partial<ToHost> | null) => {
      const packet = message?.agentTree;
      if (packet === "ready") this.#brief(start, marks, runtime).catch((error: unknown) => this.#fail(error));
      else if (packet) this.#pass(this.#deltas.unpack(packet));
    });
    serveAuth(this.#child, runtime);
    this.#child.on("error", (error) => this.#fail(error));
    void this.#reportExit(tracked);
  }

  receive(message: Down): void {
    if (this.#isBriefed) this.#post(message);
    if (message.type !== "stop") return;
    this.#isStopped = true;
    this.#killAfter(this.#isBriefed ? KILL_AFTER_MS : 0);
  }

  async #brief(start: Start<Launch>, marks: Briefing["marks"], runtime: ModelRuntime): Promise<void> {
    const apiKeys = await commandLineKeys(runtime);
    if (this.#isStopped) return;
    this.#post({ type: "briefing", start, marks, apiKeys, providers: plainProviders(runtime) });
    this.#isBriefed = true;
  }

  #post(message: ToChild): void {
    // A send fails only when the subprocess is exiting, which `#reportExit` reports.
    this.#child.send(message, () => {});
  }

  #pass(message: Up): void {
    if (message.type !== "exit") return this.#send(message);
    this.#exit = message.exit;
    this.#killAfter(KILL_AFTER_MS);
  }

  #fail(error: unknown): void {
    this.#exit ??= { kind: "fatal", cause: `Its process could not start: ${messageOf(error)}` };
    this.#killAfter(0);
  }

  #killAfter(ms: number): void {
    this.#deadline ??= setTimeout(() => killTree(this.#child), ms);
  }

  /** Ends the run, but only once the subprocess and every process that it started are gone. */
  async #reportExit({ reap }: Tracked): Promise<void> {
    const child = this.#child;
    const closed = new Promise((resolve) => child.on("close", resolve));
    await once(child, "exit").catch(() => {});
    clearTimeout(this.#deadline);
    if (process.platform !== "win32") killTree(child);
    await reap();
    await waitAtMost(closed, DRAIN_MS, { ref: false });
    clearTimeout(this.#deadline);
    child.stderr?.destroy();
    const processExit = child.signalCode ? `signal ${child.signalCode}` : `code ${child.exitCode}`;
    this.#send({ type: "noted", facts: { stderr: this.#stderr, processExit } });
    const cause = `Its process ended with ${processExit}. ${oneLine(this.#stderr.slice(-300), 300)}`.trim();
    this.#send({
      type: "exit",
      exit: this.#exit ?? (this.#isStopped ? { kind: "terminated" } : { kind: "transient", cause }),
    });
  }
}

/** pi's entry script; none for a compiled pi. `process.argv[1]` will not do: it may be a program that embeds pi. */
function piScript(): string[] {
  const { bin } = JSON.parse(readFileSync(join(getPackageDir(), "package.json"), "utf8")) as { bin?: object };
  const scripts = Object.values(bin ?? {}).map((path: string) => join(getPackageDir(), path));
  return scripts.filter((path) => existsSync(path)).slice(0, 1);
}

function killTree({ pid }: ChildProcess): void {
  if (!pid) return;
  if (process.platform === "win32") return void execFile("taskkill", ["/F", "/T", "/PID", `${pid}`], () => {});
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // The process group is already gone.
  }
}

/** The API keys given on the command line. The subprocess finds all other credentials where this pi did. */
async function commandLineKeys(runtime: ModelRuntime): Promise<Briefing["apiKeys"]> {
  const keys: Briefing["apiKeys"] = {};
  for (const { id } of runtime.getProviders()) {
    const key = runtime.getProviderAuthStatus(id).source === "runtime" && (await runtime.getAuth(id))?.auth.apiKey;
    if (key) keys[id] = key;
  }
  return keys;
}

const hasCode = (value: unknown): boolean =>
  typeof value === "function" || (value instanceof Object && Object.values(value).some(hasCode));

/** The providers that extensions have registered as plain data. The subprocess needs no extension for these. */
function plainProviders(runtime: ModelRuntime): Briefing["providers"] {
  const configs = runtime.getRegisteredProviderIds().flatMap((id) => {
    const config = runtime.getRegisteredProviderConfig(id);
    return config && !hasCode(config) ? [[id, config] as const] : [];
  });
  return Object.fromEntries(configs);
}

/** The providers that a model may use and that need their extensions' code. Undefined if the model needs no code. */
export function codedProviders(runtime: ModelRuntime, model: Model<Api>): string[] | undefined {
  const plain = plainProviders(runtime);
  const coded = runtime.getRegisteredProviderIds().filter((id) => !Object.hasOwn(plain, id));
  // A virtual model may route anywhere.
  if (model.api === "pi-virtual") return coded;
  return coded.includes(model.provider) ? [model.provider] : undefined;
}
