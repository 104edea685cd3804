/// <reference lib="esnext.disposable" preserve="true" />
import type { AgentId, AgentSpec, Clock, Letter, Result } from "../domain.ts";
import type { AgentEvent, Journal } from "./events.ts";
import type { Runner } from "./runner.ts";
import { CallIds } from "./call-ids.ts";
import { CORES } from "./core-of.ts";
import { SupervisorError } from "./errors.ts";
import { type AgentHandle, type AgentView, Handle, resultForProgram } from "./handle.ts";
import { copyJson } from "./json.ts";
import type { Limits } from "./limits.ts";
import type { Snapshot } from "./snapshot.ts";
import { Supervisor as Core } from "./supervisor.ts";

/** `config` is required unless the runner takes `undefined` for it. */
export type Spec<Config = unknown> = Omit<AgentSpec, "config" | "held" | "after"> & {
  /** Earlier siblings that must be `done` first. Their results go to this agent instead of the parent. */
  after?: readonly AgentReference[];
} & (undefined extends Config ? { config?: Config } : { config: Config });

export interface SupervisorOptions<Config = unknown, Value = unknown> {
  runner: Runner<Config, Value>;
  limits?: Partial<Limits>;
  /** Answers a runner's `call`. `callId` is the same when a restarted agent makes the same call again. */
  serve?: (
    caller: AgentView<NoInfer<Config>, NoInfer<Value>>,
    name: string,
    args: unknown,
    signal: AbortSignal,
    callId: string,
  ) => unknown;
  /** Its events are replayed first. Agents that were unsettled come back paused. */
  journal?: Journal<NoInfer<Config>> | Journal;
  /** Hears what the journal throws. By default a process warning. */
  onJournalError?: (error: unknown) => void;
  /** How many delivered agents to remember. By default all. */
  keepSettled?: number;
  clock?: Clock;
}

/** An agent's id, its name or its handle. */
export type AgentReference = string | { readonly id: AgentId };

export interface Caller {
  /** The id of the agent that acts, by default the program. An agent controls only its descendants. */
  as?: AgentId;
}

export interface WaitOptions {
  /** The agents keep running when it passes, and when the signal aborts. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

// oxlint-disable-next-line no-restricted-globals -- the one channel that every program already listens to
const warn = (error: unknown): void => process.emitWarning(error instanceof Error ? error : String(error));

/**
 * The supervisor as a program sees it. It copies what comes in, and hands out no part of the live tree. The extension
 * needs much more, and uses supervisor.ts itself.
 */
export class Supervisor<Config = unknown, Value = unknown> implements AsyncDisposable {
  readonly #core: Core<Config>;

  constructor(options: SupervisorOptions<Config, Value>) {
    const { runner, limits, serve, journal, onJournalError = warn, keepSettled, clock } = options;
    if (typeof runner !== "function") throw new SupervisorError("invalid", "A supervisor needs a `runner`.");
    const callIds = new CallIds();
    this.#core = new Core<Config>({
      runner: withCopies(runner),
      serve:
        serve &&
        ((caller, name, args, signal) =>
          serve(new Handle(caller, this.#core), name, args, signal, callIds.next(caller, name, args))),
      journal: journal as Journal<Config> | undefined,
      limits,
      onJournalError,
      keepSettled,
      clock,
    });
    CORES.set(this, this.#core as Core);
    this.#core.finishStops();
  }

  /** Registers the agent at once; it starts when a run slot is free. Aborting the signal stops it. */
  spawn(spec: Spec<Config>, options?: Caller & { signal?: AbortSignal }): AgentHandle<Config, Value> {
    if (typeof spec !== "object" || !spec) throw new SupervisorError("invalid", "A spec is an object with a `prompt`.");
    const copy = copyJson(withoutInfinity(withIds(spec)), "spec");
    return new Handle(this.#core.spawn(copy, options), this.#core);
  }

  /** Waits for the agents, by default all whose results are still to come, and returns the results of those settled. */
  async wait(agents?: readonly AgentReference[], options?: Caller & WaitOptions): Promise<Readonly<Result<Value>>[]> {
    return (await this.#core.wait(agents, options)).map(resultForProgram<Value>);
  }

  /** Steers an agent, or continues it if it is settled or paused. `budget` is extra dollars. */
  message(agent: AgentReference, text: string, options?: Caller & { budget?: number }): Promise<"sent" | "continued"> {
    // Only the extension lets an agent ask a question, so no message here is an answer.
    return this.#core.message(agent, text, options) as Promise<"sent" | "continued">;
  }

  /** Stops the agents with their descendants, and resolves once all have settled. */
  stop(agents: readonly AgentReference[], options?: Caller): Promise<void> {
    return this.#core.stop(agents, options);
  }

  /** A listener that throws harms nobody. Returns the function that unsubscribes. */
  subscribe(listener: (event: Readonly<AgentEvent<Config>>) => unknown): () => void {
    return this.#core.subscribe(listener);
  }

  /** A copy of one agent's subtree, by default of the whole tree. */
  snapshot(agent?: AgentReference): Snapshot<Value> {
    return this.#core.snapshot(agent) as Snapshot<Value>;
  }

  /** Starts the count of `maxCalls` over, unless an agent is live. */
  renew(): void {
    this.#core.renew();
  }

  /** Resumes every agent that came back paused from the journal. */
  resume(): void {
    this.#core.resume();
  }

  /** Ends every run for good. A supervisor on the same journal can resume the agents. */
  pause(): Promise<void> {
    return this.#core.pause();
  }

  /** Stops every agent that is not paused. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.#core[Symbol.asyncDispose]();
  }
}

/** What a run changes in its config, its inputs or its mail must not reach the tree, which its restart starts from. */
function withCopies<Config>(runner: Runner<Config>): Runner<Config> {
  return (start, send) => {
    const config = typeof start.config === "object" ? structuredClone(start.config) : start.config;
    const inputs = start.inputs.map(resultForProgram);
    const down = runner({ ...start, config, inputs, mail: start.mail.map(copyLetter) }, send);
    return (message) =>
      down(message.type === "mail" ? { ...message, letters: message.letters.map(copyLetter) } : message);
  };
}

const copyLetter = (letter: Letter): Letter =>
  letter.kind === "result" ? { ...letter, result: resultForProgram(letter.result) } : { ...letter };

function withIds<Config>(spec: Spec<Config>): AgentSpec<Config> {
  if (!Array.isArray(spec.after)) return spec as AgentSpec<Config>;
  const after = spec.after.map((source: AgentReference) => (typeof source === "string" ? source : source?.id));
  return { ...spec, after };
}

/** JSON has no `Infinity`, so a limit without end is written in a way that means the same after a replay. */
function withoutInfinity<Config>(spec: AgentSpec<Config>): AgentSpec<Config> {
  if (spec.budget === Infinity) spec = { ...spec, budget: undefined };
  if (spec.timeoutSeconds === Infinity) spec = { ...spec, timeoutSeconds: undefined };
  if (spec.maxTurns === Infinity) spec = { ...spec, maxTurns: undefined };
  return spec.maxRestarts === Infinity ? { ...spec, maxRestarts: Number.MAX_SAFE_INTEGER } : spec;
}
