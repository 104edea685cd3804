import { type AgentId, type Letter, type Message, type Result, type Usage, ROOT, isSettled } from "../domain.ts";
import { capRaised } from "../prompts/commands.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import type { Claim } from "../supervisor/waits.ts";
import type { MailAllowance } from "./allowance.ts";
import type { Billing } from "./root/billing.ts";
import { type AgentConfig, type TreeAgent, configOf } from "./config.ts";
import type { PiConnection } from "./connection.ts";
import type { Landed } from "./landing/by-person.ts";
import type { Landings } from "./landing/landings.ts";
import { OwnResults } from "./own-results.ts";
import { unreadResults } from "./raised-caps.ts";
import { LIMIT_ENTRY, type LimitChange } from "./session-limits.ts";
import type { RootMailbox } from "./root/mailbox.ts";
import type { UserSetup } from "./setup.ts";
import type { SpawnRequest } from "./spawn/arguments.ts";
import type { SpawnOptions, Spawned, Spawner } from "./spawn/spawner.ts";

type Core = Supervisor<AgentConfig>;

interface Parts {
  supervisor: Core;
  connection: PiConnection;
  spawner: Pick<Spawner, "spawn" | "settledFor">;
  landings: Pick<Landings, "land">;
  allowance: Pick<MailAllowance, "fit">;
  mailbox: Pick<RootMailbox, "confirm">;
  billing: Pick<Billing, "flush">;
  journal: { readOnly?: string; claim(): void };
  setup: Pick<UserSetup, "settings" | "limits">;
}

interface WaitOptions {
  caller: TreeAgent;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** A script waits, so its results are not cut to fit a model's context. */
  inScript: boolean;
  /** What becomes of a question during the wait. By default it stays in the mailbox. */
  onQuestion?: "interrupt" | "escalate";
}

