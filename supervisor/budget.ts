import { type Agent, type ReachedCap, type Usage, NO_USAGE, addUsage, tokensOf } from "../domain.ts";
import type { Estimate } from "./runner.ts";
import { descendantsOf, formatDollars, labelOf } from "../format.ts";
import { type Forecast, PromptCaches } from "./caches.ts";
import type { EventLog } from "./event-log.ts";
import { SupervisorError } from "./errors.ts";
import { HiddenReasoning } from "./reasoning.ts";
import { lineage } from "./tree.ts";

/** Absorbs the rounding in sums of dollars. */
const EPSILON = 1e-9;
/** The longest that a request waits for another to write the prefix that they share. */
const CACHE_WAIT_MS = 10_000;

/** A limit on what one subtree may spend. */
export interface Cap<Config> {
  owner: Agent<Config>;
  limit: number;
  spent: number;
  measure: (usage: Usage) => number;
  key: ReachedCap["key"];
  label: string;
}

/** Stops `top` with its descendants, because of the cap. `asker` is the agent whose request was turned down. */
type Exhausted<Config> = (cap: Cap<Config>, top: Agent<Config>, asker?: Agent<Config>) => void;

/** One model request, from asking for a permit to its final usage. */
export interface ModelRequest<Config> extends Estimate {
  agent: Agent<Config>;
  streamed?: Usage;
  /** Its run has asked for another turn, and it has been silent since. It may have failed unreported, or be slow. */
  isInDoubt?: boolean;
  /** `prompt` is what the prompt is expected to use, given what is cached. */
  grant(prompt: Usage): void;
}

/** What was expected of a request when it was granted. */
interface Booking extends Forecast {
  reply: Usage;
  at: number;
  /** The request went ahead alone without fitting. Its prompt is the one request by which a cap may be passed. */
  isLast?: boolean;
}

/** A request that has not been granted yet. */
interface Wait {
  /** Set once the request has waited for a cache. */
  cancelTimer?: () => void;
  isOutOfPatience?: boolean;
}

const isSpent = ({ spent, limit }: Cap<unknown>): boolean => spent >= limit - EPSILON;

/** Such an agent is about to settle or to ask for a permit, and both check the cap again. */
const mayHaveAnswered = ({ status, progress }: Agent): boolean =>
  status === "running" && !progress.tools && !progress.stage;
const dollarsOf = (usage: Usage): number => usage.cost;

const TREE_CAPS = [
  { key: "maxBudget", measure: dollarsOf },
  { key: "maxTokens", measure: tokensOf },
] as const;

export const hasUsedUpBudget = ({ id, budget, result, total }: Agent): boolean => {
  // A result of an earlier version does not say whose cap it was.
  const hasReachedOwn = result?.reason === "budget" && (result.cap?.owner ?? id) === id;
  return budget !== undefined && (hasReachedOwn || total.cost >= budget - EPSILON);
};

/** What a turn like this one would use next time. A prompt that had to be written to the cache is then read. */
export function costOfRepeating({ cache, reply }: Estimate, usage: Usage): Usage {
  const whole = cache?.prefixes.at(-1)?.hit;
  if (!whole || usage.cacheWrite <= usage.cacheRead) return usage;
  return addUsage(whole, resized(reply, usage.output));
}

/** The gate that every model request passes. */
export class Budgets<Config> {
  readonly reasoning = new HiddenReasoning();
  readonly #log: EventLog<Config>;
  readonly #exhausted: Exhausted<Config>;
  readonly #caches: PromptCaches;
  readonly #inFlight = new Map<ModelRequest<Config>, Booking>();
  readonly #waiting = new Map<ModelRequest<Config>, Wait>();

  constructor(log: EventLog<Config>, exhausted: Exhausted<Config>) {
    this.#log = log;
    this.#exhausted = exhausted;
    this.#caches = new PromptCaches(log.clock);
  }

  capsOn(agent: Agent<Config>): Cap<Config>[] {
    const { tree, limits, limitLabels } = this.#log;
    const caps: Cap<Config>[] = [];
    for (let owner: Agent<Config> | undefined = agent; owner; owner = owner.parent) {
      if (owner.budget === undefined) continue;
      const label = `the ${formatDollars(owner.budget)} budget of ${owner.name}`;
      caps.push({ owner, limit: owner.budget, spent: owner.total.cost, measure: dollarsOf, key: "budget", label });
    }
    for (const { key, measure } of TREE_CAPS) {
      const limit = limits[key];
      if (limit === undefined) continue;
      const spent = measure(tree.root.total) + measure(tree.carried);
      const label = `the budget of all agents (${limitLabels[key] ?? key}=${limit})`;
      caps.push({ owner: tree.root, limit, spent, measure, key, label });
    }
    return caps;
  }

