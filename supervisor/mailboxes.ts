import type { AgentId, Letter } from "../domain.ts";
import { ChurnMap } from "./churn.ts";

const NO_MAIL: ReadonlyMap<string, Letter> = new Map();
const NO_LETTERS: readonly Letter[] = [];

/** The letters that are still owed, by owner. This is stored state; the mailroom decides who gets what when. */
export class Mailboxes {
  /** Results that go to the parent after all, because an agent that ran after them did not end `done`. */
  readonly spilled = new Set<string>();
  readonly #byOwner = new ChurnMap<AgentId, Map<string, Letter>>();
  /** How many of each agent's results are in a mailbox. */
  readonly #owed = new ChurnMap<AgentId, number>();
  readonly #onAllDelivered: (sender: AgentId) => void;

  constructor(onAllDelivered: (sender: AgentId) => void) {
    this.#onAllDelivered = onAllDelivered;
  }

  of(owner: AgentId): ReadonlyMap<string, Letter> {
    return this.#byOwner.get(owner) ?? NO_MAIL;
  }

  holdsResultOf(sender: AgentId): boolean {
    return this.#owed.has(sender);
  }

  post(owner: AgentId, letter: Letter): void {
    const mailbox = this.#byOwner.get(owner);
    if (mailbox) mailbox.set(letter.id, letter);
    else this.#byOwner.set(owner, new Map([[letter.id, letter]]));
    if (letter.kind === "result") this.#countOwed(letter.from, 1);
  }

  /** Most mailboxes are empty, and this allocates nothing for those. */
  lettersOf(owner: AgentId): readonly Letter[] {
    const mailbox = this.#byOwner.get(owner);
    return mailbox ? [...mailbox.values()] : NO_LETTERS;
  }

  /** Removes all of the owner's letters, or those that pass the test. */
  clear(owner: AgentId, test: (letter: Letter) => boolean = () => true): void {
    for (const letter of this.lettersOf(owner)) if (test(letter)) this.remove(owner, [letter.id]);
  }

  remove(owner: AgentId, ids: string[]): void {
    const mailbox = this.#byOwner.get(owner);
    if (!mailbox) return;
    for (const id of ids) {
      const letter = mailbox.get(id);
      mailbox.delete(id);
      if (letter?.kind !== "result") continue;
      this.spilled.delete(id);
      this.#countOwed(letter.from, -1);
    }
    if (mailbox.size === 0) this.#byOwner.delete(owner);
  }

  #countOwed(sender: AgentId, step: 1 | -1): void {
    const owed = (this.#owed.get(sender) ?? 0) + step;
    if (owed > 0) return this.#owed.set(sender, owed);
    this.#owed.delete(sender);
    this.#onAllDelivered(sender);
  }
}
