import type { Agent, Exit } from "../domain.ts";
import type { Down, Runner, Start, Up } from "./runner.ts";
import { messageOf } from "../format.ts";
import { soon } from "./clock.ts";
import { checkExit, checkUsage } from "./checks.ts";
import { THROWN } from "./errors.ts";
import type { Mailroom } from "./mailroom.ts";
import { type RequestOwner, type RequestServices, Requests } from "./requests.ts";

/** How long a stopped run has to exit before it is abandoned. */
const GRACE_MS = 2000;

/** Answers a runner's `call`. The signal aborts when the runner cancels it or its run ends. */
export type Serve<Config> = (caller: Agent<Config>, name: string, args: unknown, signal: AbortSignal) => unknown;

export interface RunServices<Config> extends RequestServices<Config> {
  mailroom: Mailroom<Config>;
  runner: Runner<Config>;
  serve?: Serve<Config>;
}

/** What a run needs of its actor. */
export interface RunOwner extends RequestOwner {
  listen(request: number, resting: boolean): void;
  exited(exit: Exit): void;
}

/** The supervisor's end of one run. Once it has exited or been abandoned, nothing that the runner says counts. */
export class Run<Config> {
  /** Unset until the run asks for a permit or reports usage. */
  requests?: Requests<Config>;
  /** The model that it was started on. */
  readonly model?: string;
  readonly #agent: Agent<Config>;
  readonly #services: RunServices<Config>;
  readonly #owner: RunOwner;
  #calls?: Map<number, AbortController>;
  #down?: (message: Down) => void;
  #cancelGrace?: () => void;
  /** How the run ends, whatever the runner says, once the supervisor has broken it off. */
  #breakOff?: Exit;
  #over = false;

  constructor(agent: Agent<Config>, services: RunServices<Config>, owner: RunOwner) {
    this.model = agent.model;
    this.#agent = agent;
    this.#services = services;
    this.#owner = owner;
  }

  get isStopping(): boolean {
    return this.#cancelGrace !== undefined;
  }

  get #requests(): Requests<Config> {
    return (this.requests ??= new Requests(this.#agent, this.#services, this.#owner, this));
  }

  start(start: Start<Config>): void {
    try {
      this.#down = this.#services.runner(start, (message) => this.#receive(message));
    } catch (error) {
      this.#close({ kind: "fatal", cause: messageOf(error) });
    }
  }

  /** Delivers in a later microtask, so that a runner is never entered from inside its own `send`. */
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
    if (this.isStopping || this.#over) return;
    this.#cancelGrace = this.#services.log.clock.after(GRACE_MS, () => this.#close({ kind: "terminated" }));
    this.send({ type: "stop" });
  }

  breakOff(exit: Exit): void {
    if (!this.isStopping) this.#breakOff = exit;
    this.stop();
  }

  #receive(message: Up): void {
    if (this.#over) return;
    try {
      this.#handle(message);
    } catch (error) {
      this.#fail(message, { kind: "fatal", cause: messageOf(error) });
    }
  }

  /** A message that fails its checks fails the agent, and no other. */
  #fail(message: Up, exit: Exit): void {
    if (message.type === "exit") return this.#close(exit);
    this.breakOff(exit);
    if (message.type === "usage") this.#requests.chargeEstimate(message.request);
  }

  #handle(message: Up): void {
    const { log, mailroom } = this.#services;
    const { id } = this.#agent;
    switch (message.type) {
      case "progress":
        log.announce({ ...message, id });
        // Only these two fields bear on whether the agent needs its slot.
        if (message.progress.tools !== undefined || message.progress.delay !== undefined) this.#owner.poke();
        return;
      case "detail":
        return log.announce({ ...message, id });
      case "changed":
      case "noted":
        return log.record({ ...message, id });
      case "listen":
        return this.isStopping ? undefined : this.#owner.listen(message.request, message.resting);
      case "received":
        return mailroom.confirm(this.#agent, message.letters);
      case "returned":
        return mailroom.putBack(this.#agent, message.letters);
      case "permit":
        return this.#requests.permit({
          ...message,
          prompt: checkUsage(message.prompt),
          reply: checkUsage(message.reply),
        });
      case "sent":
        return this.#requests.sent(message.request);
      case "streamed":
        return this.#requests.streamed(message.request, checkUsage(message.usage));
      case "alive":
        return this.#requests.alive(message.request, message.patienceMs);
      case "refused":
        return this.#requests.refused(message.request, message.refusal);
      case "usage":
        return this.#requests.finish({ ...message, usage: checkUsage(message.usage) });
      case "call":
        return void this.#call(message);
      case "cancel":
        this.#calls?.get(message.request)?.abort();
        return this.#requests.abandon(message.request);
      case "exit":
        return this.#close(checkExit(message.exit));
    }
  }

  async #call({ request, name, args }: Extract<Up, { type: "call" }>): Promise<void> {
    const cancel = new AbortController();
    const calls = (this.#calls ??= new Map()).set(request, cancel);
    try {
      if (this.isStopping) throw new Error("This agent is being stopped.");
      if (!this.#services.serve) throw new Error(`Nobody serves "${name}": pass \`serve\` to the supervisor.`);
      const value = await this.#services.serve(this.#agent, name, args, cancel.signal);
      this.send({ type: "answer", request, value });
    } catch (error) {
      const answer = { type: "answer" as const, request, error: messageOf(error), [THROWN]: error };
      this.send(answer);
    } finally {
      calls.delete(request);
    }
  }

  #close(exit: Exit): void {
    if (this.#over) return;
    this.#over = true;
    this.#cancelGrace?.();
    for (const call of this.#calls?.values() ?? []) call.abort();
    this.requests?.abandonAll();
    const { mailroom } = this.#services;
    if (exit.kind === "finished" && !this.isStopping) mailroom.confirm(this.#agent);
    else mailroom.putBack(this.#agent);
    this.#owner.exited(this.#breakOff ? { output: exit.output, ...this.#breakOff } : exit);
  }
}
