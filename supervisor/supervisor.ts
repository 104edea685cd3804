/// <reference lib="esnext.disposable" preserve="true" />
import {
  type Agent,
  type AgentId,
  type AgentSpec,
  type Exit,
  type Facts,
  type WaitReason,
  type Letter,
  type Message,
  type Result,
  type Usage,
  ROOT,
  currentResult,
  isLive,
  isSettled,
} from "../domain.ts";
import type { AgentEvent } from "./events.ts";
import type { Actor } from "./actor.ts";
import type { Actors } from "./actors.ts";
import * as admission from "./admission.ts";
import { checkText } from "./checks.ts";
import { Driving } from "./driving.ts";
import { SupervisorError } from "./errors.ts";
import type { EventLog } from "./event-log.ts";
import { type LimitLabels, type Limits, checkLimits } from "./limits.ts";
import { type Delivery, type MessageOptions, checkMessage, deliverMessage } from "./messages.ts";
import { RootMail } from "./root-mail.ts";
import { type Snapshot, snapshotOf } from "./snapshot.ts";
import { type Tree, recipientOf, subtreeOf } from "./tree.ts";
import type { Claim, WaitOptions } from "./waits.ts";
import { type Parts, type SupervisorOptions, wire } from "./wiring.ts";

const SHUT_DOWN = "The supervisor has shut down.";

/** An agent, its id or its name. */
type Reference = string | Pick<Agent, "id">;

/** Who acts. An agent controls only its own descendants; the root, which is the default, controls all. */
interface Caller {
  as?: AgentId;
}

const allFinished = <Config>(actors: Actor<Config>[]): Promise<unknown> =>
  Promise.all(actors.map(({ finished }) => finished));

/** Checks each command, and hands it to the part whose job it is. */
export class Supervisor<Config = unknown> implements AsyncDisposable {
  readonly rootMail: RootMail<Config>;
  readonly driving: Driving<Config>;
  readonly #parts: Parts<Config>;
  readonly #log: EventLog<Config>;
  readonly #actors: Actors<Config>;

