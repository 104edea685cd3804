import { type Agent, type Usage, NO_USAGE, addUsage, tokensOf } from "../domain.ts";
import { descendantsOf, formatDollars, labelOf } from "../format.ts";
import type { Ledger } from "./ledger.ts";
import { lineage } from "./tree.ts";

/** Absorbs the rounding in sums of dollars. */
const EPSILON = 1e-9;

/** A limit on what one subtree may spend. */
export interface Cap<Config> {
  owner: Agent<Config>;
  limit: number;
  spent: number;
  measure: (usage: Usage) => number;
  label: string;
}

/** One model request, from asking for a permit to its final usage. */
export interface Flight<Config> {
  agent: Agent<Config>;
  prompt: Usage;
  reply: Usage;
  streamed?: Usage;
  /** It went ahead alone without fitting. Its prompt is the one request by which a cap may be passed. */
  last?: boolean;
  depart(): void;
}

const isSpent = ({ spent, limit }: Cap<unknown>): boolean => spent >= limit - EPSILON;

/** It is about to settle or to ask for a permit, and either looks at the cap again. */
const mayHaveAnswered = ({ status, progress }: Agent): boolean => status === "running" && !progress.tools;
const dollarsOf = (usage: Usage): number => usage.cost;

export const hasUsedUpBudget = ({ budget, result, total }: Agent): boolean =>
  budget !== undefined && (result?.reason === "budget" || total.cost >= budget - EPSILON);

/** The gate that every model request passes. */
export class Budgets<Config> {
  readonly #ledger: Ledger<Config>;
  readonly #exhausted: (cap: Cap<Config>) => void;
  readonly #inFlight = new Set<Flight<Config>>();
  readonly #waiting = new Set<Flight<Config>>();

  constructor(ledger: Ledger<Config>, exhausted: (cap: Cap<Config>) => void) {
    this.#ledger = ledger;
    this.#exhausted = exhausted;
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

  /** The request departs, waits for those in flight, or stops the subtree. With none in flight it never waits. */
  admit(flight: Flight<Config>): void {
    this.#waiting.add(flight);
    let fits = true;
    for (const cap of this.capsOn(flight.agent)) {
      const others = this.#flightsUnder(cap);
      const left = cap.limit - cap.spent;
      const reserved = [flight, ...others].reduce((sum, each) => sum + reservation(each, cap), 0);
      if (!isSpent(cap) && reserved <= left + EPSILON) continue;
      if (others.length > 0 && !isSpent(cap)) return;
      // A request whose prompt alone is far more than is left would buy nothing.
      if (isSpent(cap) || (cap.spent > 0 && cap.measure(flight.prompt) > 2 * left)) return this.#exhausted(cap);
      fits = false;
    }
    flight.last = !fits;
    this.#waiting.delete(flight);
    this.#inFlight.add(flight);
    flight.depart();
  }

  meter(flight: Flight<Config>, streamed: Usage): void {
    flight.streamed = streamed;
    this.#enforce(flight.agent);
  }

  /** Call it once the request's usage is recorded, or when it will never be made. */
  land(flight: Flight<Config>): void {
    this.#waiting.delete(flight);
    if (!this.#inFlight.delete(flight)) return;
    this.#enforce(flight.agent);
    for (const next of Array.from(this.#waiting)) this.admit(next);
  }

  /** Its last reply may have used up a cap. Others under that can ask for nothing more, however long their tools take. */
  settled(agent: Agent<Config>): void {
    for (const cap of this.capsOn(agent).filter(isSpent)) {
      if (!descendantsOf(cap.owner).some(mayHaveAnswered)) this.#exhausted(cap);
    }
  }

  /** With nothing in flight nobody is stopped here: a last reply that crossed the cap may still be the answer. */
  #enforce(agent: Agent<Config>): void {
    for (const cap of this.capsOn(agent)) {
      const flights = this.#flightsUnder(cap);
      const spent = flights.reduce((sum, flight) => sum + Math.max(0, cap.measure(metered(flight))), cap.spent);
      if (flights.length > 0 && isSpent({ ...cap, spent })) this.#exhausted(cap);
    }
  }

  #flightsUnder({ owner }: Cap<Config>): Flight<Config>[] {
    return [...this.#inFlight].filter(({ agent }) => !owner.parent || lineage(agent).includes(owner));
  }
}

const reservation = <Config>({ prompt, reply, streamed = NO_USAGE }: Flight<Config>, cap: Cap<Config>): number =>
  Math.max(cap.measure(prompt) + cap.measure(reply), cap.measure(streamed));

const metered = <Config>({ prompt, streamed = NO_USAGE, last }: Flight<Config>): Usage =>
  last ? addUsage(streamed, prompt, -1) : streamed;
