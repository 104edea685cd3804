import type { CheckReport, DeliveryStep, Ending, Opening } from "../../session/delivery.ts";
import { lazily } from "../../system/lazy.ts";
import { type TreeAgent, configOf } from "../config.ts";
import type { Landed } from "./by-person.ts";
import type { DeliveryParts, Steps } from "./delivery.ts";
import { deliveryOf } from "./facts.ts";
import { LandingQueue } from "./queue.ts";
import { track } from "./underway.ts";

/** The checks and landings of one session. The code that needs git loads when an agent first needs it. */
export class Landings {
  readonly #parts: DeliveryParts;
  /** The deliveries that wait for the report of a check. */
  readonly #checking = new WeakMap<TreeAgent, Steps<Ending>>();

  constructor(parts: Omit<DeliveryParts, "queue">) {
    this.#parts = { ...parts, queue: new LandingQueue() };
  }

  /** Called as a later run of a worktree agent begins. */
  async open(agent: TreeAgent, hasMail: boolean): Promise<Opening> {
    const delivery = deliveryOf(agent);
    if (delivery.isOrdered && !hasMail) return { landsOnly: true };
    if (delivery.isOrdered) {
      this.#parts.supervisor.note(agent, { delivery: { ...delivery, isOrdered: false } });
      this.#parts.policy.sideOf(agent).link.send({ type: "progress", progress: { stage: "" } });
    }
    const { worktree } = agent.facts;
    const isContinued = hasMail && agent.result && agent.currentTask.turns === 0;
    if (!worktree || !isContinued || agent.unsettledBelow > 0) return {};
    const { catchUp } = await lazily(() => import("./catch-up.ts"));
    return { letter: await this.#step(agent, () => catchUp(this.#parts, agent, worktree)) };
  }

  /** Begins to deliver the agent's final answer, and returns the first step for its run. */
  async deliver(agent: TreeAgent, misses: number): Promise<DeliveryStep> {
    const { contract, apply } = configOf(agent);
    if (!contract?.verify && !apply && !deliveryOf(agent).hasConflicts) return { do: "finish" };
    const { link } = this.#parts.policy.sideOf(agent);
    const { Delivery } = await lazily(() => import("./delivery.ts"));
    link.signal.throwIfAborted();
    const steps = new Delivery(this.#parts, agent, link, misses).steps();
    // A run that ends in the middle of a check must give up its turn in the queue.
    link.signal.addEventListener("abort", () => void track(agent, steps.return({ do: "listen" })).catch(() => {}));
    this.#checking.set(agent, steps);
    return this.#step(agent, async () => (await steps.next()).value);
  }

  /** Takes the report of a check, and returns the next step. */
  checked(agent: TreeAgent, report: CheckReport): Promise<DeliveryStep> {
    const steps = this.#checking.get(agent);
    if (!steps) throw new Error("No check was asked for.");
    return this.#step(agent, async () => (await steps.next(report)).value);
  }

  async land(agent: TreeAgent): Promise<Landed> {
    return (await lazily(() => import("./by-person.ts"))).landByPerson(this.#parts, agent);
  }

  /** Called before an agent's result is made: finds out how a landing ended that a stop or a crash cut short. */
  async conclude(agent: TreeAgent): Promise<void> {
    if (agent.facts.landing?.isDone !== false) return;
    await (await lazily(() => import("./record.ts"))).reconcile(this.#parts.supervisor, agent);
  }

  /** A step may change the agent's files, and a run on another machine needs those before it goes on. */
  async #step<Value>(agent: TreeAgent, step: () => Promise<Value>): Promise<Value> {
    const { signal } = this.#parts.policy.sideOf(agent).link;
    signal.throwIfAborted();
    const value = await track(agent, step());
    const backend = await this.#parts.backends.get(configOf(agent).runner);
    if (!signal.aborted) backend.sendFiles?.(agent);
    return value;
  }
}
