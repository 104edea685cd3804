import { type Agent, type Estimate, type Usage, NO_USAGE, addUsage, tokensOf } from "../domain.ts";
import { descendantsOf, formatDollars, labelOf } from "../format.ts";
import { type Forecast, PromptCaches } from "./caches.ts";
import type { Ledger } from "./ledger.ts";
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
  label: string;
}

/** One model request, from asking for a permit to its final usage. */
export interface Flight<Config> extends Estimate {
  agent: Agent<Config>;
  streamed?: Usage;
  /** `prompt` is what the prompt is expected to use, given what is cached. */
  depart(prompt: Usage): void;
}

/** What was expected of a request when it departed. */
interface Booking extends Forecast {
  reply: Usage;
  at: number;
  /** It went ahead alone without fitting. Its prompt is the one request by which a cap may be passed. */
  isLast?: boolean;
}

/** A request that has not departed yet. */
interface Wait {
  /** Set once it has waited for a cache. */
  cancelTimer?: () => void;
  isOutOfPatience?: boolean;
}

const isSpent = ({ spent, limit }: Cap<unknown>): boolean => spent >= limit - EPSILON;

/** It is about to settle or to ask for a permit, and either looks at the cap again. */
const mayHaveAnswered = ({ status, progress }: Agent): boolean => status === "running" && !progress.tools;
const dollarsOf = (usage: Usage): number => usage.cost;

export const hasUsedUpBudget = ({ budget, result, total }: Agent): boolean =>
  budget !== undefined && (result?.reason === "budget" || total.cost >= budget - EPSILON);

/** What a turn like this one would use next time. A prompt that had to be written to the cache is then read. */
export function costOfRepeating({ cache, reply }: Estimate, usage: Usage): Usage {
  const whole = cache?.prefixes.at(-1)?.hit;
  if (!whole || usage.cacheWrite <= usage.cacheRead) return usage;
  return addUsage(whole, resized(reply, usage.output));
}

/** The gate that every model request passes. */
export class Budgets<Config> {
  readonly reasoning = new HiddenReasoning();
  readonly #ledger: Ledger<Config>;
  readonly #exhausted: (cap: Cap<Config>) => void;
  readonly #caches: PromptCaches;
  readonly #inFlight = new Map<Flight<Config>, Booking>();
  readonly #waiting = new Map<Flight<Config>, Wait>();

  /** `exhausted` stops the cap's owner with its descendants. */
  constructor(ledger: Ledger<Config>, exhausted: (cap: Cap<Config>) => void) {
    this.#ledger = ledger;
    this.#exhausted = exhausted;
    this.#caches = new PromptCaches(ledger.clock);
  }

  capsOn(agent: Agent<Config>): Cap<Config>[] {
    const { tree, limits } = this.#ledger;
    const caps: Cap<Config>[] = [];
    for (const owner of lineage(agent)) {
      if (owner.budget === undefined) continue;
      const label = `the ${formatDollars(owner.budget)} budget of ${owner.name}`;
      caps.push({ owner, limit: owner.budget, spent: owner.total.cost, measure: dollarsOf, label });
    }
    const addTreeCap = (limit: number | undefined, measure: (usage: Usage) => number, variable: string): void => {
      if (limit === undefined) return;
      const spent = measure(tree.root.total) + measure(tree.carried);
      caps.push({ owner: tree.root, limit, spent, measure, label: `the budget of all agents (${variable}=${limit})` });
    };
    addTreeCap(limits.maxBudget, dollarsOf, "TEAM_MAX_BUDGET");
    addTreeCap(limits.maxTokens, tokensOf, "TEAM_MAX_TOKENS");
    return caps;
  }

  /** Throws if nothing could be spent under this agent. */
  checkFunds(payer: Agent<Config>): void {
    const cap = this.capsOn(payer).find(isSpent);
    if (cap) throw new Error(`Nothing is left of ${cap.label}.`);
  }

