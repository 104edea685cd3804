import type { Agent, Letter } from "../domain.ts";
import type { Mailroom } from "./mailroom.ts";
import type { Questions } from "./questions.ts";

/** The root's end of its mailbox. An agent's run does the same by messages; the root has no run. */
export class RootMail<Config> {
  readonly #root: Agent<Config>;
  readonly #mailroom: Mailroom<Config>;
  readonly #questions: Questions<Config>;

  constructor(root: Agent<Config>, mailroom: Mailroom<Config>, questions: Questions<Config>) {
    this.#root = root;
    this.#mailroom = mailroom;
    this.#questions = questions;
  }

  /** Whether there is mail that should wake the root. */
  isDue(): boolean {
    return this.#mailroom.isDue(this.#root);
  }

  /** Each letter is still owed until it is confirmed, and a crash returns it. */
  take(): Letter[] {
    return this.#mailroom.take(this.#root, true);
  }

  /** The root has stored these letters from `take` or a claim, so they are delivered. */
  confirm(letters: string[]): void {
    this.#mailroom.confirm(this.#root, letters);
  }

  /** The root took these letters and could not store them, so they can be taken again. */
  putBack(letters: string[]): void {
    this.#mailroom.putBack(this.#root, letters);
  }

  /** These letters, by default all that the root has now, will not wake it. `take` still gives them. */
  mute(letters?: string[]): void {
    this.#mailroom.mute(this.#root, letters);
  }

  /** The root has ended its turn. Questions that it left open go to a person; after an abort, unread ones too. */
  turnEnded(aborted: boolean): void {
    this.#questions.escalate(this.#root, aborted);
  }
}
