import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { type Acting, currentActing } from "./acting.ts";

/** What Node hands to a new ChildProcess to start it. */
interface SpawnOptions {
  cwd?: string;
  envPairs?: string[];
  stdio?: unknown;
}

interface Unstarted {
  spawn(options: SpawnOptions): unknown;
}

export interface ProcessRules {
  /** The directory that pi's extensions are bound to. */
  projectDir: string;
  /** Added to the environment, so that the agent's processes end with it. */
  marks?: NodeJS.ProcessEnv;
}

/**
 * Makes the processes that an extension starts during `work` the agent's. `pi.exec` is bound to pi's directory, so a
 * formatter or a checkpoint would otherwise work on the user's files. A server, which reads its input, stays as it is.
 */
export async function adoptProcesses<Value>(
  acting: Acting,
  { projectDir, marks }: ProcessRules,
  work: () => Promise<Value>,
): Promise<Value> {
  const { cwd } = acting.self;
  if (cwd === projectDir && !marks) return work();
  const variables = Object.entries(marks ?? {}).map(([name, value]) => `${name}=${value}`);
  const isReplaced = (pair: string): boolean => Object.hasOwn(marks ?? {}, pair.split("=", 1)[0] ?? "");

  function adopt(message: unknown): void {
    if (currentActing() !== acting) return;
    const child = (message as { process: Unstarted }).process;
    const spawn = child.spawn.bind(child);
    child.spawn = (options) => {
      const isCommand = Array.isArray(options.stdio) && options.stdio[0] === "ignore";
      const envPairs = [...(options.envPairs ?? []).filter((pair) => !isReplaced(pair)), ...variables];
      return spawn({ ...options, envPairs, ...(isCommand && options.cwd === projectDir && { cwd }) });
    };
  }

  subscribe("child_process", adopt);
  try {
    return await work();
  } finally {
    unsubscribe("child_process", adopt);
  }
}
