/**
 * Runs the commands that an extension starts for an agent in that agent's directory. `pi.exec` is bound to pi's
 * directory, so a formatter or a checkpoint would otherwise work on the user's files.
 */
import { subscribe } from "node:diagnostics_channel";
import { resolve } from "node:path";
import { type Acting, originalActing } from "./acting.ts";

/** What Node starts a process with, once it has checked the caller's arguments. */
interface SpawnOptions {
  args: string[];
  cwd?: string;
  envPairs?: string[];
  stdio?: unknown;
}

interface Spawner {
  spawn(options: SpawnOptions): unknown;
}

/** Whether a process does one job and ends. A server or a kept shell reads its input, and serves the user too. */
function isCommand(options: SpawnOptions, { processes }: Acting): boolean {
  const { stdio, args } = options;
  const input: unknown = Array.isArray(stdio) ? stdio[0] : stdio;
  if (processes?.marks && args.includes("-c")) return true;
  if (input) return input !== "pipe";
  // Node's default is a pipe, which tells nothing. Only `exec` and `execFile` always name a `shell`.
  return !processes?.isTool || "shell" in options;
}

function adopted(options: SpawnOptions, { self, processes }: Acting): SpawnOptions {
  const { projectDir, marks = {} } = processes ?? {};
  const inherited = (options.envPairs ?? []).filter((pair) => !Object.hasOwn(marks, pair.split("=", 1)[0] ?? ""));
  const envPairs = [...inherited, ...Object.entries(marks).map(([name, value]) => `${name}=${value}`)];
  return { ...options, envPairs, cwd: resolve(options.cwd ?? "") === projectDir ? self.cwd : options.cwd };
}

function adoptAsync(message: unknown): void {
  const acting = originalActing();
  if (!acting?.processes) return;
  const child = (message as { process: Spawner }).process;
  const spawn = child.spawn.bind(child);
  child.spawn = (options) => spawn(isCommand(options, acting) ? adopted(options, acting) : options);
}

/**
 * Patches the binding behind `execSync` and its like: they publish no diagnostics, and extensions have already imported
 * them.
 */
function adoptSync(): void {
  if (process.versions.bun) return;
  const binding = (process as unknown as { binding(name: string): Spawner }).binding("spawn_sync");
  const spawn = binding.spawn.bind(binding);
  binding.spawn = (options) => {
    const acting = originalActing();
    return spawn(acting?.processes ? adopted(options, acting) : options);
  };
}

const WATCHING = Symbol.for("pi-supervisor-tree.watching-processes");

/** Starts watching spawns for the rest of pi's life, since a hook may start work that it does not wait for. */
export function watchProcesses(): void {
  if (WATCHING in globalThis) return;
  adoptSync();
  subscribe("child_process", adoptAsync);
  Reflect.set(globalThis, WATCHING, true);
}
