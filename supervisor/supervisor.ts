/// <reference lib="esnext.disposable" preserve="true" />
import {
  type Agent,
  type AgentId,
  type AgentSpec,
  type Author,
  type Clock,
  type Exit,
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
import type { Runner } from "./runner.ts";
import { descendantsOf, oneLine } from "../format.ts";
import type { Actor, ActorServices } from "./actor.ts";
import { Actors } from "./actors.ts";
import * as admission from "./admission.ts";
import { Budgets } from "./budget.ts";
import { checkNumber, checkText } from "./checks.ts";
import { systemClock } from "./clock.ts";
import { SupervisorError } from "./errors.ts";
import { EventLog, type EventLogOptions } from "./event-log.ts";
import { type LimitLabels, type Limits, checkLimits } from "./limits.ts";
import { Mailroom } from "./mailroom.ts";
import { isLetGo, messageWith } from "./notices.ts";
import { type AskPerson, Questions } from "./questions.ts";
import { RateLimits } from "./rate-limits.ts";
import { Retention } from "./retention.ts";
import type { Serve } from "./run.ts";
import { Slots } from "./slots.ts";
import { type Snapshot, snapshotOf } from "./snapshot.ts";
import { type Tree, recipientOf } from "./tree.ts";
import { type Claim, type WaitOptions, Waits } from "./waits.ts";

const SHUT_DOWN = "The supervisor has shut down.";

export interface SupervisorOptions<Config> extends EventLogOptions<Config> {
  runner: Runner<Config>;
  limits?: Partial<Limits>;
  clock?: Clock;
  serve?: Serve<Config>;
  /** May change an outcome before it is published, however the agent ended. */
  finalize?: ActorServices<Config>["finalize"];
  askPerson?: AskPerson<Config>;
}

/** An agent, its id or its name. */
type Reference = string | Pick<Agent, "id">;

/** Who acts. An agent controls only its own descendants; the root, which is the default, controls all. */
interface Caller {
  as?: AgentId;
}

interface MessageOptions extends Caller {
  /** Extra dollars. */
  budget?: number;
  author?: Author;
  /** Deliver it when the agent has ended its turn, instead of at the next turn boundary. */
  followUp?: boolean;
}

const subtreeOf = <Config>(agent: Agent<Config>): Agent<Config>[] => [agent, ...descendantsOf(agent)];

const allFinished = <Config>(actors: Actor<Config>[]): Promise<unknown> =>
  Promise.all(actors.map(({ finished }) => finished));

/** Checks each command, and hands it to the part whose job it is. */
export class Supervisor<Config = unknown> implements AsyncDisposable {
  readonly #mailroom: Mailroom<Config>;
  readonly #log: EventLog<Config>;
  readonly #slots = new Slots();
  readonly #budgets: Budgets<Config>;
  readonly #actors: Actors<Config>;
  readonly #questions: Questions<Config>;
  readonly #waits: Waits<Config>;

  constructor(options: SupervisorOptions<Config>) {
    const { runner, limits = {}, keepSettled, clock = systemClock, serve, finalize, askPerson } = options;
    checkNumber("keepSettled", keepSettled, "count");
    const log = (this.#log = new EventLog(clock, options));
    const actors = (this.#actors = new Actors(() => services));
    const mailroom = (this.#mailroom = new Mailroom(log, (owner) => actors.get(owner)?.poke()));
    const questions = (this.#questions = new Questions(mailroom, askPerson));
    this.#waits = new Waits(log, mailroom, actors, questions);
    const budgets = (this.#budgets = new Budgets(log, ({ owner, label }) => {
      const awake = subtreeOf(owner).filter((agent) => actors.has(agent));
      actors.end(awake, { kind: "budget", cause: `Reached ${label}.` });
    }));
    const services: ActorServices<Config> = {
      log,
      mailroom,
      budgets,
      rateLimits: new RateLimits(log),
      runner,
      serve,
      finalize,
      slots: this.#slots,
      turnEnded: (agent) => questions.escalate(agent, false),
      restarting: (agent, delayMs) => actors.restart(agent, delayMs),
      ending: (agent) => {
        questions.drop(agent);
        if (agent.unsettledBelow > 0) actors.end(descendantsOf(agent), { kind: "parent" });
      },
      finished: (agent) => this.#finish(agent),
    };
    this.setLimits(limits);
    if (keepSettled !== undefined) new Retention(log, keepSettled).start();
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
    this.#slots.setLimits(this.limits);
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
    const known = spec.key === undefined ? undefined : this.tree.childByKey(parent, spec.key);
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
    const ids = letters.map(({ id }) => id);
    this.confirmMail(ids, options);
    const latest = agents.map(currentResult).filter((result) => result !== undefined);
    const taken = letters.filter((letter) => letter.kind === "result").map(({ result }) => result);
    const isEarlier = ({ id, letter }: Result): boolean => currentResult(this.#caller({ as: id }))?.letter !== letter;
    return latest.concat(taken.filter(isEarlier));
  }

  /** Waits, as the agent's parent, for the agent's current result. Any earlier result that is unread stays owed. */
  async resultOf(agent: Agent<Config>, signal?: AbortSignal): Promise<Result> {
    // The agent may be continued between its settling and the end of the wait.
    for (;;) {
      const owner = recipientOf(agent);
      const taken = (await this.#waits.claim(owner, [agent], { signal })).letters.map(({ id }) => id);
      const result = currentResult(agent);
      if (result && taken.includes(result.letter)) this.#mailroom.confirm(owner, [result.letter]);
      this.#mailroom.putBack(owner, taken);
      if (result) return result;
    }
  }

  /** The first half of `wait`, for a caller that must store the results before they count as delivered. */
  async claim(references: readonly Reference[] | undefined, options: Caller & WaitOptions): Promise<Claim<Config>> {
    const agents = references?.map((reference) => this.find(reference, options));
    return this.#waits.claim(this.#caller(options), agents, options);
  }

  /** Steers an agent, answers its question, or continues it if it is settled or paused. */
  async message(
    reference: Reference,
    text: string,
    options: MessageOptions = {},
  ): Promise<"answered" | "sent" | "continued"> {
    const agent = this.find(reference, options);
    const { id } = agent;
    const { budget, author = "parent", followUp } = options;
    checkText("message", text);
    checkNumber("budget", budget, "amount");
    if (budget === Infinity) throw new SupervisorError("invalid", "Extra budget must be a finite number.");
    // An agent that is ending settles first, so that the message continues the agent and is not lost with it.
    for (let leaving; (leaving = this.#actors.leaving(agent) ?? this.#actors.leavingStep(agent));)
      await leaving.finished;
    this.#actors.checkOpen();
    // It may have been delivered and forgotten in the meantime.
    this.find(id, options);
    admission.checkMailbox(this.tree, agent);
    const wasAwake = this.#actors.has(agent);
    const wasSettled = isSettled(agent.status);
    if (wasSettled) {
      admission.checkCalls(this.#log);
      this.#budgets.checkContinuation(agent, budget);
    }
    if (budget)
      this.#log.record({ type: "funded", id, budget: Math.max(agent.budget ?? 0, agent.total.cost) + budget });
    const isAnswer = !followUp && this.#questions.answer(agent, text);
    // The letter comes first: after a crash in between, an agent must not be open with nothing to do.
    if (!isAnswer) this.#mailroom.post(agent, { kind: "message", from: options.as ?? ROOT, author, text, followUp });
    if (budget) this.#tellOfFunds(agent, followUp);
    if (isAnswer) return "answered";
    if (wasSettled) this.#log.record({ type: "reopened", id });
    this.resume([agent, ...(wasSettled ? this.#actors.awaitedBy(agent) : [])]);
    this.#actors.of(agent).cancelHandBack();
    if (wasSettled) this.#actors.restartStepsAfter(agent);
    if (!followUp) this.#waits.interrupt(agent);
    return wasAwake ? "sent" : "continued";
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
    const answer = this.#questions.ask(asker, text, signal);
    this.#waits.interrupt(owner);
    const escalatesQuestions =
      owner.status === "paused" || this.#waits.escalatesQuestions(owner) || this.#actors.get(owner)?.isHandedBack;
    if (escalatesQuestions) this.#questions.escalate(owner, true);
    return this.block(asker, "answer", answer);
  }

  /** Tells an agent something in the supervisor's name. Unlike `message`, this continues and resumes nothing. */
  notify(agent: Agent<Config>, text: string, more: Partial<Message> = {}): void {
    this.#mailroom.post(agent, { kind: "message", from: agent.id, author: "supervisor", text, ...more });
  }

  /** The letters in an agent's mailbox that have not been taken. */
  unreadMail(agent: Agent): Letter[] {
    return this.#mailroom.peek(agent);
  }

  /** Takes back an unread message, as if it had never been sent. */
  withdrawMessage(agent: Agent, letter: string): void {
    this.#mailroom.withdraw(agent, letter);
  }

  /** Whether the root has mail that should wake it. */
  hasMail(): boolean {
    return this.#mailroom.isDue(this.tree.root);
  }

  /** Takes the root's mail. Each letter is still owed until it is confirmed, and a crash returns it. */
  takeMail(): Letter[] {
    return this.#mailroom.take(this.tree.root, true);
  }

  /** The caller has stored these letters from `takeMail` or `claim`, so they are delivered. */
  confirmMail(letters: string[], caller: Caller = {}): void {
    this.#mailroom.confirm(this.#caller(caller), letters);
  }

  /** The root took these letters and could not store them, so they can be taken again. */
  returnMail(letters: string[]): void {
    this.#mailroom.putBack(this.tree.root, letters);
  }

  /** The mail that the root has now will not wake it. `takeMail` still gives that mail. */
  muteMail(): void {
    this.#mailroom.mute(this.tree.root);
  }

  /** The root has ended its turn. Questions that it left open go to a person; after an abort, unread ones too. */
  rootTurnEnded(aborted: boolean): void {
    this.#questions.escalate(this.tree.root, aborted);
  }

  /** Shows the agent as waiting, and frees its run slot, until `work` is over. */
  block<Value>(agent: Agent, on: WaitReason, work: Promise<Value>): Promise<Value> {
    return this.#actors.get(agent)?.block(on, work) ?? work;
  }

  /** An approval comes back without a run slot. This waits for one, before what was approved begins. */
  async acquireSlot(agent: Agent): Promise<void> {
    await this.#actors.get(agent)?.acquireSlot();
  }

  /** A held agent is `idle` between turns instead of settling. Released, it settles with its last reply. */
  hold(agent: Agent<Config>, held: boolean): void {
    if (isSettled(agent.status) || agent.held === held) return;
    this.#log.record({ type: "held", id: agent.id, held });
    this.#actors.get(agent)?.poke();
    this.#mailroom.review(recipientOf(agent));
  }

  /** Breaks off the agent's turn, and holds it. */
  interrupt(agent: Agent<Config>): void {
    this.hold(agent, true);
    this.#actors.get(agent)?.interrupt();
    if (isLive(agent.status) && !agent.spec.held) this.remindOfTask(agent);
  }

  /** The agent's last words are no report: once nobody holds it, it is told to go on. */
  remindOfTask(agent: Agent<Config>): void {
    if (isSettled(agent.status) || this.#mailroom.peek(agent).some(isLetGo)) return;
    this.#mailroom.post(agent, { ...messageWith({ kind: "letGo" }, agent), followUp: true });
  }

  /** The agent's next model request is on this model. A command that it is running finishes first. */
  switchModel(agent: Agent<Config>, model: string): void {
    checkText("model", model);
    if (model === agent.model) return;
    this.#log.record({ type: "switched", id: agent.id, model });
    this.#actors.get(agent)?.modelSwitched();
  }

  /** Passes the host's own data to the agent's runner. Returns false if the agent has no run to take it. */
  sendDetail(agent: Agent, detail: unknown): boolean {
    return this.#actors.get(agent)?.sendDetail(detail) ?? false;
  }

  /** Settles the agent as done with its last reply, without a model request. The note joins what the person said. */
  handBack(agent: Agent<Config>, note?: string): void {
    if (isSettled(agent.status)) throw new SupervisorError("ended", `${agent.name} has already ended.`);
    if (note) checkText("note", note);
    this.#actors.checkOpen();
    this.#actors.resume(agent);
    this.#actors.of(agent).handBack();
    if (note) {
      // Delivered at once, so that it is in the result without starting a turn.
      const letter = this.#mailroom.post(agent, { kind: "message", from: ROOT, author: "person", text: note });
      this.#mailroom.confirm(agent, [letter]);
    }
    this.hold(agent, false);
    this.#questions.escalate(agent, true);
  }

  /** Resumes paused agents, by default all, along with the paused agents that they wait on. */
  resume(agents: Iterable<Agent<Config>> = this.tree.unsettled): void {
    for (const agent of agents) this.#actors.resume(agent);
  }

  /** Settles the paused agents that were being stopped when the journal ended. Their results wake nobody. */
  finishStops(): void {
    for (const { finished } of this.#actors.finishStops([...this.tree.unsettled])) {
      void finished.then(() => this.muteMail());
    }
  }

  /** Throws if the calls or the budget of the whole tree are used up. */
  checkRoom(): void {
    admission.checkCalls(this.#log);
    this.#budgets.checkFunds(this.tree.root);
  }

  /** A reply outside the tree, such as the root's own, was billed this many output tokens that it did not show. */
  noteHiddenReasoning(model: string, tokens: number): void {
    this.#budgets.reasoning.hint(model, tokens);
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
    this.#budgets.checkFunds(parent);
    const id = admission.nextId(this.tree);
    this.#log.record({ type: "spawned", id, parent: parent.id, spec: admitted });
    const agent = this.#caller({ as: id });
    this.#actors.of(agent);
    return agent;
  }

  #tellOfFunds(agent: Agent<Config>, followUp?: boolean): void {
    const { id, warning } = agent;
    if (warning?.limit === "budget") this.#log.record({ type: "raised", id });
    this.#mailroom.post(agent, { ...messageWith({ kind: "limitRaised", limit: "budget" }, agent), followUp });
  }

  /** The agent has settled or paused. Drops its actor, and wakes whatever waited for the agent. */
  #finish(agent: Agent<Config>): void {
    const recipient = recipientOf(agent);
    this.#actors.delete(agent);
    this.#actors.stopGroupOf(agent);
    this.#waits.finished(agent);
    if (agent.status === "done") this.#budgets.settled(agent);
    this.#actors.get(recipient)?.poke();
    for (const step of agent.dependents) this.#actors.get(step)?.poke();
    if (agent.status === "done") this.#tellOfPausedSteps(agent, recipient);
    this.#mailroom.review(recipient);
  }

  /** A result that is kept for paused agents wakes nobody, so the parent would wait for ever without this notice. */
  #tellOfPausedSteps(source: Agent<Config>, parent: Agent<Config>): void {
    const steps = source.dependents.filter((step) => step.status === "paused" && !this.#actors.has(step));
    if (steps.length === 0) return;
    const paused = steps.map(({ id, name, spec }) => ({ id, name, spec: { prompt: oneLine(spec.prompt) } }));
    const { id, name } = source;
    this.#mailroom.post(parent, messageWith({ kind: "inputKept", source: { id, name }, paused }, source));
  }

  #caller({ as = ROOT }: Caller): Agent<Config> {
    const caller = this.tree.get(as);
    if (!caller) throw new SupervisorError("unknownAgent", `There is no agent "${as}" to act as.`);
    return caller;
  }
}
