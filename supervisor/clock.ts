import type { Clock } from "../domain.ts";

/** `setTimeout` fires at once for anything longer. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

const BEAT_MS = 250;
/** Beats that are this far apart mean that the process did not run in between. */
const SUSPENSION_MS = 1000;

/** No event tells of a suspension, so a heartbeat looks for gaps in time while any callback is pending. */
class SystemClock implements Clock {
  readonly #pending = new Set<NodeJS.Timeout>();
  #heartbeat?: NodeJS.Timeout;
  #beatAt = 0;
  #sleptMs = 0;

  now(): number {
    return Date.now();
  }

  after(ms: number, callback: () => void): () => void {
    const cancel = (): void => {
      clearTimeout(timer);
      this.#pending.delete(timer);
    };
    const fire = (): void => {
      cancel();
      callback();
    };
    const timer = setTimeout(fire, Math.max(0, Math.min(ms, LONGEST_DELAY_MS)));
    this.#pending.add(timer);
    if (!this.#heartbeat) {
      this.#beatAt = Date.now();
      this.#heartbeat = setInterval(() => this.#beat(), BEAT_MS).unref();
    }
    return cancel;
  }

  sleptMs(): number {
    const gapMs = Date.now() - this.#beatAt;
    if (this.#heartbeat && gapMs >= SUSPENSION_MS) this.#sleptMs += gapMs;
    this.#beatAt += gapMs;
    return this.#sleptMs;
  }

  #beat(): void {
    this.sleptMs();
    if (this.#pending.size > 0) return;
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
  }
}

export const systemClock: Clock = new SystemClock();

/** The same clock, except that it stands still while the process is suspended. */
export const awakeClock = (clock: Clock): Clock => ({
  now: () => clock.now() - (clock.sleptMs?.() ?? 0),
  after: (ms, callback) => clock.after(ms, callback),
});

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
