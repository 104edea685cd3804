import { setImmediate } from "node:timers/promises";

/** Time that passes only when a test says so. */
export class FakeClock {
  #now = 0;
  #timers = new Set<{ at: number; callback: () => void }>();

  now = () => this.#now;

  after = (ms: number, callback: () => void) => {
    const timer = { at: this.#now + Math.max(0, ms), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  };

  sleep(ms: number, signal?: AbortSignal) {
    return new Promise<void>((resolve, reject) => {
      signal?.throwIfAborted();
      const cancel = this.after(ms, resolve);
      signal?.addEventListener("abort", () => {
        cancel();
        reject(new Error("aborted"));
      });
    });
  }

  get pending() {
    return this.#timers.size;
  }

  /** Fires the timers in order, and lets all that each sets off run to its end. By default, until none is left. */
  async run(ms = Infinity) {
    const end = this.#now + ms;
    for (;;) {
      await setImmediate();
      const [next] = [...this.#timers].toSorted((a, b) => a.at - b.at);
      if (!next || next.at > end) break;
      this.#timers.delete(next);
      this.#now = next.at;
      next.callback();
    }
    if (end < Infinity) this.#now = end;
  }
}
