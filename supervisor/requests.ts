import { type Agent, type Clock, type Exit, type WaitReason, type Usage, addUsage } from "../domain.ts";
import type { Down, Refusal, Up } from "./runner.ts";
import { type Budgets, type ModelRequest, costOfRepeating } from "./budget.ts";
import { Deadline, awakeClock, soon } from "./clock.ts";
import { type Failover, PLANNED } from "./failover.ts";
import type { Charge } from "./events.ts";
import type { EventLog } from "./event-log.ts";
import type { RateLimits } from "./rate-limits.ts";

/** A reply this short is not worth an event of its own. */
const NOTED_TOKENS = 500;

export interface RequestServices<Config> {
  log: EventLog<Config>;
  budgets: Budgets<Config>;
  rateLimits: RateLimits;
}

/** What model requests need of the agent's actor. */
export interface RequestOwner {
  failover: Pick<Failover<unknown>, "avoidWait" | "exitFor">;
  /** Calls back once the agent holds a run slot. */
  withSlot(callback: () => void): void;
  block(on: WaitReason, work: Promise<void>): Promise<void>;
  end(exit: Exit): void;
  poke(): void;
}

/** What model requests need of their run. */
interface RequestRun {
  isStopping: boolean;
  send(message: Down): void;
  breakOff(exit: Exit): void;
}

interface OpenRequest<Config> extends ModelRequest<Config> {
  number: number;
  /** The silence that its runner has asked for, if that is more than the limit. */
  patienceMs: number;
  /** The stall deadline. Set while the request is with the provider. */
  silence?: Deadline;
  /** Set while the request waits for a rate limit to lift. */
  stopWaiting?: () => void;
  /** What its prompt was expected to use when it was granted. */
  expected?: Usage;
  /** Its runner has said that it has left for the provider. */
  isSent?: boolean;
  /** What the journal has as its charge after a crash. */
  noted?: Usage;
}

/** The model requests of one run. Each passes its provider's rate limit, a run slot and the budgets, in that order. */
export class Requests<Config> {
  /** What another request like the latest would use. */
  lastUsage?: Usage;
  readonly #agent: Agent<Config>;
  readonly #services: RequestServices<Config>;
  readonly #owner: RequestOwner;
  readonly #run: RequestRun;
  readonly #open = new Map<number, OpenRequest<Config>>();

  constructor(agent: Agent<Config>, services: RequestServices<Config>, owner: RequestOwner, run: RequestRun) {
    this.#agent = agent;
    this.#services = services;
    this.#owner = owner;
    this.#run = run;
  }

  get needSlot(): boolean {
    for (const { stopWaiting, warming, isInDoubt } of this.#open.values()) {
      if (!stopWaiting && !warming && !isInDoubt) return true;
    }
    return false;
  }

  get #clock(): Clock {
    return awakeClock(this.#services.log.clock);
  }

  permit({ request: number, model, prompt, reply, turn, cache, warming }: Extract<Up, { type: "permit" }>): void {
    const agent = this.#agent;
    if (turn && agent.currentTask.turns >= (agent.spec.maxTurns ?? Infinity))
      return this.#owner.end({ kind: "max_turns" });
    const grant = (expected: Usage): void => this.#grant(request, expected);
    const estimate = { model, prompt, reply, turn, cache, warming };
    const request: OpenRequest<Config> = { ...estimate, number, agent, patienceMs: 0, grant };
    if (turn) this.#doubtEarlierTurns();
    this.#open.set(number, request);
    this.#submit(request);
  }

  sent(number: number): void {
    const request = this.#open.get(number);
    if (!request?.silence) return;
    request.isSent = true;
    this.#noteCharge(request, request.streamed ?? request.expected);
  }

  streamed(number: number, usage: Usage): void {
    const request = this.#open.get(number);
    if (!request?.silence) return;
    this.alive(number);
    this.#services.rateLimits.answered(this.#agent, this.#modelOf(request));
    // A long reply is noted each time that it has doubled, so that it adds few events.
    if (!request.streamed || usage.output > 2 * (request.noted?.output ?? 0) + NOTED_TOKENS)
      this.#noteCharge(request, usage);
    this.#services.budgets.meter(request, usage);
  }

  alive(number: number, patienceMs?: number): void {
    const request = this.#open.get(number);
    if (!request?.silence) return;
    request.isInDoubt = false;
    if (patienceMs !== undefined && patienceMs >= 0) request.patienceMs = patienceMs;
    request.silence.at = this.#clock.now() + this.#stallMs(request);
  }

  refused(number: number, refusal: Refusal): void {
    const request = this.#open.get(number);
    if (!request?.silence) return;
    request.isInDoubt = false;
    // The pause comes first: giving back the reservation lets other requests go.
    const final = this.#services.rateLimits.refuse(this.#modelOf(request), refusal);
    this.#takeBack(request);
    if (final) this.#giveUp(request, final);
    else this.#submit(request);
  }

