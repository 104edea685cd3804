import { type Agent, type AgentId, type AgentSpec, type Result, type Status, currentResult } from "../domain.ts";
import type { Supervisor } from "./supervisor.ts";

/** A program's view of one agent. It is always up to date, and changes nothing. */
export interface AgentView<Config = unknown, Value = unknown> {
  readonly id: AgentId;
  readonly name: string;
  /** 1 for an agent of the program itself. */
  readonly depth: number;
  readonly status: Status;
  /** A copy. */
  readonly spec: Readonly<AgentSpec<Config>>;
  /** Set while the agent is settled. Looking at it does not count as delivery. */
  readonly result: Readonly<Result<Value>> | undefined;
}

export interface AgentHandle<Config = unknown, Value = unknown> extends AgentView<Config, Value> {
  /** Waits as the agent's parent, for this agent's current result and no other. The signal ends only the wait. */
  wait(options?: { signal?: AbortSignal }): Promise<Readonly<Result<Value>>>;
}

/** Each reader gets its own copy, since the tree keeps the result. A plain one is copied by hand, which is far faster. */
export function resultForProgram<Value>(result: Result): Result<Value> {
  const { value, error, cap, unread, files, usage, steering } = result;
  const isPlain = typeof value !== "object" && !error && !cap && !unread && files.length === 0;
  const copy = isPlain
    ? { ...result, usage: { ...usage }, files: [], steering: [...steering] }
    : structuredClone(result);
  return copy as Result<Value>;
}

export class Handle<Config, Value> implements AgentHandle<Config, Value> {
  readonly id: AgentId;
  readonly name: string;
  readonly #agent: Agent<Config>;
  readonly #core: Pick<Supervisor<Config>, "resultOf">;

  constructor(agent: Agent<Config>, core: Pick<Supervisor<Config>, "resultOf">) {
    this.id = agent.id;
    this.name = agent.name;
    this.#agent = agent;
    this.#core = core;
  }

  get depth(): number {
    return this.#agent.depth;
  }

  get status(): Status {
    return this.#agent.status;
  }

  get spec(): AgentSpec<Config> {
    return structuredClone(this.#agent.spec);
  }

  get result(): Result<Value> | undefined {
    const result = currentResult(this.#agent);
    return result && resultForProgram(result);
  }

  async wait({ signal }: { signal?: AbortSignal } = {}): Promise<Result<Value>> {
    return resultForProgram(await this.#core.resultOf(this.#agent, signal));
  }
}
