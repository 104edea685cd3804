import { setImmediate } from "node:timers/promises";

const GROUP_SIZE = 16;

/** A new connection takes one turn of the event loop to open, and its request another to leave. */
async function twoTurns(): Promise<void> {
  await setImmediate();
  await setImmediate();
}

/**
 * Spreads a burst of launches over time. The first launch goes alone and at once, so that its request leaves before the
 * others are built. The rest go in groups, which is quicker than one by one and still lets pi handle keys.
 */
export class Pacer {
  #turn: Promise<void> = Promise.resolve();
  #inBurst = 0;

  wait(): Promise<void> {
    const mine = this.#turn;
    if (this.#inBurst++ % GROUP_SIZE === 0) {
      const next = (this.#turn = mine.then(twoTurns));
      void next.then(() => this.#turn === next && (this.#inBurst = 0));
    }
    return mine;
  }

  /** Resolves once the launches that are waiting have sent their first requests. */
  async drained(): Promise<void> {
    if (this.#inBurst > 1) await this.#turn.then(twoTurns);
  }
}
