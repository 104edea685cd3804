import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Runner, Up } from "../../supervisor/runner.ts";
import { lazily } from "../../system/lazy.ts";
import type { Launch } from "../../session/launch.ts";
import type { Reaper } from "../../system/reaper.ts";
import { type RunnerName, RUNNER_NAMES } from "../../session/runners.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import type { Applied } from "../../workspace/apply.ts";
import type { Span } from "../../workspace/branch.ts";
import type { AgentConfig, TreeAgent } from "../config.ts";
import type { PiConnection } from "../connection.ts";
import type { UserExtensions } from "../policy/user-extensions.ts";

/** A runner, with what the host must do around its runs. */
export interface Backend {
  run: Runner<Launch>;
  /** Throws at spawn what would otherwise fail at the start. */
  check?(cwd: string): Promise<void>;
  /** Makes the agent's worktree, in place of the host. */
  enter?(agent: TreeAgent, send: (message: Up) => void): Promise<void>;
  /** What a launch on this runner needs besides the usual. */
  equip?(model: string | undefined, userExtensions: UserExtensions): Partial<Launch>;
  /** Gives a run on another machine the files of its worktree, if the host has changed them. */
  sendFiles?(agent: TreeAgent): void;
  /** Applies a child's work where the agent's files really are. With `tip`, only if they are still that commit's. */
  applyIn?(agent: TreeAgent, span: Span, tip?: string): Promise<Applied>;
  /** Awaited before the agent's work is committed. */
  release?(agent: TreeAgent): Promise<void>;
  close?(): Promise<void>;
}

export interface BackendContext {
  modelRuntime: ModelRuntime;
  reaper: Reaper;
  connection: PiConnection;
  supervisor: Pick<Supervisor<AgentConfig>, "tree" | "find" | "subscribe">;
}

/** What each file in runners/ exports as `createBackend`. */
export type CreateBackend = (context: BackendContext) => Backend;

/** The runners of one session. Each is loaded on first use. */
export class Backends {
  readonly #context: BackendContext;
  readonly #loaded = new Map<RunnerName, Promise<Backend>>();

  constructor(context: BackendContext) {
    this.#context = context;
  }

  get(name: RunnerName): Promise<Backend> {
    const backend = this.#loaded.get(name) ?? this.#load(name);
    this.#loaded.set(name, backend);
    return backend;
  }

  async close(): Promise<void> {
    for (const loading of this.#loaded.values()) {
      const backend = await loading.catch(() => undefined);
      await backend?.close?.();
    }
  }

  async #load(name: RunnerName): Promise<Backend> {
    if (!RUNNER_NAMES.includes(name)) throw new Error(`There is no runner "${name}".`);
    const { createBackend } = await lazily<{ createBackend: CreateBackend }>(() => import(`./runners/${name}.ts`));
    return createBackend(this.#context);
  }
}
