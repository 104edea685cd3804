import type { Agent, Down, Exit, Runner, Start, Up, Usage } from "../domain.ts";
import { messageOf } from "../format.ts";
import type { Budgets, Flight } from "./budget.ts";
import { Deadline, soon } from "./clock.ts";
import type { Ledger } from "./ledger.ts";
import type { Mailroom } from "./mailroom.ts";

/** How long a stopped run has to exit before it is abandoned. */
const GRACE_MS = 2000;

/** Answers a runner's `call`. The signal aborts when the runner cancels it or its run ends. */
export type Serve<Config> = (caller: Agent<Config>, name: string, args: unknown, signal: AbortSignal) => unknown;

export interface RunServices<Config> {
  ledger: Ledger<Config>;
  mailroom: Mailroom<Config>;
  budgets: Budgets<Config>;
  runner: Runner<Config>;
  serve?: Serve<Config>;
}

/** What a run needs of its actor. */
export interface RunOwner {
  listen(request: number, resting: boolean): void;
  /** Calls back once the agent holds a run slot. */
  withSlot(callback: () => void): void;
  end(exit: Exit): void;
  exited(exit: Exit): void;
  poke(): void;
}

interface ModelRequest<Config> extends Flight<Config> {
  model?: string;
  turn: boolean;
  silence?: Deadline;
}

/** The supervisor's end of one run. Once it has exited or been abandoned, nothing that the runner says counts. */
export class Run<Config> {
  /** What its latest model request used. */
  lastUsage?: Usage;
  readonly #agent: Agent<Config>;
  readonly #services: RunServices<Config>;
  readonly #owner: RunOwner;
  #requests?: Map<number, ModelRequest<Config>>;
  #calls?: Map<number, AbortController>;
  #down?: (message: Down) => void;
  #cancelGrace?: () => void;
  #stall?: Exit;
  #over = false;

  constructor(agent: Agent<Config>, services: RunServices<Config>, owner: RunOwner) {
    this.#agent = agent;
    this.#services = services;
    this.#owner = owner;
  }

  get isCallingModel(): boolean {
    return Boolean(this.#requests?.size);
  }

  get #isStopping(): boolean {
    return this.#cancelGrace !== undefined;
  }

  start(start: Start<Config>): void {
    try {
      this.#down = this.#services.runner(start, (message) => this.#receive(message));
    } catch (error) {
      this.#close({ kind: "fatal", cause: messageOf(error) });
    }
  }

  /** Always in a later microtask, so that a runner is never entered from inside its own `send`. */
  send(message: Down): void {
    soon(() => {
      try {
        if (!this.#over) this.#down?.(message);
      } catch (error) {
        this.#close({ kind: "fatal", cause: messageOf(error) });
      }
    });
  }

  stop(): void {
    if (this.#isStopping || this.#over) return;
    this.#cancelGrace = this.#services.ledger.clock.after(GRACE_MS, () => this.#close({ kind: "terminated" }));
    this.send({ type: "stop" });
  }

  #receive(message: Up): void {
    if (this.#over) return;
    const { ledger, mailroom } = this.#services;
    const { id } = this.#agent;
    switch (message.type) {
      case "progress":
        ledger.announce({ ...message, id });
        // Only these two bear on whether it needs its slot.
        if (message.progress.tools !== undefined || message.progress.delay !== undefined) this.#owner.poke();
        return;
      case "detail":
        return ledger.announce({ ...message, id });
      case "changed":
      case "noted":
        return ledger.record({ ...message, id });
      case "listen":
        return this.#isStopping ? undefined : this.#owner.listen(message.request, message.resting);
      case "received":
        return mailroom.confirm(this.#agent, message.letters);
      case "returned":
        return mailroom.putBack(this.#agent, message.letters);
      case "permit":
        return this.#permit(message);
      case "streamed":
        return this.#streamed(message.request, message.usage);
      case "usage":
        return this.#land(message);
      case "call":
        return void this.#call(message);
      case "cancel":
        this.#calls?.get(message.request)?.abort();
        return this.#abandon(message.request);
      case "exit":
        return this.#close(message.exit);
    }
  }

  #permit({ request: number, model, prompt, reply, turn }: Extract<Up, { type: "permit" }>): void {
    const { ledger, budgets } = this.#services;
    const agent = this.#agent;
    if (turn && agent.stint.turns >= (agent.spec.maxTurns ?? Infinity)) return this.#owner.end({ kind: "max_turns" });
    const depart = (): void => {
      if (this.#isStopping) return;
      request.silence = new Deadline(ledger.clock, this.#stallTime(), () => {
        this.#stall ??= { kind: "transient", cause: `The model was silent for ${ledger.limits.stallSeconds} s.` };
        this.stop();
      });
      this.send({ type: "answer", request: number });
    };
    const request: ModelRequest<Config> = { agent, model, prompt, reply, turn, depart };
    const requests = (this.#requests ??= new Map()).set(number, request);
    this.#owner.withSlot(() => requests.has(number) && budgets.admit(request));
  }

  #streamed(number: number, usage: Usage): void {
    const request = this.#requests?.get(number);
    if (!request?.silence) return;
    request.silence.at = this.#stallTime();
    this.#services.budgets.meter(request, usage);
  }

  #stallTime(): number {
    const { clock, limits } = this.#services.ledger;
    return clock.now() + limits.stallSeconds * 1000;
  }

  #land({ request: number = -1, model, usage, failed }: Partial<Extract<Up, { type: "usage" }>>): void {
    const request = this.#requests?.get(number);
    if (usage) {
      this.lastUsage = usage;
      const paid = { model: model ?? request?.model ?? this.#agent.model, usage, turn: request?.turn && !failed };
      this.#services.ledger.record({ type: "spent", id: this.#agent.id, ...paid });
    }
    if (!request) return;
    this.#requests?.delete(number);
    request.silence?.cancel();
    this.#services.budgets.land(request);
    this.#owner.poke();
  }

  /** A request that never reports its usage is charged what it had streamed. */
  #abandon(request: number): void {
    this.#land({ request, usage: this.#requests?.get(request)?.streamed, failed: true });
  }

  async #call({ request, name, args }: Extract<Up, { type: "call" }>): Promise<void> {
    const cancel = new AbortController();
    const calls = (this.#calls ??= new Map()).set(request, cancel);
    try {
      if (this.#isStopping) throw new Error("This agent is being stopped.");
      if (!this.#services.serve) throw new Error(`Nobody serves "${name}": pass \`serve\` to the supervisor.`);
      const value = await this.#services.serve(this.#agent, name, args, cancel.signal);
      this.send({ type: "answer", request, value });
    } catch (error) {
      this.send({ type: "answer", request, error: messageOf(error) });
    } finally {
      calls.delete(request);
    }
  }

  #close(exit: Exit): void {
    if (this.#over) return;
    this.#over = true;
    this.#cancelGrace?.();
    for (const call of this.#calls?.values() ?? []) call.abort();
    for (const request of this.#requests?.keys() ?? []) this.#abandon(request);
    const { mailroom } = this.#services;
    if (exit.kind === "finished" && !this.#isStopping) mailroom.confirm(this.#agent);
    else mailroom.putBack(this.#agent);
    this.#owner.exited({ ...exit, ...this.#stall });
  }
}
