import type { Agent } from "../domain.ts";
import type { AgentEvent } from "./events.ts";
import { soon } from "./clock.ts";
import type { EventLog } from "./event-log.ts";
import { mayBeSpawnedAgain } from "./keys.ts";

/** The journal is compacted after this many events for each agent in the tree, so compaction costs each event little. */
const EVENTS_PER_AGENT = 10;
const FEWEST_EVENTS = 4000;
/** How many overdue agents are kept whole for one parent that may spawn them again. Of older ones only the key stays. */
const KEPT_FOR_KEYS = 1000;

/**
 * Forgets delivered agents beyond the newest few, and compacts the journal. Forgetting is not journaled: a replay
 * brings back the agents since the last compaction, and they are forgotten again by the same rule.
 */
export class Retention<Config> {
  readonly #log: EventLog<Config>;
  readonly #keep: number;
  /** Agents that are old enough to forget, but still needed. */
  readonly #overdue = new Set<Agent<Config>>();
  /** Overdue agents that may no longer be needed. */
  readonly #toReview = new Set<Agent<Config>>();
  /** For each parent, the overdue agents that are kept for their keys alone, oldest first. */
  readonly #keyed = new WeakMap<Agent, Set<Agent<Config>>>();
  #isScheduled = false;

  constructor(log: EventLog<Config>, keep: number) {
    this.#log = log;
    this.#keep = keep;
  }

  start(): void {
    this.#log.subscribe((event) => this.#observe(event));
    this.#forgetOldest();
  }

  get #isJournalLong(): boolean {
    const { journaled, tree } = this.#log;
    return journaled >= Math.max(FEWEST_EVENTS, EVENTS_PER_AGENT * tree.size + tree.keys.forgottenCount);
  }

  #observe({ type, id }: AgentEvent<Config>): void {
    const { tree } = this.#log;
    const agent = this.#overdue.size > 0 ? tree.get(id) : undefined;
    if (agent && type === "reopened") this.#overdue.delete(agent);
    if (agent && type === "settled") {
      this.#keyed.delete(agent);
      for (const other of [...agent.children, ...tree.sourcesOf(agent)]) this.#toReview.add(other);
    }
    const hasWork = tree.delivered.size > this.#keep || this.#toReview.size > 0 || this.#isJournalLong;
    if (!hasWork || this.#isScheduled) return;
    this.#isScheduled = true;
    // The command that recorded this event may still be using the agent.
    soon(() => {
      this.#isScheduled = false;
      this.#forgetOldest();
      if (this.#isJournalLong) this.#log.compact();
    });
  }

  #forgetOldest(): void {
    const { tree } = this.#log;
    const due: Agent<Config>[] = [];
    for (const agent of tree.delivered) {
      if (tree.delivered.size <= this.#keep) break;
      tree.delivered.delete(agent);
      due.push(agent);
    }
    this.#forgetUnneeded(due);
    while (this.#toReview.size > 0) {
      const overdue = [...this.#toReview].filter((agent) => this.#overdue.delete(agent));
      this.#toReview.clear();
      this.#forgetUnneeded(overdue);
    }
  }

  #forgetUnneeded(agents: Agent<Config>[]): void {
    const unneeded: Agent<Config>[] = [];
    for (const agent of agents) {
      if (isNeeded(agent)) this.#overdue.add(agent);
      else if (mayBeSpawnedAgain(agent)) unneeded.push(...this.#keepForKey(agent));
      else unneeded.push(agent);
    }
    this.#log.tree.forget(unneeded);
    for (const { parent } of unneeded) if (parent && this.#overdue.has(parent)) this.#toReview.add(parent);
  }

  /** Returns the sibling that has to make room for the agent, if any. */
  #keepForKey(agent: Agent<Config>): Agent<Config>[] {
    const { parent = agent } = agent;
    const kept = this.#keyed.get(parent) ?? new Set();
    this.#keyed.set(parent, kept.add(agent));
    this.#overdue.add(agent);
    const [oldest] = kept;
    if (!oldest || kept.size <= KEPT_FOR_KEYS) return [];
    kept.delete(oldest);
    // One that has been continued or named in an `after` since is reviewed again when that is over.
    return !isNeeded(oldest) && this.#overdue.delete(oldest) ? [oldest] : [];
  }
}

const isNeeded = ({ children, dependents }: Agent): boolean => children.length > 0 || dependents.length > 0;
