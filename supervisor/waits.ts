import { type Agent, type Letter, isSettled } from "../domain.ts";
import type { Ledger } from "./ledger.ts";
import { type Mailroom, isFollowUp } from "./mailroom.ts";

export interface WaitOptions {
  /** The agents keep running when it passes, and when the signal aborts. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /**
   * What the caller can do about mail during the wait. A `listening` caller is interrupted by a question or a
   * message. A `deaf` one, such as a script, has its questions put to a person. By default mail just waits.
   */
  caller?: "listening" | "deaf";
}

interface Wait {
  owner: Agent;
  options: WaitOptions;
  pending: Set<Agent>;
  finish(): void;
}

const interrupts = (letter: Letter): boolean => letter.kind !== "result" && !isFollowUp(letter);

/** Callers that block until agents have settled. */
export class Waits<Config> {
  readonly #ledger: Ledger<Config>;
  readonly #mailroom: Mailroom<Config>;
  readonly #byTarget = new Map<Agent, Set<Wait>>();
  /** Only the waits that care about mail. */
  readonly #attentive = new Set<Wait>();

  constructor(ledger: Ledger<Config>, mailroom: Mailroom<Config>) {
    this.#ledger = ledger;
    this.#mailroom = mailroom;
  }

  /** Undefined when there is nothing to wait for. It resolves on abort too. */
  until(owner: Agent, targets: Agent[], options: WaitOptions): Promise<void> | undefined {
    const { signal, timeoutMs, caller } = options;
    const pending = new Set(targets.filter(({ status }) => !isSettled(status)));
    if (pending.size === 0 || (caller === "listening" && this.#mailroom.peek(owner).some(interrupts))) return undefined;
    return new Promise((resolve) => {
      const finish = (): void => {
        cancelTimeout?.();
        signal?.removeEventListener("abort", finish);
        this.#attentive.delete(wait);
        for (const target of pending) this.#byTarget.get(target)?.delete(wait);
        resolve();
      };
      const wait: Wait = { owner, options, pending, finish };
      const cancelTimeout = timeoutMs === undefined ? undefined : this.#ledger.clock.after(timeoutMs, finish);
      signal?.addEventListener("abort", finish);
      if (caller) this.#attentive.add(wait);
      for (const target of pending) this.#byTarget.set(target, (this.#byTarget.get(target) ?? new Set()).add(wait));
    });
  }

  settled(agent: Agent): void {
    for (const wait of this.#byTarget.get(agent) ?? []) {
      wait.pending.delete(agent);
      if (wait.pending.size === 0) wait.finish();
    }
    this.#byTarget.delete(agent);
  }

  interrupt(owner: Agent): void {
    for (const wait of this.#of(owner, "listening")) wait.finish();
  }

  isDeaf(owner: Agent): boolean {
    return this.#of(owner, "deaf").length > 0;
  }

  #of(owner: Agent, caller: WaitOptions["caller"]): Wait[] {
    return [...this.#attentive].filter((wait) => wait.owner === owner && wait.options.caller === caller);
  }
}
