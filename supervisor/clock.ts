import type { Clock } from "../domain.ts";

/** `setTimeout` fires at once for anything longer. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: Date.now,
  after(ms, callback) {
    const timer = setTimeout(callback, Math.max(0, Math.min(ms, LONGEST_DELAY_MS)));
    return () => clearTimeout(timer);
  },
};

const resolved = Promise.resolve();

/** Like `queueMicrotask`, which in Node costs several times as much. */
export const soon = (callback: () => void): void => void resolved.then(callback);

/** A timer whose deadline can move later at the cost of one assignment. */
export class Deadline {
  at: number;
  #cancel: () => void = () => {};

  constructor(clock: Clock, at: number, expire: () => void) {
    this.at = at;
    const arm = (): void => {
      this.#cancel = clock.after(this.at - clock.now(), () => (clock.now() < this.at ? arm() : expire()));
    };
    arm();
  }

  cancel(): void {
    this.#cancel();
  }
}
