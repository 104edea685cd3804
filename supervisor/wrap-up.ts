import { nanoid } from "nanoid";
import { type Agent, type Letter, type LimitName, type Notice, type Usage, NO_USAGE } from "../domain.ts";
import type { Budgets } from "./budget.ts";
import type { EventLog } from "./event-log.ts";
import { messageWith } from "./notices.ts";

const runningMsOf = ({ currentTask, status, since }: Agent, now: number): number =>
  currentTask.runningMs + (status === "running" ? now - since : 0);

/** How much of one limit is gone, and how much of it the last turn took. */
interface Gauge {
  limit: LimitName;
  used: number;
  perTurn: number;
  most: number;
}

/** Four fifths are gone, or two more turns like the last would use up the rest. */
const isNear = ({ used, perTurn, most }: Gauge): boolean => used >= 0.8 * most || used + 2 * perTurn > most;

/** Several budgets may cap one agent. The fullest counts. */
const shareUsed = (gauges: Gauge[], limit: LimitName): number =>
  Math.max(0, ...gauges.filter((gauge) => gauge.limit === limit).map(({ used, most }) => used / most));

interface Services<Config> {
  log: EventLog<Config>;
  budgets: Pick<Budgets<Config>, "capsOn">;
}

/** Tells one agent to wrap up near a limit, and takes that back once the limit has been raised. */
export class LimitNotices<Config> {
  readonly #agent: Agent<Config>;
  readonly #services: Services<Config>;
  #turnStartedMs: number;

  constructor(agent: Agent<Config>, services: Services<Config>) {
    this.#agent = agent;
    this.#services = services;
    this.#turnStartedMs = agent.currentTask.runningMs;
  }

  beforeTurn(lastUsage?: Usage): Letter[] {
    const { log } = this.#services;
    const { id, currentTask } = this.#agent;
    const gauges = this.#gauges(lastUsage);
    this.#turnStartedMs = runningMsOf(this.#agent, log.clock.now());
    const raise = this.ofRaise();
    const limit = gauges.find(isNear)?.limit;
    if (!limit || currentTask.wrappedUp || raise.length > 0) return raise;
    log.record({ type: "warned", id, warning: { limit, used: shareUsed(gauges, limit) } });
    return [this.#letter({ kind: "limitNear", limit })];
  }

  /** A continuation starts time and turns over, and an ancestor's or the tree's budget may have grown. */
  ofRaise(): Letter[] {
    const { id, warning } = this.#agent;
    if (!warning || shareUsed(this.#gauges(), warning.limit) >= warning.used) return [];
    this.#services.log.record({ type: "raised", id });
    return [this.#letter({ kind: "limitRaised", limit: warning.limit })];
  }

  #gauges(lastUsage = NO_USAGE): Gauge[] {
    const { log, budgets } = this.#services;
    const { currentTask, spec } = this.#agent;
    const { timeoutSeconds = Infinity, maxTurns = Infinity } = spec;
    const runningMs = runningMsOf(this.#agent, log.clock.now());
    const caps = budgets.capsOn(this.#agent);
    return [
      ...caps.map((cap): Gauge => ({
        limit: "budget",
        used: cap.spent,
        perTurn: cap.measure(lastUsage),
        most: cap.limit,
      })),
      { limit: "time", used: runningMs, perTurn: runningMs - this.#turnStartedMs, most: timeoutSeconds * 1000 },
      { limit: "turn", used: currentTask.turns, perTurn: 1, most: maxTurns },
    ];
  }

  #letter(notice: Notice): Letter {
    return { id: nanoid(), ...messageWith(notice, this.#agent) };
  }
}
