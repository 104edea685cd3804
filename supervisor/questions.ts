import type { Agent } from "../domain.ts";
import type { Mailroom } from "./mailroom.ts";
import { recipientOf } from "./tree.ts";

/** Puts a question that the parent left open to a person. Undefined means that nobody answers. */
export type AskPerson<Config> = (
  asker: Agent<Config>,
  text: string,
  signal: AbortSignal,
) => Promise<string | undefined>;

interface Question {
  asker: Agent;
  owner: Agent;
  letter: string;
  answer(text: string): void;
  escalate?(): void;
}

/** Open questions from children. Each ends with the parent's answer, with a person's, or with none. */
export class Questions<Config> {
  readonly #open = new Set<Question>();
  readonly #mailroom: Mailroom<Config>;
  readonly #askPerson?: AskPerson<Config>;

  constructor(mailroom: Mailroom<Config>, askPerson?: AskPerson<Config>) {
    this.#mailroom = mailroom;
    this.#askPerson = askPerson;
  }

  async ask(asker: Agent<Config>, text: string, signal?: AbortSignal): Promise<string | undefined> {
    signal?.throwIfAborted();
    const owner = recipientOf(asker);
    const { promise, resolve, reject } = Promise.withResolvers<string | undefined>();
    const over = new AbortController();
    signal?.addEventListener("abort", () => reject(signal.reason), { signal: over.signal });
    const question: Question = {
      asker,
      owner,
      letter: this.#mailroom.post(owner, { kind: "question", from: asker.id, name: asker.name, text }),
      answer: resolve,
      escalate: () => {
        question.escalate = undefined;
        const asked = this.#askPerson?.(asker, text, over.signal) ?? Promise.resolve(undefined);
        asked.then((answer) => resolve(answer?.trim() ? answer : undefined), reject);
      },
    };
    this.#open.add(question);
    try {
      return await promise;
    } finally {
      this.#open.delete(question);
      over.abort();
      this.#mailroom.confirm(owner, [question.letter]);
    }
  }

  /** Whether the asker had a question open. */
  answer(asker: Agent, text: string): boolean {
    const questions = [...this.#open].filter((question) => question.asker === asker);
    for (const question of questions) {
      this.#open.delete(question);
      question.answer(text);
    }
    return questions.length > 0;
  }

  /** The asker is being stopped, so nobody is to read or answer its questions. Its run's end cancels the calls. */
  drop(asker: Agent): void {
    for (const question of this.#open) {
      if (question.asker !== asker) continue;
      this.#open.delete(question);
      this.#mailroom.confirm(question.owner, [question.letter]);
    }
  }

  /** The owner will not answer the questions that it has read, nor, when `unreadToo`, the others. */
  escalate(owner: Agent, unreadToo: boolean): void {
    if (this.#open.size === 0) return;
    const unread = new Set(unreadToo ? [] : this.#mailroom.peek(owner).map(({ id }) => id));
    for (const question of this.#open) {
      if (question.owner === owner && !unread.has(question.letter)) question.escalate?.();
    }
  }
}