/** The one door to the supervisor, for tools, views, teams and other extensions. */
export class Commands {
  readonly #parts: Parts;
  readonly #ownResults: OwnResults;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#ownResults = new OwnResults(parts.supervisor);
  }

  /**
   * Returns the supervisor, or throws if work may not start. Every command that starts work gets the supervisor from
   * here.
   */
  #writable(author?: string): Core {
    const { supervisor, journal } = this.#parts;
    journal.claim();
    this.#checkUsable();
    // A person's request resets the count of calls, as a prompt does.
    if (author === "person") supervisor.renew();
    return supervisor;
  }

  #checkUsable(): void {
    const { journal, setup } = this.#parts;
    const refusal = journal.readOnly ?? setup.settings.problem;
    if (refusal) throw new Error(refusal);
  }

  async spawn(
    parent: TreeAgent,
    request: SpawnRequest,
    options: SpawnOptions & { author?: "person" } = {},
  ): Promise<Spawned> {
    this.#writable(options.author);
    return this.#parts.spawner.spawn(parent, request, options);
  }

  /** Resolves once the caller's spawns so far have registered or failed, so that a command can name them. */
  spawnsSettled(caller: TreeAgent): Promise<unknown> {
    return this.#parts.spawner.settledFor(caller);
  }

  /** Sends an agent a message. Unless the agent is ending, it has the message, and is reopened, before this returns. */
  message(agent: TreeAgent, text: string, options: Parameters<Core["message"]>[2] = {}): ReturnType<Core["message"]> {
    if (options.author !== "person") this.#ownResults.delete(agent.id);
    return this.#writable(options.author).message(agent.id, text, options);
  }

  /** Stopping needs no check: a mistake in the settings must not keep anyone from stopping an agent. */
  stop(references: string[], options?: Parameters<Core["stop"]>[1]): Promise<void> {
    return this.#parts.supervisor.stop(references, options);
  }

  /** Stops agents without waking the main conversation. Their results are delivered with the next prompt. */
  async dismiss(ids: AgentId[]): Promise<void> {
    const { supervisor, journal } = this.#parts;
    if (journal.readOnly) return;
    await supervisor.stop(ids);
    supervisor.rootMail.mute();
  }

  /** Takes the agents' results, as the caller will be shown them. They count as delivered once its transcript has them. */
  async wait(references: string[] | undefined, options: WaitOptions): Promise<Claim<AgentConfig>> {
    const { supervisor, connection, allowance } = this.#parts;
    const { caller, signal, timeoutMs, inScript, onQuestion } = options;
    const as = caller.id;
    const agents = references?.map((reference) => supervisor.find(reference, { as }));
    if (!caller.parent) for (const { id } of agents ?? supervisor.tree.unsettled) this.#ownResults.delete(id);
    // Without a UI no person could ever hand a held agent back.
    if (!connection.current?.ctx.hasUI) for (const agent of agents ?? []) this.hold(agent, false);
    const claim = await this.#waiting(agents).claim(references, { as, signal, timeoutMs, onQuestion });
    return { ...claim, letters: allowance.fit(caller, claim.letters, inScript ? "script" : "call") };
  }

  /** Waits for one result, and takes it out of the main conversation's mailbox. A wait that ends early leaves it there. */
  async takeResult(agent: TreeAgent, signal: AbortSignal): Promise<Result | undefined> {
    return this.#waiting([agent])
      .resultOf(agent, signal)
      .catch(() => undefined);
  }

  /**
   * The supervisor for a wait. A wait resumes paused agents, so it needs the check unless all of its agents are
   * settled.
   */
  #waiting(agents: TreeAgent[] | undefined): Core {
    const { supervisor } = this.#parts;
    const isOver = agents?.every(({ status }) => isSettled(status)) ?? supervisor.tree.unsettled.size === 0;
    return isOver ? supervisor : this.#writable();
  }

  resume(agents: TreeAgent[]): void {
    this.#writable().resume(agents);
  }

  /** Continues agents whose cap has been raised. Parents come first, so that each is open for its children's results. */
  async continueFreed(agents: TreeAgent[]): Promise<void> {
    const supervisor = this.#writable("person");
    const sent = agents.map((agent) => {
      const text = capRaised(agent.children.filter((child) => agents.includes(child)));
      return supervisor.message(agent.id, text, { author: "supervisor", more: { cue: { kind: "capRaised" } } });
    });
    for (const agent of agents.filter(({ status }) => !isSettled(status))) {
      for (const result of unreadResults(agent, agents)) supervisor.returnResult(agent, result);
      if (agent.spec.held) this.hold(agent, true);
    }
    await Promise.all(sent);
  }

  /** Changes a limit for as long as pi's session lasts. */
  changeLimit(change: LimitChange): void {
    const { supervisor, connection, setup } = this.#parts;
    this.#checkUsable();
    connection.now.pi.appendEntry(LIMIT_ENTRY, change);
    const { limits, labels } = setup.limits;
    supervisor.setLimits(limits, labels);
  }

  /** Whether the agent's result is the user's own, and so starts no turn of the main conversation. */
  isOwn(id: AgentId): boolean {
    return this.#ownResults.has(id);
  }

  makeOwn(agent: TreeAgent): void {
    this.#ownResults.add(agent.id);
  }

  /** Undefined means that nobody answers. */
  ask(asker: TreeAgent, question: string, signal?: AbortSignal): Promise<string | undefined> {
    return this.#parts.supervisor.ask(asker, question, signal);
  }

  hold(agent: TreeAgent, isHeld: boolean): void {
    this.#parts.supervisor.driving.hold(agent, isHeld);
  }

  interrupt(agent: TreeAgent): void {
    this.#parts.supervisor.driving.interrupt(agent);
  }

  /** By `provider/id`. It holds from the agent's next request. */
  switchModel(agent: TreeAgent, model: string): void {
    this.#writable().driving.switchModel(agent, model);
  }

  /** Gives the agent something to read with its next turn, and starts none. */
  inform(agent: TreeAgent, text: string, more: Partial<Message>): void {
    this.#writable().notify(agent, text, { ...more, quiet: true });
  }

  /** Returns false if the agent has no run to take it. */
  sendDetail(agent: TreeAgent, detail: unknown): boolean {
    return this.#writable().driving.sendDetail(agent, detail);
  }

  /** An agent with a check or a landing is only let go: it must end through those, as `done` means that they passed. */
  handBack(agent: TreeAgent, note?: string): void {
    const supervisor = this.#writable();
    const { contract, apply } = configOf(agent);
    this.#ownResults.delete(agent.id);
    if (isSettled(agent.status) || !(contract?.verify || apply)) return supervisor.driving.handBack(agent, note);
    if (note) supervisor.notify(agent, note, { from: ROOT, author: "person" });
    supervisor.resume([agent]);
    this.hold(agent, false);
  }

  /** Takes back messages that the agent has not read. */
  withdraw(agent: TreeAgent, letters: Letter[]): void {
    for (const { id } of letters) this.#writable().withdrawMessage(agent, id);
  }

  /** Lands an ended agent's work through the queue, and through its check if it has one. */
  land(agent: TreeAgent): Promise<Landed> {
    this.#writable("person");
    return this.#parts.landings.land(agent);
  }

  /** Runs a change to an agent's branch, which only the pi that runs the session's agents may make. */
  changeWork<Value>(change: () => Value): Value {
    this.#writable();
    return change();
  }

  /** Counts something that is no agent, such as a handoff, against the calls. Throws if calls or budget are used up. */
  countCall(): void {
    const supervisor = this.#writable();
    supervisor.checkRoom();
    supervisor.renew(supervisor.tree.calls + 1);
  }

  /** Sets the count of calls, unless an agent is live. `carried` spend counts against the session's caps. */
  renew(calls?: number, carried?: Usage): void {
    this.#parts.supervisor.renew(calls, carried);
  }

  /**
   * Catches up with pi's session: confirms the mail that is in its transcript, and adds the agents' spend to its cost.
   */
  syncWithSession(): void {
    this.#parts.mailbox.confirm();
    this.#parts.billing.flush();
  }
}
