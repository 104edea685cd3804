import { EventEmitter } from "eventemitter3";
import type { AgentId, Clock, FactRules } from "../domain.ts";
import type { AgentEvent, Charge, Journal, PassingEvent, StoredEvent } from "./events.ts";
import { JournalWriter } from "./journal-writer.ts";
import { type LimitLabels, type Limits, DEFAULT_LIMITS } from "./limits.ts";
import { Tree } from "./tree.ts";
import { followUnderway } from "./underway.ts";

type Undated<Event> = Event extends unknown ? Omit<Event, "at"> & { at?: number } : never;

export interface EventLogOptions<Config> {
  /** Its events are replayed first. Agents that were unsettled come back paused. */
  journal?: Journal<Config>;
  onJournalError?: (error: unknown) => void;
  factRules?: FactRules;
  /** How many delivered agents to remember. By default all. */
  keepSettled?: number;
}

/** The one path of every event: into the tree, into the journal, then out to the listeners. */
export class EventLog<Config> {
  readonly tree: Tree<Config>;
  readonly clock: Clock;
  limits: Limits = DEFAULT_LIMITS;
  limitLabels: LimitLabels = {};
  /** The events in the journal since it was last compacted. */
  journaled = 0;
  readonly #journal?: JournalWriter<Config>;
  readonly #listeners = new EventEmitter<{ event: [AgentEvent<Config>] }>();
  readonly #unheard: AgentEvent<Config>[] = [];
  #isPublishing = false;

  constructor(clock: Clock, { journal, onJournalError, factRules = {}, keepSettled }: EventLogOptions<Config>) {
    this.tree = new Tree(factRules, keepSettled !== undefined);
    this.clock = clock;
    this.#journal = journal && new JournalWriter(journal, onJournalError);
    let lastAt = 0;
    const underway = new Map<AgentId, Charge[]>();
    for (const event of journal?.read() ?? []) {
      this.journaled++;
      try {
        this.tree.apply(event);
        followUnderway(underway, event);
        lastAt = event.at;
      } catch {
        // A damaged record costs only itself.
      }
    }
    for (const agent of this.tree.unsettled) {
      for (const charge of underway.get(agent.id) ?? [])
        this.record({ type: "spent", id: agent.id, ...charge, at: lastAt });
      // Dated at the last sign of life, so that the time in between counts against no timeout.
      if (agent.status !== "paused") this.record({ type: "status", id: agent.id, status: "paused", at: lastAt });
    }
    for (const owner of [this.tree.root, ...this.tree.unsettled]) {
      // The calls that waited for these answers died with their process.
      const letters = [...this.tree.mailOf(owner).values()].filter(({ kind }) => kind === "question");
      if (letters.length > 0) this.record({ type: "delivered", id: owner.id, letters: letters.map(({ id }) => id) });
    }
  }

  record(event: Undated<StoredEvent<Config>>): void {
    event.at ??= this.clock.now();
    this.journaled++;
    this.#journal?.append(event as StoredEvent<Config>);
    this.#publish(event as StoredEvent<Config>);
  }

  /** Stores what the next replay is to charge the agent, should this process die first. */
  noteUnderway(id: AgentId, requests: Charge[]): void {
    this.journaled++;
    this.#journal?.append({ type: "underway", id, at: this.clock.now(), requests });
  }

  /** Offers the journal again what it has refused. */
  flush(): void {
    this.#journal?.flush();
  }

  /** Replaces the journal's events with the state that they add up to, if the journal can do that. */
  compact(): void {
    this.journaled = 0;
    this.#journal?.compact(() => this.tree.checkpoint(this.clock.now()));
  }

  announce(event: Undated<PassingEvent>): void {
    event.at = this.clock.now();
    this.#publish(event as PassingEvent);
  }

  subscribe(listener: (event: AgentEvent<Config>) => unknown): () => void {
    const guarded = (event: AgentEvent<Config>): void => {
      try {
        const returned = listener(event);
        if (returned instanceof Promise) returned.catch(() => {});
      } catch {
        // A listener's fault is its own: the tree and the other listeners go on.
      }
    };
    this.#listeners.on("event", guarded);
    return () => void this.#listeners.off("event", guarded);
  }

  #publish(event: AgentEvent<Config>): void {
    this.tree.apply(event);
    // An event that a listener causes waits its turn, so that all listeners hear the same order.
    if (this.#isPublishing) return void this.#unheard.push(event);
    this.#isPublishing = true;
    this.#listeners.emit("event", event);
    while (this.#unheard.length > 0) for (const next of this.#unheard.splice(0)) this.#listeners.emit("event", next);
    this.#isPublishing = false;
  }
}
