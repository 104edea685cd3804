export interface Turn {
  /** Resolves once all who came earlier have left. Undefined if nobody is ahead. */
  ready?: Promise<unknown>;
  /** Also for one that gives up waiting. */
  leave(): void;
}

/** Lets one agent at a time land in each checkout, in the order in which they came. */
export class LandingQueue {
  /** How many landings there have been. */
  landed = 0;
  readonly #lines = new Map<string, Set<Promise<void>>>();

  join(checkout: string): Turn {
    const line = this.#lines.get(checkout) ?? new Set();
    const ready = line.size > 0 ? Promise.all(line) : undefined;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#lines.set(checkout, line.add(promise));
    const leave = (): void => {
      if (line.delete(promise) && line.size === 0) this.#lines.delete(checkout);
      resolve();
    };
    return { ready, leave };
  }
}
