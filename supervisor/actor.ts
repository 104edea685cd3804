import { AsyncResource } from "node:async_hooks";
import { nanoid } from "nanoid";
import { type Agent, type Exit, type WaitReason, type Outcome } from "../domain.ts";
import type { Refusal } from "./runner.ts";
import { messageOf } from "../format.ts";
import { soon } from "./clock.ts";
import { Failover, PLANNED } from "./failover.ts";
import { type Park, type Situation, nextStep } from "./next-step.ts";
import { outcomeOf, overruledByGroup } from "./outcome.ts";
import { actionFor, fallbacksLeft, statusAfter } from "./restart.ts";
import { Run, type RunOwner, type RunServices } from "./run.ts";
import type { Slot, Slots } from "./slots.ts";
import { Timeout } from "./timeout.ts";
import { recipientOf } from "./tree.ts";
import { LimitNotices } from "./wrap-up.ts";

export interface ActorServices<Config> extends RunServices<Config> {
  slots: Slots;
  finalize?: (agent: Agent<Config>, outcome: Outcome) => Outcome | Promise<Outcome>;
  /** The agent has ended a turn, and has nothing more to say. */
  turnEnded(agent: Agent<Config>): void;
  /** The agent is to restart after this delay, along with the members that its strategy ties to it. */
  restarting(agent: Agent<Config>, delayMs: number): void;
  /** The agent is ending, and takes its subtree along. */
  ending(agent: Agent<Config>, exit: Exit): void;
  /** The agent has settled or paused, and needs no actor any more. */
  finished(agent: Agent<Config>): void;
}

/** A failure is journaled as the agent settles, which is at once unless its descendants must be stopped first. */
function mustOutlastCrash({ unsettledBelow }: Agent, { kind }: Exit): boolean {
  const status = statusAfter(kind);
  return status === "stopped" || (status === "failed" && unsettledBelow > 0);
}

/**
 * The life of one unsettled agent. Whatever happens only sets a field and pokes the actor. `nextStep` then decides
 * from those fields, and `#step` acts, so no order of events needs a case of its own.
 */
export class Actor<Config> implements RunOwner {
  readonly failover: Failover<Config>;
  readonly #agent: Agent<Config>;
  readonly #services: ActorServices<Config>;
  readonly #notices: LimitNotices<Config>;
  readonly #timeout: Timeout<Config>;
  /** Runs see the `AsyncLocalStorage` values of whoever started the agent, not of the agent that freed the slot. */
  readonly #context = new AsyncResource("Agent");
  #run?: Run<Config>;
  #slot?: Slot;
  /** While the run rests: the number of its request for mail. */
  #resting?: number;
  #lastExit?: Exit;
  #ending?: Exit | "pause";
  #hasRun: boolean;
  #isSettling = false;
  #isPoked = false;
  readonly #blockedOn: WaitReason[] = [];
  readonly #awaitingSlot: (() => void)[] = [];
  #backoff?: { until: number; cancel(): void };
  #cancelRateWait?: () => void;
  #finishing?: PromiseWithResolvers<void>;

  constructor(agent: Agent<Config>, services: ActorServices<Config>) {
    this.#agent = agent;
    this.#services = services;
    this.#notices = new LimitNotices(agent, services);
    this.#timeout = new Timeout(agent, services.log);
    this.failover = new Failover(agent, services);
    this.#hasRun = agent.inputs !== undefined;
    const { notBefore } = agent.currentTask;
    if (notBefore && notBefore > services.log.clock.now()) this.#backOff(notBefore - services.log.clock.now());
    this.poke();
  }

  get isEnding(): boolean {
    return this.#ending !== undefined;
  }

  get isHandedBack(): boolean {
    return this.#lastExit?.kind === "handoff";
  }