  checkContinuation(agent: Agent<Config>, extraBudget: number | undefined): void {
    this.checkFunds(agent.parent ?? agent);
    if (!extraBudget && hasUsedUpBudget(agent)) {
      throw new Error(`${labelOf(agent)} has used up its budget. Give it extra dollars in "budget" to continue it.`);
    }
  }

  /** The request departs, waits for those in flight, or stops agents. With none in flight it never waits. */
  admit(flight: Flight<Config>): void {
    const wait = this.#waiting.get(flight) ?? {};
    this.#waiting.set(flight, wait);
    const booking = this.#book(flight);
    if (this.#waitsForCache(flight, booking, wait)) return;
    for (const cap of this.capsOn(flight.agent)) {
      if (isSpent(cap)) return this.#exhausted(cap);
      if (this.#fits(addUsage(booking.prompt, booking.reply), cap)) continue;
      if (this.#flightsUnder(cap).length > 0) return;
      // A request whose prompt alone is far more than is left would buy nothing. Other agents' requests may still fit.
      const isHopeless = cap.spent > 0 && cap.measure(booking.prompt) > 2 * (cap.limit - cap.spent);
      if (isHopeless) return this.#exhausted({ ...cap, owner: flight.agent });
      booking.isLast = true;
    }
    this.#depart(flight, booking);
  }

  /** A warming departs at once or not at all: if it costs less than a miss, for a prompt sure to be sent again. */
  admitWarming(flight: Flight<Config>): boolean {
    const { agent, cache, reply } = flight;
    const booking = { ...this.#book(flight), reply };
    const isCached = booking.prompt === cache?.prefixes.at(-1)?.hit;
    const isCheaper = booking.prompt.cost + reply.cost < flight.prompt.cost - booking.prompt.cost;
    if (!isCached || !isCheaper || !willAskAgain(agent)) return false;
    // The request that it keeps the cache for has to fit as well.
    const both = addUsage(booking.prompt, booking.prompt);
    if (!this.capsOn(agent).every((cap) => this.#fits(both, cap))) return false;
    this.#depart(flight, booking);
    return true;
  }

  meter(flight: Flight<Config>, streamed: Usage): void {
    const booking = this.#inFlight.get(flight);
    const before = flight.streamed;
    flight.streamed = streamed;
    if (booking && !before) this.#caches.store(flight, booking.at);
    this.#enforce(flight.agent);
    if (before?.cacheRead !== streamed.cacheRead) this.#admitWaiting();
  }

  /** Learns from a request's final usage, and returns what to charge for it. Call it before `land`. */
  review(flight: Flight<Config>, usage: Usage, how: { failed?: boolean; estimated?: boolean }): Usage {
    const booking = this.#inFlight.get(flight);
    if (!booking || flight.warming) return usage;
    const { model, reply, streamed } = flight;
    const ms = this.#ledger.clock.now() - booking.at;
    if (!streamed || tokensOf(usage) === 0) return usage;
    if (how.estimated) return addUsage(usage, resized(reply, this.reasoning.tokensOf(model, ms)));
    if (how.failed) return usage;
    this.#caches.learn(flight, booking, usage);
    this.reasoning.learn(model, Math.max(0, usage.output - streamed.output), ms);
    return usage;
  }

  /** Call it once the request's usage is recorded, or when it will never be made. */
  land(flight: Flight<Config>): void {
    this.#stopWaiting(flight);
    if (!this.#inFlight.delete(flight)) return;
    this.#enforce(flight.agent);
    this.#admitWaiting();
  }

  /** Its last reply may have used up a cap. Others under that can ask for nothing more, however long their tools take. */
  settled(agent: Agent<Config>): void {
    for (const cap of this.capsOn(agent).filter(isSpent)) {
      if (!descendantsOf(cap.owner).some(mayHaveAnswered)) this.#exhausted(cap);
    }
  }

  #book(flight: Flight<Config>): Booking {
    const { model, reply } = flight;
    const hidden = flight.turn ? this.reasoning.expectedOf(model) : 0;
    const at = this.#ledger.clock.now();
    return { ...this.#caches.forecast(flight), reply: hidden > reply.output ? resized(reply, hidden) : reply, at };
  }

  /** What a request writes to the cache can be read only once its response has begun. */
  #waitsForCache(flight: Flight<Config>, { prompt }: Booking, wait: Wait): boolean {
    if (!flight.cache || wait.isOutOfPatience) return false;
    const writers = [...this.#inFlight.keys()].filter(({ streamed }) => !streamed);
    if (!writers.some((writer) => this.#caches.gainsFrom(writer, flight, prompt))) return false;
    wait.cancelTimer ??= this.#ledger.clock.after(CACHE_WAIT_MS, () => {
      wait.isOutOfPatience = true;
      this.admit(flight);
    });
    return true;
  }

  /** Beside what is reserved for the requests in flight. */
  #fits(usage: Usage, cap: Cap<Config>): boolean {
    const reserved = this.#flightsUnder(cap).reduce((sum, each) => sum + cap.measure(reservation(...each)), 0);
    return !isSpent(cap) && cap.spent + reserved + cap.measure(usage) <= cap.limit + EPSILON;
  }

  #depart(flight: Flight<Config>, booking: Booking): void {
    this.#stopWaiting(flight);
    this.#inFlight.set(flight, booking);
    flight.depart(booking.prompt);
  }

  #stopWaiting(flight: Flight<Config>): void {
    this.#waiting.get(flight)?.cancelTimer?.();
    this.#waiting.delete(flight);
  }

  #admitWaiting(): void {
    for (const flight of Array.from(this.#waiting.keys())) if (this.#waiting.has(flight)) this.admit(flight);
  }

  /** With nothing in flight nobody is stopped here: a last reply that crossed the cap may still be the answer. */
  #enforce(agent: Agent<Config>): void {
    for (const cap of this.capsOn(agent)) {
      const flights = this.#flightsUnder(cap);
      const spent = flights.reduce((sum, each) => sum + Math.max(0, cap.measure(metered(...each))), cap.spent);
      if (flights.length > 0 && isSpent({ ...cap, spent })) this.#exhausted(cap);
    }
  }

  #flightsUnder({ owner }: Cap<Config>): [Flight<Config>, Booking][] {
    return [...this.#inFlight].filter(([{ agent }]) => !owner.parent || lineage(agent).includes(owner));
  }
}

/** An agent that a person holds may never be spoken to again, unless its own agents are still to report. */
const willAskAgain = ({ status, liveBelow, stopping, stint, spec }: Agent): boolean =>
  (status !== "idle" || liveBelow > 0) && !stopping && stint.turns < (spec.maxTurns ?? Infinity);

/** A reply of another length, at the same price for each token. */
const resized = (reply: Usage, output: number): Usage => ({
  ...NO_USAGE,
  output,
  cost: reply.output > 0 ? (reply.cost * output) / reply.output : 0,
});

/** What a request in flight may come to. A cache hit is counted on only if it is sure, or the provider has shown it. */
function reservation<Config>({ prompt: cold, streamed, cache }: Flight<Config>, booking: Booking): Usage {
  const { reply, isSure } = booking;
  if (!streamed) return addUsage(isSure ? booking.prompt : cold, reply);
  // Providers that declare their cache report what they read of it as the response begins.
  const doubt = isSure || cache?.lifeMs !== undefined ? NO_USAGE : addUsage(cold, booking.prompt, -1);
  const rest = streamed.output > 0 ? resized(reply, Math.max(0, reply.output - streamed.output)) : reply;
  return addUsage(addUsage(streamed, doubt), rest);
}

const metered = <Config>({ streamed = NO_USAGE }: Flight<Config>, { prompt, isLast }: Booking): Usage =>
  isLast ? addUsage(streamed, prompt, -1) : streamed;
