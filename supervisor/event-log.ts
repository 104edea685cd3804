import { EventEmitter } from "eventemitter3";
import type { AgentEvent, Clock, FactRules, Journal, PassingEvent, StoredEvent } from "../domain.ts";
import { type LimitLabels, type Limits, DEFAULT_LIMITS } from "./limits.ts";
import { Tree } from "./tree.ts";

type Undated<Event> = Event extends unknown ? Omit<Event, "at"> & { at?: number } : never;

/** The one path of every event: into the tree, into the journal, then out to the listeners. */
export class EventLog<Config> {
  readonly tree: Tree<Config>;
  readonly clock: Clock;
  limits: Limits = DEFAULT_LIMITS;
  limitLabels: LimitLabels = {};
  readonly #journal?: Journal<Config>;
  readonly #listeners = new EventEmitter<{ event: [AgentEvent<Config>] }>();
  readonly #unheard: AgentEvent<Config>[] = [];

  constructor(clock: Clock, factRules: FactRules, journal?: Journal<Config>) {
    this.tree = new Tree(factRules);
    this.clock = clock;
    this.#journal = journal;
    let lastAt = 0;
    for (const event of journal?.read() ?? []) {
      try {
        this.tree.apply(event);
        lastAt = event.at;
      } catch {
        // A damaged record costs only itself.
      }
    }
    for (const agent of this.tree.unsettled) {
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
    this.#journal?.append(event as StoredEvent<Config>);
    this.#publish(event as StoredEvent<Config>);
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
    if (this.#unheard.push(event) > 1) return;
    for (const next of this.#unheard) this.#listeners.emit("event", next);
    this.#unheard.length = 0;
  }
}
