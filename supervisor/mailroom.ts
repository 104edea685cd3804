import { nanoid } from "nanoid";
import type { Agent, Letter } from "../domain.ts";
import { ChurnMap, ChurnSet } from "./churn.ts";
import { Deadline } from "./clock.ts";
import type { EventLog } from "./event-log.ts";
import { isLetGo } from "./notices.ts";
import { recipientOf } from "./tree.ts";

/** How long an idle owner's wake-up waits for one more result, and how long in all. */
const LULL_MS = 200;
const LONGEST_LULL_MS = 1000;

type Unaddressed<Kind> = Kind extends unknown ? Omit<Kind, "id"> : never;

/**
 * Hands out mail exactly once. A letter is *taken* for a transcript, and leaves its mailbox only when that
 * transcript is known to hold it; until then it can be put back, and a crash puts it back by itself.
 */
export class Mailroom<Config> {
  readonly #log: EventLog<Config>;
  readonly #onDue: (owner: Agent<Config>) => void;
  readonly #taken = new ChurnSet<string>();
  readonly #muted = new Set<string>();
  /** How many waits have a claim on each agent's result. */
  readonly #awaited = new ChurnMap<Agent, number>();
  readonly #lulls = new Map<Agent, { deadline: Deadline; latest: number }>();

  constructor(log: EventLog<Config>, onDue: (owner: Agent<Config>) => void) {
    this.#log = log;
    this.#onDue = onDue;
  }

  post(owner: Agent<Config>, content: Unaddressed<Letter>, id = nanoid()): string {
    this.#log.record({ type: "posted", id: owner.id, letter: { id, ...content } });
    this.#wake(owner);
    return id;
  }

  /** Takes all that may go to the owner now. Follow-ups wait until it is `resting`, and quiet mail for a turn. */
  take(owner: Agent, resting: boolean): Letter[] {
    if (this.#log.tree.mailOf(owner).size === 0) return [];
    const letters = this.peek(owner).filter((letter) => this.#isFree(letter) && (resting || !isFollowUp(letter)));
    return resting && letters.every(isQuiet) ? [] : this.#take(letters);
  }

  /** For a wait, which a group does not hold up. A dependent's claim came first, though. */
  takeResults(owner: Agent, senders: Agent[]): Letter[] {
    const { tree } = this.#log;
    const mailbox = tree.mailOf(owner);
    const letters: Letter[] = [];
    for (const sender of senders) {
      // The shorter list is searched: a mailbox can be long, and so can the past of an agent that is often continued.
      for (const id of sender.letters.length > mailbox.size ? mailbox.keys() : sender.letters) {
        const letter = mailbox.get(id);
        if (letter?.kind !== "result" || letter.from !== sender.id) continue;
        if (!this.#taken.has(id) && !tree.isPromised(letter.result)) letters.push(letter);
      }
    }
    return this.#take(letters);
  }

  takeQuestions(owner: Agent): Letter[] {
    return this.#take(this.peek(owner).filter(({ kind }) => kind === "question"));
  }

  /** The letters that nobody has taken. */
  peek(owner: Agent): Letter[] {
    return this.#log.tree.lettersOf(owner).filter(({ id }) => !this.#taken.has(id));
  }

  /** Omitting `ids` means all that was taken. Ids of letters that the owner does not have are ignored. */
  confirm(owner: Agent, ids = this.#takenFrom(owner)): void {
    if (ids.length === 0) return;
    const mailbox = this.#log.tree.mailOf(owner);
    const letters = ids.filter((id) => mailbox.has(id));
    for (const id of ids) {
      this.#taken.delete(id);
      this.#muted.delete(id);
    }
    if (letters.length > 0) this.#log.record({ type: "delivered", id: owner.id, letters });
  }

  /** Takes back a letter that nobody has taken, as if it had never been sent. */
  withdraw(owner: Agent, letter: string): void {
    if (!this.#taken.has(letter)) this.#log.record({ type: "withdrawn", id: owner.id, letter });
  }

  putBack(owner: Agent<Config>, ids = this.#takenFrom(owner)): void {
    const returned = ids.filter((id) => this.#taken.delete(id));
    if (returned.length > 0) this.review(owner);
  }

  /** These letters, by default all that are there now, will wake nobody. They still go along with the next turn. */
  mute(owner: Agent, ids?: string[]): void {
    const mailbox = this.#log.tree.mailOf(owner);
    for (const id of ids ?? mailbox.keys()) if (mailbox.has(id)) this.#muted.add(id);
  }

  /** Keeps the senders' results for the owner's wait, until the returned function is called. */
  reserve(owner: Agent<Config>, senders: Agent<Config>[]): () => void {
    // A wait for someone else's child must not keep that parent from its result.
    const own = senders.filter((sender) => recipientOf(sender) === owner);
    const count = (step: number): void => {
      for (const sender of own) {
        const waits = (this.#awaited.get(sender) ?? 0) + step;
        if (waits > 0) this.#awaited.set(sender, waits);
        else this.#awaited.delete(sender);
      }
    };
    count(1);
    return () => {
      count(-1);
      for (const recipient of new Set([owner, ...own.map(recipientOf)])) this.review(recipient);
    };
  }

  isDue(owner: Agent): boolean {
    if (this.#lulls.has(owner)) return false;
    for (const letter of this.#log.tree.mailOf(owner).values()) {
      if (this.#taken.has(letter.id) || this.#muted.has(letter.id) || isQuiet(letter)) continue;
      if (this.#isFree(letter)) return true;
    }
    return false;
  }

  /** Call it when a result may have come free. Results that end close together then share one wake-up. */
  review(owner: Agent<Config>): void {
    if (owner.liveBelow === 0 || this.#log.tree.mailOf(owner).size === 0) return this.#wake(owner);
    const { clock } = this.#log;
    const lull = this.#lulls.get(owner);
    if (lull) return void (lull.deadline.at = Math.min(clock.now() + LULL_MS, lull.latest));
    const deadline = new Deadline(clock, clock.now() + LULL_MS, () => this.#wake(owner));
    this.#lulls.set(owner, { deadline, latest: clock.now() + LONGEST_LULL_MS });
  }

  #wake(owner: Agent<Config>): void {
    this.#lulls.get(owner)?.deadline.cancel();
    this.#lulls.delete(owner);
    if (!this.isDue(owner)) return;
    this.#onDue(owner);
    this.#log.announce({ type: "mail", id: owner.id });
  }

  #take(letters: Letter[]): Letter[] {
    for (const { id } of letters) this.#taken.add(id);
    return letters;
  }

  #isFree(letter: Letter): boolean {
    const { tree } = this.#log;
    const sender = tree.get(letter.from);
    if (isLetGo(letter)) return !sender?.held;
    if (letter.kind !== "result" || !sender) return true;
    return !this.#awaited.has(sender) && !tree.groups.hasLiveMember(sender) && !tree.isPromised(letter.result);
  }

  #takenFrom(owner: Agent): string[] {
    const mailbox = this.#log.tree.mailOf(owner);
    return mailbox.size === 0 ? [] : [...mailbox.keys()].filter((id) => this.#taken.has(id));
  }
}

export const isQuiet = (letter: Letter): boolean => letter.kind === "message" && letter.quiet === true;

export const isFollowUp = (letter: Letter): boolean => letter.kind === "message" && letter.followUp === true;