  finish({
    request: number = -1,
    model,
    usage: reported,
    failed,
    estimated,
  }: Partial<Extract<Up, { type: "usage" }>>): void {
    const { log, budgets, rateLimits } = this.#services;
    const request = this.#open.get(number);
    if (reported) {
      const usage = request ? budgets.review(request, reported, { failed, estimated }) : reported;
      if (!request?.warming) this.lastUsage = request ? costOfRepeating(request, usage) : usage;
      const paid = { model: model ?? request?.model ?? this.#agent.model, usage, turn: request?.turn && !failed };
      log.record({ type: "spent", id: this.#agent.id, ...paid });
    }
    this.#open.delete(number);
    // A `spent` event ends the note on all of the agent's requests.
    if (reported ? this.#charges.length > 0 : request?.noted) log.noteUnderway(this.#agent.id, this.#charges);
    if (!request) return;
    request.silence?.cancel();
    request.stopWaiting?.();
    if (!failed) rateLimits.completed(this.#agent, this.#modelOf(request));
    budgets.finish(request);
    this.#owner.poke();
  }

  /** A request that never reports its usage is charged what it had streamed, or else its prompt if it was sent. */
  abandon(number: number): void {
    const request = this.#open.get(number);
    const usage = request?.streamed ?? (request?.isSent ? request.expected : undefined);
    this.finish({ request: number, usage, failed: true, estimated: true });
  }

  /** For a request that was made, but whose reported usage is of no use. */
  chargeEstimate(number = -1): void {
    const request = this.#open.get(number);
    if (request) this.finish({ request: number, usage: addUsage(request.prompt, request.reply), failed: true });
  }

  abandonAll(): void {
    for (const number of this.#open.keys()) this.abandon(number);
  }

  get #charges(): Charge[] {
    return [...this.#open.values()].flatMap(({ model = this.#agent.model, noted }) =>
      noted ? { model, usage: noted } : [],
    );
  }

  /** Journals a request's charge so far, so that a crash does not give a cap the money back. */
  #noteCharge(request: OpenRequest<Config>, usage: Usage | undefined): void {
    const { log, budgets } = this.#services;
    if (!request.noted && budgets.capsOn(this.#agent).length === 0) return;
    request.noted = usage;
    log.noteUnderway(this.#agent.id, this.#charges);
  }

  /** A runner that retries may never finish the permit of the failed try, whose reservation would block the retry. */
  #doubtEarlierTurns(): void {
    for (const request of this.#open.values()) {
      if (request.turn && request.silence && !request.patienceMs) request.isInDoubt = true;
    }
  }

  #submit(request: OpenRequest<Config>): void {
    if (!this.#open.has(request.number) || this.#run.isStopping) return;
    if (request.warming) return this.#submitWarming(request);
    if (!this.#isHeld(request)) {
      return this.#owner.withSlot(() => this.#open.has(request.number) && this.#services.budgets.admit(request));
    }
    if (request.turn && this.#owner.failover.avoidWait(this.#modelOf(request))) return this.#run.breakOff(PLANNED);
    this.#awaitProvider(request);
  }

  /** A warming that had to wait would come too late. */
  #submitWarming(request: OpenRequest<Config>): void {
    if (!this.#isHeld(request) && this.#services.budgets.admitWarming(request)) return;
    this.#open.delete(request.number);
    this.#run.send({ type: "answer", request: request.number, error: "The cache is not worth keeping now." });
  }

  #awaitProvider(request: OpenRequest<Config>): void {
    const waited = Promise.withResolvers<void>();
    const wake = (refusal?: Refusal): void => {
      request.stopWaiting?.();
      if (refusal && request.turn) this.#giveUp(request, refusal);
      else this.#submit(request);
    };
    const cancel = this.#services.rateLimits.wait({ agent: this.#agent, model: this.#modelOf(request), wake });
    request.stopWaiting = () => {
      request.stopWaiting = undefined;
      cancel();
      waited.resolve();
    };
    void this.#owner.block("rate_limit", waited.promise);
  }

  #grant(request: OpenRequest<Config>, expected: Usage): void {
    if (this.#run.isStopping) return;
    // A pause may have begun while the request waited. The budgets are still admitting others, hence `soon`.
    if (this.#isHeld(request)) {
      return soon(() => {
        this.#takeBack(request);
        this.#submit(request);
      });
    }
    request.expected = expected;
    const clock = this.#clock;
    request.silence = new Deadline(clock, clock.now() + this.#stallMs(request), () => {
      if (request.warming || request.isInDoubt) return this.abandon(request.number);
      const cause = `The model was silent for ${this.#stallMs(request) / 1000} s.`;
      this.#run.breakOff({ kind: "transient", cause, errorType: "stall" });
    });
    this.#run.send({ type: "answer", request: request.number, value: expected });
  }

  /** The request stays open, but is with no provider and holds no reservation. */
  #takeBack(request: OpenRequest<Config>): void {
    request.silence?.cancel();
    request.silence = request.streamed = request.isSent = undefined;
    if (request.noted) this.#noteCharge(request, undefined);
    this.#services.budgets.finish(request);
  }

  /** The agent cannot go on without a turn. Whoever made any other request gets the provider's error. */
  #giveUp({ number, turn }: OpenRequest<Config>, refusal: Refusal): void {
    if (!turn) this.#run.send({ type: "answer", request: number, error: refusal.cause });
    else if (!this.#run.isStopping) this.#run.breakOff(this.#owner.failover.exitFor(refusal));
  }

  #isHeld(request: OpenRequest<Config>): boolean {
    return this.#services.rateLimits.holds(this.#agent, this.#modelOf(request));
  }

  #modelOf({ model }: OpenRequest<Config>): string {
    return model ?? this.#agent.model ?? "";
  }

  #stallMs({ patienceMs }: OpenRequest<Config>): number {
    return Math.max(patienceMs, this.#services.log.limits.stallSeconds * 1000);
  }
}
