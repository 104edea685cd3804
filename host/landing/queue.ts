import type { CheckoutState } from "../../workspace/save.ts";

export interface Turn {
  /** Resolves once all who came earlier have left. Undefined if nobody is ahead. */
  ready?: Promise<unknown>;
  /** The checkout as the landing just before has left it, which spares reading it again. It is given once. */
  takeState(): CheckoutState | undefined;
  /** Counts a landing, with the state that it left if that is known. */
  landed(state?: CheckoutState): void;
  /** Also for one that gives up waiting. */
  leave(): void;
}

/** A state that is older than this is read anew. */
const FRESH_MS = 200;

interface Line {
  members: Set<Promise<void>>;
  last?: { state?: CheckoutState; at: number };
}

/** Lets one agent at a time land in each checkout, in the order in which they came. */
export class LandingQueue {
  /** How many landings there have been. */
  landings = 0;
  readonly #lines = new Map<string, Line>();

  join(checkout: string): Turn {
    const line = this.#lines.get(checkout) ?? { members: new Set() };
    const { members } = line;
    const ready = members.size > 0 ? Promise.all(members) : undefined;
    const { promise, resolve } = Promise.withResolvers<void>();
    members.add(promise);
    this.#lines.set(checkout, line);
    return {
      ready,
      takeState() {
        const { last } = line;
        line.last = undefined;
        return last && Date.now() - last.at < FRESH_MS ? last.state : undefined;
      },
      landed: (state) => {
        this.landings++;
        line.last = { state, at: Date.now() };
      },
      leave: () => {
        if (members.delete(promise) && members.size === 0) this.#lines.delete(checkout);
        resolve();
      },
    };
  }
}
