import type { Agent } from "../domain.ts";
import type { Limits } from "./limits.ts";

/** Whoever asks for a run slot. It is poked when the slot is granted after a wait. */
interface Asker {
  poke(): void;
}

/** First in, first out. `Array.shift` would copy a long queue each time. */
class Queue<Item> {
  #incoming: Item[] = [];
  #outgoing: Item[] = [];

  push(item: Item): void {
    this.#incoming.push(item);
  }

  shift(): Item | undefined {
    if (this.#outgoing.length === 0 && this.#incoming.length > 0) {
      this.#outgoing = this.#incoming.toReversed();
      this.#incoming = [];
    }
    return this.#outgoing.pop();
  }
}

/** So many places, and the slots that wait for one. p-queue would cost a short agent a fifth of its time. */
class Pool {
  #capacity = Infinity;
  #taken = 0;
  /** An agent that has already run goes first: it holds memory, and other agents wait for it. */
  readonly #returning = new Queue<Slot>();
  readonly #fresh = new Queue<Slot>();

  resize(capacity: number): void {
    this.#capacity = capacity;
    this.#admit();
  }

  /** Takes a place and returns true, or else queues the slot. */
  enter(slot: Slot): boolean {
    const hasRoom = this.#taken < this.#capacity;
    if (hasRoom) this.#taken++;
    else (slot.isReturning ? this.#returning : this.#fresh).push(slot);
    return hasRoom;
  }

  leave(): void {
    this.#taken--;
    this.#admit();
  }

  #admit(): void {
    while (this.#taken < this.#capacity) {
      const slot = this.#returning.shift() ?? this.#fresh.shift();
      if (!slot) return;
      if (slot.isReleased) continue;
      this.#taken++;
      slot.admit();
    }
  }
}

/** A place in the queue, and then a run slot: a place in each of some pools, taken in order. */
export class Slot {
  /** The model whose provider's cap it counts against. */
  readonly model?: string;
  readonly isReturning: boolean;
  isReleased = false;
  readonly #pools: Pool[];
  readonly #asker: Asker;
  /** How many of the pools it has a place in. */
  #places = 0;

  constructor(agent: Agent, pools: Pool[], asker: Asker) {
    this.model = agent.model;
    this.isReturning = agent.inputs !== undefined;
    this.#pools = pools;
    this.#asker = asker;
    this.#advance();
  }

  get granted(): boolean {
    return this.#places === this.#pools.length;
  }

  /** The pool that it waited for has given it a place. */
  admit(): void {
    this.#places++;
    this.#advance();
    if (this.granted) this.#asker.poke();
  }

  release(): void {
    this.isReleased = true;
    while (this.#places > 0) this.#pools[--this.#places]?.leave();
  }

  #advance(): void {
    while (this.#pools[this.#places]?.enter(this)) this.#places++;
  }
}

/** The run slots: one pool for the tree, and one in front of it for each provider with a cap. */
export class Slots {
  readonly #all = new Pool();
  readonly #byProvider = new Map<string, Pool>();

  setLimits({ maxRunning, providerLimits }: Limits): void {
    this.#all.resize(maxRunning);
    for (const provider of Object.keys(providerLimits)) {
      if (!this.#byProvider.has(provider)) this.#byProvider.set(provider, new Pool());
    }
    for (const [provider, pool] of this.#byProvider) pool.resize(providerLimits[provider] ?? Infinity);
  }

  request(agent: Agent, asker: Asker): Slot {
    const provider = this.#byProvider.get(agent.model?.split("/", 1)[0] ?? "");
    return new Slot(agent, provider ? [provider, this.#all] : [this.#all], asker);
  }
}