  /** Throws if nothing could be spent under this agent. */
  checkFunds(payer: Agent<Config>): void {
    const cap = this.capsOn(payer).find(isSpent);
    if (cap) throw new SupervisorError(cap.key, `Nothing is left of ${cap.label}.`);
  }

  checkContinuation(agent: Agent<Config>, extraBudget: number | undefined): void {
    this.checkFunds(agent.parent ?? agent);
    if (!extraBudget && hasUsedUpBudget(agent)) {
      throw new SupervisorError(
        "budget",
        `${labelOf(agent)} has used up its budget, and goes on only with extra dollars in "budget".`,
      );
    }
  }

  /** The request is granted, waits for those in flight, or stops agents. With none in flight it never waits. */
  admit(request: ModelRequest<Config>): void {
    const wait = this.#waiting.get(request) ?? {};
    this.#waiting.set(request, wait);
    const booking = this.#book(request);
    if (this.#waitsForCache(request, booking, wait)) return;
    for (const cap of this.capsOn(request.agent)) {
      if (isSpent(cap)) return this.#exhausted(cap, cap.owner, request.agent);
      const inFlight = this.#inFlightUnder(cap);
      // A cap may be passed by one request. If that is one in doubt, a retry need not wait for it.
      const doubted = inFlight.filter(([{ isInDoubt }]) => isInDoubt).map((each) => cap.measure(reservation(...each)));
      if (this.#fits(addUsage(booking.prompt, booking.reply), cap, Math.max(0, ...doubted))) continue;
      if (inFlight.length > doubted.length || !this.#fits(NO_USAGE, cap)) return;
      // A request whose prompt alone is far more than is left would buy nothing. Other agents' requests may still fit.
      const isHopeless = cap.spent > 0 && cap.measure(booking.prompt) > 2 * (cap.limit - cap.spent);
      if (isHopeless) return this.#exhausted(cap, request.agent, request.agent);
      booking.isLast = true;
    }
    this.#grant(request, booking);
  }

  /** A warming is granted at once or not at all: if it costs less than a miss, for a prompt sure to be sent again. */
  admitWarming(request: ModelRequest<Config>): boolean {
    const { agent, cache, reply } = request;
    const booking = { ...this.#book(request), reply };
    const isCached = booking.prompt === cache?.prefixes.at(-1)?.hit;
    const isCheaper = booking.prompt.cost + reply.cost < request.prompt.cost - booking.prompt.cost;
    if (!isCached || !isCheaper || !willAskAgain(agent)) return false;
    // The request that the cache is kept for has to fit as well.
    const both = addUsage(booking.prompt, booking.prompt);
    if (!this.capsOn(agent).every((cap) => this.#fits(both, cap))) return false;
    this.#grant(request, booking);
    return true;
  }

  meter(request: ModelRequest<Config>, streamed: Usage): void {
    const booking = this.#inFlight.get(request);
    const before = request.streamed;
    request.streamed = streamed;
    if (booking && !before) this.#caches.store(request, booking.at);
    this.#enforce(request.agent);
    if (before?.cacheRead !== streamed.cacheRead) this.#admitWaiting();
  }

  /** Learns from a request's final usage, and returns what to charge for it. Call it before `finish`. */
  review(request: ModelRequest<Config>, usage: Usage, how: { failed?: boolean; estimated?: boolean }): Usage {
    const booking = this.#inFlight.get(request);
    if (!booking || request.warming) return usage;
    const { model, reply, streamed } = request;
    const ms = this.#log.clock.now() - booking.at;
    if (tokensOf(usage) === 0) return usage;
    if (how.estimated) {
      const hasMissed = usage.cacheRead === booking.prompt.cacheRead && this.#caches.hasLikelyMissed(request, booking);
      const likely = hasMissed ? addUsage(addUsage(usage, booking.prompt, -1), request.prompt) : usage;
      return addUsage(likely, resized(reply, this.reasoning.tokensOf(model, ms)));
    }
    if (how.failed || !streamed) return usage;
    this.#caches.learn(request, booking, usage);
    this.reasoning.learn(model, Math.max(0, usage.output - streamed.output), ms);
    return usage;
  }

  /** Call it once the request's usage is recorded, or when it will never be made. */
  finish(request: ModelRequest<Config>): void {
    this.#stopWaiting(request);
    if (!this.#inFlight.delete(request)) return;
    this.#enforce(request.agent);
    this.#admitWaiting();
  }

  /** When an agent's last reply exhausts a shared cap, stop the other agents now, not at their next model request. */
  settled(agent: Agent<Config>): void {
    for (const cap of this.capsOn(agent).filter(isSpent)) {
      if (!descendantsOf(cap.owner).some(mayHaveAnswered)) this.#exhausted(cap, cap.owner);
    }
  }

  #book(request: ModelRequest<Config>): Booking {
    const { model, reply } = request;
    const hidden = request.turn ? this.reasoning.expectedOf(model) : 0;
    const at = this.#log.clock.now();
    return { ...this.#caches.forecast(request), reply: hidden > reply.output ? resized(reply, hidden) : reply, at };
  }

  /** What a request writes to the cache can be read only once its response has begun. */
  #waitsForCache(request: ModelRequest<Config>, { prompt }: Booking, wait: Wait): boolean {
    if (!request.cache || wait.isOutOfPatience) return false;
    const writers = [...this.#inFlight.keys()].filter(({ streamed }) => !streamed);
    if (!writers.some((writer) => this.#caches.gainsFrom(writer, request, prompt))) return false;
    wait.cancelTimer ??= this.#log.clock.after(CACHE_WAIT_MS, () => {
      wait.isOutOfPatience = true;
      this.admit(request);
    });
    return true;
  }

  /** Whether `usage` fits beside what is reserved for the requests in flight, with so much `leeway` over the cap. */
  #fits(usage: Usage, cap: Cap<Config>, leeway = 0): boolean {
    const reserved = this.#inFlightUnder(cap).reduce((sum, each) => sum + cap.measure(reservation(...each)), 0);
    return !isSpent(cap) && cap.spent + reserved + cap.measure(usage) <= cap.limit + leeway + EPSILON;
  }

  #grant(request: ModelRequest<Config>, booking: Booking): void {
    this.#stopWaiting(request);
    this.#inFlight.set(request, booking);
    request.grant(booking.prompt);
  }

  #stopWaiting(request: ModelRequest<Config>): void {
    this.#waiting.get(request)?.cancelTimer?.();
    this.#waiting.delete(request);
  }

  #admitWaiting(): void {
    for (const request of Array.from(this.#waiting.keys())) if (this.#waiting.has(request)) this.admit(request);
  }

  /** With nothing in flight nobody is stopped here: a last reply that crossed the cap may still be the answer. */
  #enforce(agent: Agent<Config>): void {
    for (const cap of this.capsOn(agent)) {
      const requests = this.#inFlightUnder(cap);
      const spent = requests.reduce((sum, each) => sum + Math.max(0, cap.measure(metered(...each))), cap.spent);
      if (requests.some(([{ isInDoubt }]) => !isInDoubt) && isSpent({ ...cap, spent })) this.#exhausted(cap, cap.owner);
    }
  }

  #inFlightUnder({ owner }: Cap<Config>): [ModelRequest<Config>, Booking][] {
    return [...this.#inFlight].filter(([{ agent }]) => !owner.parent || lineage(agent).includes(owner));
  }
}

/** An agent that a person holds may never be spoken to again, unless its own agents are still to report. */
const willAskAgain = ({ status, liveBelow, stopping, currentTask, spec }: Agent): boolean =>
  (status !== "idle" || liveBelow > 0) && !stopping && currentTask.turns < (spec.maxTurns ?? Infinity);

/** A reply of another length, at the same price for each token. */
const resized = (reply: Usage, output: number): Usage => ({
  ...NO_USAGE,
  output,
  cost: reply.output > 0 ? (reply.cost * output) / reply.output : 0,
});

/** What a request in flight may come to. A cache hit is counted on only if it is sure, or the provider has shown it. */
function reservation<Config>({ prompt: cold, streamed, cache }: ModelRequest<Config>, booking: Booking): Usage {
  const { reply, isSure } = booking;
  if (!streamed) return addUsage(isSure ? booking.prompt : cold, reply);
  // Providers that declare their cache report what they read of it as the response begins.
  const doubt = isSure || cache?.lifeMs !== undefined ? NO_USAGE : addUsage(cold, booking.prompt, -1);
  const rest = streamed.output > 0 ? resized(reply, Math.max(0, reply.output - streamed.output)) : reply;
  return addUsage(addUsage(streamed, doubt), rest);
}

const metered = <Config>({ streamed = NO_USAGE }: ModelRequest<Config>, { prompt, isLast }: Booking): Usage =>
  isLast ? addUsage(streamed, prompt, -1) : streamed;