  get finished(): Promise<void> {
    return (this.#finishing ??= Promise.withResolvers()).promise;
  }

  poke(): void {
    if (this.#isPoked) return;
    this.#isPoked = true;
    soon(() => {
      this.#isPoked = false;
      if (!this.#isSettling) this.#step();
    });
  }

  end(ending: Exit | "pause"): void {
    if (this.#ending) return;
    this.#ending = ending;
    if (ending !== "pause" && mustOutlastCrash(this.#agent, ending) && !this.#agent.stopping) {
      this.#services.log.record({ type: "stopping", id: this.#agent.id, exit: ending });
    }
    this.#run?.stop();
    if (ending !== "pause") this.#services.ending(this.#agent, ending);
    this.poke();
  }

  /** Stops the run. The agent settles as done once its descendants have settled. */
  handBack(): void {
    this.#lastExit = { kind: "handoff", output: this.#lastExit?.output };
    this.#run?.stop();
    this.poke();
  }

  /** A new message cancels a hand-back that has not settled yet. */
  cancelHandBack(): void {
    if (!this.#run) this.#lastExit = undefined;
  }

  /** Starts the agent over after the delay, because `failed` restarts: the agent itself, or a member of its group. */
  restart(delayMs: number, failed: Agent<Config>): void {
    const agent = this.#agent;
    const isWithPerson = agent !== failed && (agent.held || this.isHandedBack);
    if (this.#ending || isWithPerson) return;
    if (this.#run ? !this.#run.isStopping : this.#lastExit) {
      const cause = `${failed.name} of its group restarted.`;
      this.#services.log.record({ type: "restarted", id: agent.id, model: agent.model, cause, alongWith: failed.id });
      this.#lastExit = undefined;
      this.#run?.breakOff(PLANNED);
    }
    this.#backOff(delayMs);
    this.poke();
  }

  interrupt(): void {
    if (this.#resting === undefined) this.#run?.send({ type: "interrupt" });
  }

  /** A run moves to the new model between two turns, unless it is only waiting for the old one's provider. */
  modelSwitched(): void {
    if (this.#agent.on === "rate_limit") this.#run?.breakOff(PLANNED);
    this.#cancelRateWait?.();
    this.#cancelRateWait = undefined;
    this.poke();
  }

  sendDetail(detail: unknown): boolean {
    if (!this.#run || this.#run.isStopping) return false;
    this.#run.send({ type: "detail", detail });
    return true;
  }

  /** Gives up the run slot until `work` is over, unless another tool of the agent still needs it. */
  async block<Value>(on: WaitReason, work: Promise<Value>): Promise<Value> {
    this.#blockedOn.push(on);
    this.poke();
    try {
      return await work;
    } finally {
      this.#blockedOn.splice(this.#blockedOn.indexOf(on), 1);
      // An approval returns without a slot: other agents may hold every slot while they wait for the same approval.
      if (on === "approval") this.poke();
      else await this.acquireSlot();
    }
  }

  /** Resolves once the run holds a slot again, or the agent is ending. */
  async acquireSlot(): Promise<void> {
    if (this.#run) await new Promise<void>((resolve) => this.withSlot(resolve));
  }

  withSlot(callback: () => void): void {
    this.#awaitingSlot.push(callback);
    this.poke();
  }

  listen(request: number, resting: boolean): void {
    if (!resting) return this.#sendMail(request, false);
    this.#resting = request;
    this.#services.turnEnded(this.#agent);
    this.poke();
  }

  exited(exit: Exit): void {
    const { log } = this.#services;
    const { id, currentTask, spec, model, held } = this.#agent;
    this.#run = this.#resting = undefined;
    const output = exit.output ?? this.#agent.progress.output;
    log.announce({ type: "progress", id, progress: { output, activity: "", tools: 0, delay: "", stage: "" } });
    this.#runSlotCallbacks();
    this.poke();
    if (this.#ending || this.#lastExit || exit.isPlanned) return;
    const action = actionFor(exit.kind, currentTask.recentRestarts, spec, exit.retryAfterMs);
    if (action.type === "restart") {
      // A delay that the runner asked for outlasts a crash. The usual backoff need not.
      const notBefore = exit.retryAfterMs ? log.clock.now() + action.delayMs : undefined;
      log.record({
        type: "restarted",
        id,
        cause: exit.cause,
        model: fallbacksLeft(this.#agent)[0] ?? model,
        notBefore,
      });
      this.#services.restarting(this.#agent, action.delayMs);
    } else if (action.status === "done" || held) {
      this.#lastExit = exit;
      if (exit.cause) log.announce({ type: "progress", id, progress: { activity: exit.cause } });
      this.#services.turnEnded(this.#agent);
    } else this.end(exit);
  }

  #step(): void {
    if (this.#ending) return this.#windDown(this.#ending);
    const step = nextStep(this.#agent, this.#situation());
    if (step.do === "end") {
      this.end(step.exit);
      return this.#windDown(step.exit);
    }
    const parked = step.do === "park" ? step : this.#awaitProvider();
    const needsSlot = this.#awaitingSlot.length > 0 || this.#run?.requests?.needSlot;
    if (parked && !needsSlot) return this.#park(parked);
    if (!this.#run && this.#slot?.model !== this.#agent.model) this.#releaseSlot();
    this.#slot ??= this.#services.slots.request(this.#agent, this);
    if (!this.#slot.granted) return this.#show("queued", "slot");
    this.#show("running");
    // One call has its answer while another is still blocked: the slot must go back, or the children may never get it.
    if (parked && this.#awaitingSlot.length > 0) this.poke();
    this.#runSlotCallbacks();
    // A listener may have stopped the agent just now.
    if (parked || this.#ending) return;
    if (!this.#run) this.#context.runInAsyncScope(() => this.#start());
    else if (this.#resting !== undefined) this.#sendMail(this.#resting, true);
  }

  #situation(): Situation {
    const agent = this.#agent;
    const { log, mailroom } = this.#services;
    const isWorking = this.#run && this.#resting === undefined;
    return {
      run: isWorking ? "working" : this.#run ? "resting" : "none",
      lastExit: this.#lastExit,
      // A working run asks for its mail itself, so its mailbox is not searched at every step.
      hasMail: !isWorking && mailroom.isDue(agent),
      isBackingOff: this.#backoff !== undefined,
      blockedOn: this.#blockedOn,
      sources: agent.spec.after && !agent.inputs ? log.tree.sourcesOf(agent) : undefined,
    };
  }

  /** No run starts on a paused provider: each would take the slot that the last gave up, only to wait as well. */
  #awaitProvider(): Park | undefined {
    const { rateLimits } = this.#services;
    const agent = this.#agent;
    if (this.#run) return undefined;
    while (!this.#cancelRateWait) {
      const { model } = agent;
      if (!model || !rateLimits.holds(agent, model)) return undefined;
      if (this.failover.avoidWait(model)) continue;
      const wake = (refusal?: Refusal): void => {
        this.#cancelRateWait = undefined;
        if (refusal) this.exited(this.failover.exitFor(refusal));
        this.poke();
      };
      this.#cancelRateWait = rateLimits.wait({ agent, model, wake });
    }
    return { do: "park", status: "waiting", on: "rate_limit" };
  }

  /** Of two delays, the one that ends later holds. */
  #backOff(delayMs: number): void {
    const { clock } = this.#services.log;
    const until = clock.now() + delayMs;
    if (this.#backoff && this.#backoff.until >= until) return;
    this.#backoff?.cancel();
    const cancel = clock.after(delayMs, () => {
      this.#backoff = undefined;
      this.poke();
    });
    this.#backoff = { until, cancel };
  }

  #runSlotCallbacks(): void {
    if (this.#awaitingSlot.length > 0) for (const callback of this.#awaitingSlot.splice(0)) callback();
  }

  #releaseSlot(): void {
    this.#slot?.release();
    this.#slot = undefined;
  }

  #park({ status, on }: Omit<Park, "do">): void {
    this.#releaseSlot();
    this.#show(status, on);
  }

  #show(status: Park["status"] | "running" | "paused", on?: WaitReason): void {
    const agent = this.#agent;
    const { log } = this.#services;
    if (agent.status === status && agent.on === on) return;
    this.#timeout.stop();
    log.record({ type: "status", id: agent.id, status, on });
    if (status === "running") this.#timeout.start(() => this.end({ kind: "timeout" }));
  }

  #start(): void {
    const { id, name, spec, model, held, inputs = [] } = this.#agent;
    const resume = this.#hasRun;
    const mail = this.#services.mailroom.take(this.#agent, resume);
    if (mail.length > 0) mail.push(...this.#notices.ofRaise());
    this.#lastExit = undefined;
    this.#hasRun = true;
    this.#run = new Run(this.#agent, this.#services, this);
    this.#run.start({
      id,
      name,
      prompt: spec.prompt,
      model,
      config: spec.config as Config,
      resume,
      turns: this.#agent.currentTask.turns,
      held,
      inputs,
      mail,
    });
  }

  #sendMail(request: number, resting: boolean): void {
    const agent = this.#agent;
    this.#resting = undefined;
    const isSwitched = this.#run?.model !== agent.model;
    if (isSwitched && (!resting || this.#services.mailroom.isDue(agent))) return this.#run?.breakOff(PLANNED);
    const letters = this.#services.mailroom.take(agent, resting);
    this.#timeout.discountSleep();
    // A notice only ever joins a turn that happens anyway.
    if (!resting || letters.length > 0) letters.push(...this.#notices.beforeTurn(this.#run?.requests?.lastUsage));
    this.#run?.send({ type: "mail", request, letters, held: agent.held });
  }

  #windDown(ending: Exit | "pause"): void {
    // A blocked call needs no slot to learn that it was cancelled, and the run may be waiting for just that.
    this.#runSlotCallbacks();
    if (this.#run) return;
    this.#backoff?.cancel();
    this.#cancelRateWait?.();
    this.#timeout.stop();
    if (ending !== "pause" && this.#agent.unsettledBelow > 0) return this.#park({ status: "waiting", on: "children" });
    this.#slot?.release();
    this.#isSettling = true;
    if (ending !== "pause") return void this.#settle(ending);
    this.#show("paused");
    this.#finish();
  }

  async #settle(exit: Exit): Promise<void> {
    const agent = this.#agent;
    const { log, finalize } = this.#services;
    let outcome = outcomeOf(agent, exit, log.tree.lettersOf(agent));
    try {
      if (finalize) outcome = await finalize(agent, outcome);
    } catch (error) {
      outcome.notes = [messageOf(error)];
    }
    outcome = overruledByGroup(outcome, agent);
    log.record({ type: "settled", id: agent.id, outcome, to: recipientOf(agent).id, letter: nanoid() });
    this.#finish();
  }

  #finish(): void {
    this.#services.finished(this.#agent);
    this.#finishing?.resolve();
  }
}
