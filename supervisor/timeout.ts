import type { Agent } from "../domain.ts";
import { Deadline, awakeClock } from "./clock.ts";
import type { EventLog } from "./event-log.ts";

/** An agent's limit on running time. The time in which the machine slept does not count. */
export class Timeout<Config> {
  readonly #agent: Agent<Config>;
  readonly #log: EventLog<Config>;
  #deadline?: Deadline;
  #sleptMs = 0;

  constructor(agent: Agent<Config>, log: EventLog<Config>) {
    this.#agent = agent;
    this.#log = log;
  }

  start(expire: () => void): void {
    const { spec, currentTask } = this.#agent;
    if (spec.timeoutSeconds === undefined) return;
    const clock = awakeClock(this.#log.clock);
    this.#deadline = new Deadline(clock, clock.now() + spec.timeoutSeconds * 1000 - currentTask.runningMs, expire);
    this.#sleptMs = this.#log.clock.sleptMs?.() ?? 0;
  }

  /** Call it before the agent's running time is read. */
  discountSleep(): void {
    const ms = this.#deadline ? (this.#log.clock.sleptMs?.() ?? 0) - this.#sleptMs : 0;
    if (ms === 0) return;
    this.#sleptMs += ms;
    this.#log.record({ type: "slept", id: this.#agent.id, ms });
  }

  stop(): void {
    this.discountSleep();
    this.#deadline?.cancel();
    this.#deadline = undefined;
  }
}
