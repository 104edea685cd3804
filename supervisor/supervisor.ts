import {
  type Agent,
  type AgentEvent,
  type AgentId,
  type AgentSpec,
  type Author,
  type Clock,
  type Exit,
  type Hindrance,
  type Journal,
  type Letter,
  type Limits,
  type Result,
  type Runner,
  type Usage,
  ROOT,
  isLive,
  isSettled,
} from "../domain.ts";
import { descendantsOf, labelOf } from "../format.ts";
import { Actor, type ActorServices } from "./actor.ts";
import * as admission from "./admission.ts";
import { Budgets, isSpent } from "./budget.ts";
import { systemClock } from "./clock.ts";
import { Ledger } from "./ledger.ts";
import { Mailroom } from "./mailroom.ts";
import { type AskPerson, Questions } from "./questions.ts";
import type { Serve } from "./run.ts";
import { Slots } from "./slots.ts";
import { type Tree, lineage, recipientOf } from "./tree.ts";
import { type WaitOptions, Waits } from "./waits.ts";

const SHUT_DOWN = "The supervisor has shut down.";

export interface SupervisorOptions<Config> {
  runner: Runner<Config>;
  limits?: Partial<Limits>;
  /** Its events are replayed first. Agents that were unsettled come back paused. */
  journal?: Journal<Config>;
  clock?: Clock;
  serve?: Serve<Config>;
  /** The last word on an outcome before it is published, however the agent ended. */
  finalize?: ActorServices<Config>["finalize"];
  askPerson?: AskPerson<Config>;
}

/** Who acts. An agent controls only its own descendants; the root, which is the default, controls all. */
export interface Caller {
  as?: AgentId;
}

export interface MessageOptions extends Caller {
  /** Extra dollars. */
  budget?: number;
  author?: Author;
  /** Deliver it when the agent has ended its turn, instead of at the next turn boundary. */
  followUp?: boolean;
}

/** What a wait has taken from the mailbox. The letters are owed again unless the mailroom's `confirm` gets them. */
export interface Claim<Config> {
  agents: Agent<Config>[];
  letters: Letter[];
}

export class Supervisor<Config = unknown> implements AsyncDisposable {
  readonly mailroom: Mailroom<Config>;
  readonly #ledger: Ledger<Config>;
  readonly #services: ActorServices<Config>;
  readonly #questions: Questions<Config>;
  readonly #waits: Waits<Config>;
  /** One for each agent that is neither settled nor paused. */
  readonly #actors = new Map<Agent, Actor<Config>>();
  /** Why it takes no more commands. */
  #closed?: string;