  constructor(options: SupervisorOptions<Config>) {
    const parts = (this.#parts = wire(options));
    this.#log = parts.log;
    this.#actors = parts.actors;
    this.rootMail = new RootMail(this.tree.root, parts.mailroom, parts.questions);
    this.driving = new Driving(parts);
    this.setLimits(options.limits ?? {});
  }

  /** The live state. Read it, but change it only through the supervisor. */
  get tree(): Tree<Config> {
    return this.#log.tree;
  }

  get limits(): Limits {
    return this.#log.limits;
  }

  /** Limits that are left out go back to their defaults. Messages call a limit by its label. */
  setLimits(limits: Partial<Limits>, labels: LimitLabels = {}): void {
    this.#log.limits = checkLimits(limits, labels);
    this.#log.limitLabels = labels;
    this.#parts.slots.setLimits(this.limits);
  }

  /** A listener that throws harms nobody. Returns the function that unsubscribes. */
  subscribe(listener: (event: AgentEvent<Config>) => unknown): () => void {
    return this.#log.subscribe(listener);
  }

  /** Finds an agent by id or name, or throws an error that lists the choices. */
  find(reference: Reference, caller: Caller = {}): Agent<Config> {
    return admission.findAgent(
      typeof reference === "string" ? reference : reference.id,
      this.#caller(caller),
      this.tree,
    );
  }

  /** A copy of one agent's subtree, by default of the whole tree. */
  snapshot(reference?: Reference): Snapshot {
    return snapshotOf(reference === undefined ? this.tree.root : this.find(reference));
  }

  /** Registers the agent at once; it starts when a run slot is free. Aborting the signal stops it. */
  spawn(spec: AgentSpec<Config>, options: Caller & { signal?: AbortSignal } = {}): Agent<Config> {
    const parent = this.#caller(options);
    const { signal } = options;
    signal?.throwIfAborted();
    this.#actors.checkOpen();
    const hasEnded = parent !== this.tree.root && (this.#actors.get(parent)?.isEnding ?? true);
    if (hasEnded) throw new SupervisorError("ended", `${parent.name} has ended.`);
    const known = spec.key === undefined ? undefined : this.tree.keys.childOf(parent, spec.key);
    const agent = known ?? this.#register(spec, parent);
    this.resume(known ? [known] : this.tree.sourcesOf(agent));
    const actor = this.#actors.get(agent);
    if (signal && actor) {
      const stop = (): void => actor.end({ kind: "terminated" });
      signal.addEventListener("abort", stop);
      void actor.finished.then(() => signal.removeEventListener("abort", stop));
    }
    return agent;
  }

  /** Waits for the agents, by default all whose results are still to come, and returns the results of those settled. */
  async wait(references?: readonly Reference[], options: Caller & WaitOptions = {}): Promise<Result[]> {
    const { agents, letters } = await this.claim(references, options);
    this.confirmClaim(letters, options);
    const results = agents.map(currentResult).filter((result) => result !== undefined);
    for (const letter of letters) {
      if (letter.kind !== "result") continue;
      const sender = this.tree.get(letter.from);
      const isEarlier = !sender || currentResult(sender)?.letter !== letter.id;
      if (isEarlier) results.push(letter.result);
    }
    return results;
  }

  /** Waits, as the agent's parent, for the agent's current result. Any earlier result that is unread stays owed. */
  async resultOf(agent: Agent<Config>, signal?: AbortSignal): Promise<Result> {
    // The agent may be continued between its settling and the end of the wait.
    for (;;) {
      const owner = recipientOf(agent);
      const taken = (await this.#parts.waits.claim(owner, [agent], { signal })).letters.map(({ id }) => id);
      const result = currentResult(agent);
      if (result && taken.includes(result.letter)) this.#parts.mailroom.confirm(owner, [result.letter]);
      this.#parts.mailroom.putBack(owner, taken);
      if (result) return result;
    }
  }

  /** The first half of `wait`, for a caller that must store the results before they count as delivered. */
  async claim(references: readonly Reference[] | undefined, options: Caller & WaitOptions): Promise<Claim<Config>> {
    const agents = references?.map((reference) => this.find(reference, options));
    return this.#parts.waits.claim(this.#caller(options), agents, options);
  }

  /** The second half of `wait`: the caller has stored the letters, so they are delivered. */
  confirmClaim(letters: Letter[], caller: Caller = {}): void {
    const ids = letters.map(({ id }) => id);
    this.#parts.mailroom.confirm(this.#caller(caller), ids);
  }

  /** Steers an agent, answers its question, or continues it if it is settled or paused. */
  async message(reference: Reference, text: string, options: Caller & MessageOptions = {}): Promise<Delivery> {
    const agent = this.find(reference, options);
    checkMessage(text, options);
    // An agent that is ending settles first, so that the message continues the agent and is not lost with it.
    for (let leaving; (leaving = this.#actors.leaving(agent) ?? this.#actors.leavingStep(agent));)
      await leaving.finished;
    // It may have been delivered and forgotten in the meantime.
    return deliverMessage(this.#parts, this.find(agent, options), { ...options, from: options.as ?? ROOT, text });
  }

  /** Runs a settled agent again with no message, for a run that makes no model request. It counts as no call. */
  reopen(agent: Agent<Config>, stage?: string): void {
    this.#actors.checkOpen();
    if (!isSettled(agent.status)) throw new SupervisorError("invalid", `${agent.name} has not ended.`);
    this.#log.record({ type: "reopened", id: agent.id, isFree: true });
    if (stage) this.#log.announce({ type: "progress", id: agent.id, progress: { stage } });
    this.#actors.of(agent);
  }

  /** Stores facts with an agent, whether or not it has a run. */
  note(agent: Agent<Config>, facts: Facts): void {
    this.#log.record({ type: "noted", id: agent.id, facts });
  }

  /** Stops the agents with their descendants, and resolves once all have settled. Their results are owed as usual. */
  async stop(
    references: readonly Reference[],
    options: Caller & Pick<Exit, "cause" | "stoppedBy"> = {},
  ): Promise<void> {
    const agents = references.map((reference) => this.find(reference, options));
    this.#actors.checkOpen();
    const { cause, stoppedBy } = options;
    await allFinished(this.#actors.end(agents.flatMap(subtreeOf), { kind: "terminated", cause, stoppedBy }));
  }

  /** Asks the agent's parent, and blocks for the answer. Undefined means that nobody answers. */
  async ask(asker: Agent<Config>, text: string, signal?: AbortSignal): Promise<string | undefined> {
    checkText("question", text);
    const owner = recipientOf(asker);
    const answer = this.#parts.questions.ask(asker, text, signal);
    this.#parts.waits.interrupt(owner);
    const escalatesQuestions =
      owner.status === "paused" || this.#parts.waits.escalatesQuestions(owner) || this.#actors.get(owner)?.isHandedBack;
    if (escalatesQuestions) this.#parts.questions.escalate(owner, true);
    return this.block(asker, "answer", answer);
  }

  /** Tells an agent something in the supervisor's name. Unlike `message`, this continues and resumes nothing. */
  notify(agent: Agent<Config>, text: string, more: Partial<Message> = {}): void {
    this.#parts.mailroom.post(agent, { kind: "message", from: agent.id, author: "supervisor", text, ...more });
  }

  /** The letters in an agent's mailbox that have not been taken. */
  unreadMail(agent: Agent): Letter[] {
    return this.#parts.mailroom.peek(agent);
  }

  /** Takes back an unread message, as if it had never been sent. */
  withdrawMessage(agent: Agent, letter: string): void {
    this.#parts.mailroom.withdraw(agent, letter);
  }

  /** Gives a continued agent a child's result that it had ended without reading. */
  returnResult(agent: Agent<Config>, result: Result): void {
    if (this.tree.mailOf(agent).has(result.letter)) return;
    // The letter keeps its id, so that a wait for the child finds it.
    this.#parts.mailroom.post(agent, { kind: "result", from: result.id, result }, result.letter);
  }

  /** Shows the agent as waiting, and frees its run slot, until `work` is over. */
  block<Value>(agent: Agent, on: WaitReason, work: Promise<Value>): Promise<Value> {
    return this.#actors.get(agent)?.block(on, work) ?? work;
  }

  /** An approval comes back without a run slot. This waits for one, before what was approved begins. */
  async acquireSlot(agent: Agent): Promise<void> {
    await this.#actors.get(agent)?.acquireSlot();
  }

  /** Resumes paused agents, by default all, along with the paused agents that they wait on. */
  resume(agents: Iterable<Agent<Config>> = this.tree.unsettled): void {
    for (const agent of agents) this.#actors.resume(agent);
  }

  /** Settles the paused agents that were being stopped when the journal ended. Their results wake nobody. */
  finishStops(): void {
    for (const { finished } of this.#actors.finishStops([...this.tree.unsettled])) {
      void finished.then(() => this.rootMail.mute());
    }
  }

  /** Throws if the calls or the budget of the whole tree are used up. */
  checkRoom(): void {
    admission.checkCalls(this.#log);
    this.#parts.budgets.checkFunds(this.tree.root);
  }

  /** A reply outside the tree, such as the root's own, was billed this many output tokens that it did not show. */
  noteHiddenReasoning(model: string, tokens: number): void {
    this.#parts.budgets.reasoning.hint(model, tokens);
  }

  /** Starts the call count over, unless an agent is live. `carried` spend counts against the tree's caps. */
  renew(calls = 0, carried?: Usage): void {
    if (calls === this.tree.calls && !carried) return;
    if ([...this.tree.unsettled].some(({ status }) => isLive(status))) return;
    this.#log.record({ type: "renewed", id: ROOT, calls, carried });
  }

  /** Ends every run for good. A supervisor on the same journal can resume the agents. */
  async pause(reason = SHUT_DOWN): Promise<void> {
    this.#actors.closed = reason;
    for (const actor of this.#actors.values()) actor.end("pause");
    await allFinished([...this.#actors.values()]);
    this.#log.flush();
  }

  /** Stops every agent that is not paused. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#actors.closed ??= SHUT_DOWN;
    const awake = [...this.tree.unsettled].filter((agent) => this.#actors.has(agent));
    await allFinished(this.#actors.end(awake, { kind: "terminated" }));
    this.#log.flush();
  }

  #register(spec: AgentSpec<Config>, parent: Agent<Config>): Agent<Config> {
    const admitted = admission.admitSpec(spec, parent, this.#log);
    this.#parts.budgets.checkFunds(parent);
    const id = admission.nextId(this.tree);
    this.#log.record({ type: "spawned", id, parent: parent.id, spec: admitted });
    const agent = this.#caller({ as: id });
    this.#actors.of(agent);
    return agent;
  }

  #caller({ as = ROOT }: Caller): Agent<Config> {
    const caller = this.tree.get(as);
    if (!caller) throw new SupervisorError("unknownAgent", `There is no agent "${as}" to act as.`);
    return caller;
  }
}
