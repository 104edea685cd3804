import { type Agent, type Letter, isSettled } from "../domain.ts";
import type { Actors } from "./actors.ts";
import { ChurnMap } from "./churn.ts";
import type { EventLog } from "./event-log.ts";
import { type Mailroom, isFollowUp, isQuiet } from "./mailroom.ts";
import type { Questions } from "./questions.ts";
import { recipientOf } from "./tree.ts";

export interface WaitOptions {
  /** The agents keep running when it passes, and when the signal aborts. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /**
   * What a child's question does to the wait. `interrupt` ends the wait, as a message to the caller then does too.
   * `escalate`, for a caller such as a script that cannot answer, asks a person. By default the question just waits.
   */
  onQuestion?: "interrupt" | "escalate";
}

/** What a wait has taken from the mailbox. The letters are owed again unless they are confirmed. */
export interface Claim<Config> {
  agents: Agent<Config>[];
  letters: Letter[];
}

interface Wait {
  owner: Agent;
  options: WaitOptions;
  /** How many of its agents have not finished yet. */
  pending: number;
  finish(): void;
}

const interrupts = (letter: Letter): boolean => letter.kind !== "result" && !isFollowUp(letter) && !isQuiet(letter);

/** Callers that block until agents have settled, and then take their results. */
export class Waits<Config> {
  readonly #log: EventLog<Config>;
  readonly #mailroom: Mailroom<Config>;
  readonly #actors: Actors<Config>;
  readonly #questions: Questions<Config>;
  readonly #byTarget = new ChurnMap<Agent, Wait[]>();
  /** Only the waits that care about mail. */
  readonly #attentive = new Set<Wait>();

  constructor(log: EventLog<Config>, mailroom: Mailroom<Config>, actors: Actors<Config>, questions: Questions<Config>) {
    this.#log = log;
    this.#mailroom = mailroom;
    this.#actors = actors;
    this.#questions = questions;
  }

  async claim(
    owner: Agent<Config>,
    targets: Agent<Config>[] | undefined,
    options: WaitOptions,
  ): Promise<Claim<Config>> {
    const { signal, onQuestion } = options;
    const mailroom = this.#mailroom;
    const agents = [...new Set(targets ?? this.#stillToCome(owner))];
    signal?.throwIfAborted();
    for (const agent of agents) this.#actors.resume(agent);
    const release = mailroom.reserve(owner, agents);
    try {
      const pending = agents.filter(({ status }) => !isSettled(status));
      if (pending.length > 0 && !(onQuestion === "interrupt" && mailroom.peek(owner).some(interrupts))) {
        // A caller that has read a question and waits again is not going to answer it.
        if (onQuestion) this.#questions.escalate(owner, onQuestion === "escalate");
        const waiting = this.#until(owner, pending, options);
        await (this.#actors.get(owner)?.block("children", waiting) ?? waiting);
      }
      signal?.throwIfAborted();
      const questions = onQuestion === "interrupt" ? mailroom.takeQuestions(owner) : [];
      return { agents, letters: [...mailroom.takeResults(owner, agents), ...questions] };
    } finally {
      release();
    }
  }

  /** The agent has settled, or has been paused for good. */
  finished(agent: Agent): void {
    const waits = this.#byTarget.get(agent) ?? [];
    this.#byTarget.delete(agent);
    for (const wait of waits) if (--wait.pending === 0) wait.finish();
  }

  interrupt(owner: Agent): void {
    for (const wait of this.#of(owner, "interrupt")) wait.finish();
  }

  escalatesQuestions(owner: Agent): boolean {
    return this.#of(owner, "escalate").length > 0;
  }

  /** Resolves on abort too. */
  #until(owner: Agent, targets: Agent[], options: WaitOptions): Promise<void> {
    const { signal, timeoutMs, onQuestion } = options;
    return new Promise((resolve) => {
      const finish = (): void => {
        cancelTimeout?.();
        signal?.removeEventListener("abort", finish);
        this.#attentive.delete(wait);
        if (wait.pending > 0) for (const target of targets) this.#unlist(wait, target);
        resolve();
      };
      const wait: Wait = { owner, options, pending: targets.length, finish };
      const cancelTimeout = timeoutMs === undefined ? undefined : this.#log.clock.after(timeoutMs, finish);
      signal?.addEventListener("abort", finish);
      if (onQuestion) this.#attentive.add(wait);
      for (const target of targets) {
        const others = this.#byTarget.get(target);
        if (others) others.push(wait);
        else this.#byTarget.set(target, [wait]);
      }
    });
  }

  #unlist(wait: Wait, target: Agent): void {
    const waits = this.#byTarget.get(target) ?? [];
    if (waits.includes(wait)) waits.splice(waits.indexOf(wait), 1);
  }

  #stillToCome(owner: Agent<Config>): Agent<Config>[] {
    const { tree } = this.#log;
    const senders = this.#mailroom.peek(owner).flatMap(({ kind, from }) => (kind === "result" && tree.get(from)) || []);
    for (const agent of tree.unsettled) if (!agent.held && recipientOf(agent) === owner) senders.push(agent);
    return senders;
  }

  #of(owner: Agent, onQuestion: WaitOptions["onQuestion"]): Wait[] {
    return [...this.#attentive].filter((wait) => wait.owner === owner && wait.options.onQuestion === onQuestion);
  }
}