  constructor({
    runner,
    limits = {},
    journal,
    clock = systemClock,
    serve,
    finalize,
    askPerson,
  }: SupervisorOptions<Config>) {
    const ledger = (this.#ledger = new Ledger(admission.DEFAULT_LIMITS, clock, journal));
    const mailroom = (this.mailroom = new Mailroom(ledger, (owner) => {
      this.#actors.get(owner)?.poke();
      ledger.announce({ type: "mail", id: owner.id });
    }));
    this.#questions = new Questions(mailroom, askPerson);
    this.#waits = new Waits(ledger, mailroom);
    this.#services = {
      ledger,
      mailroom,
      runner,
      serve,
      finalize,
      slots: new Slots(),
      budgets: new Budgets(ledger, ({ owner, label }) => {
        this.#endAll(
          [owner, ...descendantsOf(owner)].filter(({ status }) => status !== "paused"),
          { kind: "budget", cause: `Reached ${label}.` },
        );
      }),
      rested: (agent) => this.#questions.escalate(agent, false),
      ending: (agent) => agent.unsettledBelow > 0 && this.#endAll(descendantsOf(agent), { kind: "parent" }),
      retired: (agent) => this.#retired(agent),
    };
    this.setLimits(limits);
  }

  /** The live state. Read it, but change it only through the supervisor. */
  get tree(): Tree<Config> {
    return this.#ledger.tree;
  }

  get limits(): Limits {
    return this.#ledger.limits;
  }

  setLimits(limits: Partial<Limits>): void {
    const given = Object.entries(limits).filter(([, value]) => value !== undefined);
    const all = { ...admission.DEFAULT_LIMITS, ...Object.fromEntries(given) };
    admission.checkLimits(all);
    this.#services.slots.setLimits((this.#ledger.limits = all));
  }

  /** A listener that throws harms nobody. Returns the function that unsubscribes. */
  subscribe(listener: (event: AgentEvent<Config>) => unknown): () => void {
    return this.#ledger.subscribe(listener);
  }

  /** By id or name. Throws an error that lists the choices. */
  find(reference: string, caller: Caller = {}): Agent<Config> {
    return admission.findAgent(reference, this.#caller(caller), this.tree);
  }

  /** Registers the agent at once; it starts when a run slot is free. Aborting the signal stops it. */
  spawn(spec: AgentSpec<Config>, options: Caller & { signal?: AbortSignal } = {}): Agent<Config> {
    const parent = this.#caller(options);
    const { signal } = options;
    signal?.throwIfAborted();
    this.#checkOpen();
    if (parent.parent && this.#actors.get(parent)?.isEnding !== false) throw new Error(`${parent.name} has ended.`);
    const admitted = admission.admitSpec(spec, parent, this.tree, this.limits);
    this.#checkFunds(parent);
    const id = admission.nextId(this.tree);
    this.#ledger.record({ type: "spawned", id, parent: parent.id, spec: admitted });
    const agent = this.#caller({ as: id });
    const actor = this.#actorOf(agent);
    for (const source of this.tree.sourcesOf(agent)) this.#resume(source);
    if (signal) {
      const stop = (): void => actor.end({ kind: "terminated" });
      signal.addEventListener("abort", stop);
      void actor.retired.then(() => signal.removeEventListener("abort", stop));
    }
    return agent;
  }

  /** Waits for the agents, by default all whose results are still to come, and returns the results of those settled. */
  async wait(references?: string[], options: Caller & WaitOptions = {}): Promise<Result[]> {
    const { agents, letters } = await this.claim(references, options);
    this.mailroom.confirm(
      this.#caller(options),
      letters.map(({ id }) => id),
    );
    const latest = agents.flatMap(({ status, result }) => (isSettled(status) && result ? [result] : []));
    const taken = letters.flatMap((letter) => (letter.kind === "result" ? [letter.result] : []));
    const known = new Set(latest);
    return [...taken.filter((earlier) => !known.has(earlier)), ...latest];
  }

  /** The first half of `wait`, for a caller that must store the results before they count as delivered. */
  async claim(references: string[] | undefined, options: Caller & WaitOptions): Promise<Claim<Config>> {
    const owner = this.#caller(options);
    const agents = [
      ...new Set(references?.map((reference) => this.find(reference, options)) ?? this.#stillToCome(owner)),
    ];
    options.signal?.throwIfAborted();
    for (const agent of agents) this.#resume(agent);
    const release = this.mailroom.reserve(agents);
    try {
      const waiting = this.#waits.until(owner, agents, options);
      // Whoever waits again with a question in hand is not going to answer it.
      if (waiting && options.caller) this.#questions.escalate(owner, options.caller === "deaf");
      if (waiting) await this.block(owner, "children", waiting);
      options.signal?.throwIfAborted();
      const senders = new Set(agents.map(({ id }) => id));
      const letters = this.mailroom.takeWhere(owner, (letter) =>
        letter.kind === "result"
          ? senders.has(letter.from) && !this.tree.isPromised(letter.result)
          : letter.kind === "question" && options.caller === "listening",
      );
      return { agents, letters };
    } finally {
      release();
      this.mailroom.review(owner);
    }
  }

  /** Steers an agent, answers its question, or continues it if it is settled or paused. */
  async message(
    reference: string,
    text: string,
    options: MessageOptions = {},
  ): Promise<"answered" | "sent" | "continued"> {
    const agent = this.find(reference, options);
    const { budget, author = "parent", followUp } = options;
    admission.checkText("message", text);
    admission.checkNumber("budget", budget, "amount");
    // What is on its way out settles first, so that the message continues it instead of going down with it.
    for (let leaving; (leaving = this.#leaving(agent));) await leaving.retired;
    this.#checkOpen();
    admission.checkMailbox(this.tree, agent);
    const wasActive = this.#actors.has(agent);
    const { id } = agent;
    if (isSettled(agent.status)) this.#checkContinuation(agent, budget);
    if (budget)
      this.#ledger.record({ type: "funded", id, budget: Math.max(agent.budget ?? 0, agent.total.cost) + budget });
    if (!followUp && this.#questions.answer(agent, text)) return "answered";
    if (isSettled(agent.status)) this.#ledger.record({ type: "reopened", id });
    this.#resume(agent);
    this.#actorOf(agent).recall();
    this.mailroom.post(agent, { kind: "message", from: options.as ?? ROOT, author, text, followUp });
    if (!followUp) this.#waits.interrupt(agent);
    return wasActive ? "sent" : "continued";
  }

  /** Stops the agents with their descendants, and resolves once all have settled. Their results are owed as usual. */
  async stop(references: string[], caller: Caller = {}): Promise<void> {
    const agents = references.map((reference) => this.find(reference, caller));
    this.#checkOpen();
    const all = agents.flatMap((agent) => [agent, ...descendantsOf(agent)]);
    this.#endAll(all, { kind: "terminated" });
    await Promise.all(all.flatMap((agent) => this.#actors.get(agent)?.retired ?? []));
  }

  /** Asks the agent's parent, and blocks for the answer. */
  async ask(asker: Agent<Config>, text: string, signal?: AbortSignal): Promise<string> {
    admission.checkText("question", text);
    const owner = recipientOf(asker);
    const answer = this.#questions.ask(asker, text, signal);
    this.#waits.interrupt(owner);
    const isDeaf = owner.status === "paused" || this.#waits.isDeaf(owner) || this.#actors.get(owner)?.isHandedOff;
    if (isDeaf) this.#questions.escalate(owner, true);
    return this.block(asker, "answer", answer);
  }

  /** The root has ended its turn. Questions that it left open go to a person; after an abort, unread ones too. */
  rootRested(aborted: boolean): void {
    this.#questions.escalate(this.tree.root, aborted);
  }

  /** Shows the agent as waiting, and frees its run slot, until `work` is over. */
  block<Value>(agent: Agent, on: Hindrance, work: Promise<Value>): Promise<Value> {
    return this.#actors.get(agent)?.block(on, work) ?? work;
  }

  /** A held agent is `idle` between turns instead of settling. Released, it settles with its last reply. */
  hold(agent: Agent<Config>, held: boolean): void {
    if (isSettled(agent.status) || agent.held === held) return;
    this.#ledger.record({ type: "held", id: agent.id, held });
    this.#actors.get(agent)?.poke();
    this.mailroom.review(recipientOf(agent));
  }

  /** Breaks off the agent's turn, and holds it. */
  interrupt(agent: Agent<Config>): void {
    this.hold(agent, true);
    this.#actors.get(agent)?.interrupt();
  }

  /** Settles the agent as done with its last reply, without a model request. The note joins what the person said. */
  handOff(agent: Agent<Config>, note?: string): void {
    if (isSettled(agent.status)) throw new Error(`${agent.name} has already ended.`);
    this.#checkOpen();
    if (note) {
      admission.checkText("note", note);
      this.mailroom.confirm(agent, [
        this.mailroom.post(agent, { kind: "message", from: ROOT, author: "person", text: note }),
      ]);
    }
    if (agent.status === "paused") this.#resume(agent);
    this.#actorOf(agent).handOff();
    this.hold(agent, false);
    this.#questions.escalate(agent, true);
  }

  /** Resumes paused agents, by default all, along with the paused agents that they wait on. */
  resume(agents: Iterable<Agent<Config>> = this.tree.unsettled): void {
    for (const agent of agents) this.#resume(agent);
  }

  /** Starts the call count over, unless an agent is live. `carried` spend counts against the tree's caps. */
  renew(calls = 0, carried?: Usage): void {
    if (calls === this.tree.calls && !carried) return;
    if ([...this.tree.unsettled].some(({ status }) => isLive(status))) return;
    this.#ledger.record({ type: "renewed", id: ROOT, calls, carried });
  }

  /** Ends every run for good. A supervisor on the same journal can resume the agents. */
  async pause(reason = SHUT_DOWN): Promise<void> {
    this.#closed = reason;
    for (const actor of this.#actors.values()) actor.end("pause");
    await Promise.all([...this.#actors.values()].map(({ retired }) => retired));
  }

  /** Stops every agent. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#closed) return;
    const stopped = this.stop([...this.#actors.keys()].map(({ id }) => id));
    this.#closed = SHUT_DOWN;
    await stopped;
  }

  #caller({ as = ROOT }: Caller): Agent<Config> {
    const caller = this.tree.get(as);
    if (!caller) throw new Error(`There is no agent "${as}" to act as.`);
    return caller;
  }

  #actorOf(agent: Agent<Config>): Actor<Config> {
    const actor = this.#actors.get(agent) ?? new Actor(agent, this.#services);
    this.#actors.set(agent, actor);
    return actor;
  }

  #resume(agent: Agent<Config>): void {
    if (agent.status !== "paused" || this.#actors.has(agent)) return;
    this.#checkOpen();
    this.#actorOf(agent);
    this.#ledger.record({ type: "status", id: agent.id, status: "queued" });
    for (const other of [...descendantsOf(agent), ...this.tree.sourcesOf(agent)]) this.#resume(other);
  }

  /** Deepest first, so that each is stopped for this reason and not for its parent's sake. */
  #endAll(agents: Agent<Config>[], exit: Exit): void {
    for (const agent of agents.toReversed())
      if (agent.parent && !isSettled(agent.status)) this.#actorOf(agent).end(exit);
  }

  #retired(agent: Agent<Config>): void {
    this.#actors.delete(agent);
    if (isSettled(agent.status)) this.#waits.settled(agent);
    const recipient = recipientOf(agent);
    for (const other of [recipient, ...agent.dependents]) this.#actors.get(other)?.poke();
    this.mailroom.review(recipient);
  }

  #leaving(agent: Agent<Config>): Actor<Config> | undefined {
    return lineage(agent)
      .map((each) => this.#actors.get(each))
      .find((actor) => actor?.isEnding);
  }

  #stillToCome(owner: Agent<Config>): Agent<Config>[] {
    const senders = this.mailroom
      .peek(owner)
      .flatMap(({ kind, from }) => (kind === "result" && this.tree.get(from)) || []);
    return [...senders, ...[...this.tree.unsettled].filter((agent) => !agent.held && recipientOf(agent) === owner)];
  }

  #checkOpen(): void {
    if (this.#closed) throw new Error(this.#closed);
  }

  #checkFunds(payer: Agent<Config>): void {
    const cap = this.#services.budgets.capsOn(payer).find(isSpent);
    if (cap) throw new Error(`Nothing is left of ${cap.label}.`);
  }

  #checkContinuation(agent: Agent<Config>, extraBudget?: number): void {
    admission.checkCalls(this.tree, this.limits);
    this.#checkFunds(agent.parent ?? agent);
    if (agent.budget === undefined || extraBudget) return;
    if (agent.result?.reason === "budget" || agent.total.cost >= agent.budget) {
      throw new Error(`${labelOf(agent)} has used up its budget. Give it extra dollars in "budget" to continue it.`);
    }
  }
}
