import { type Agent, type Exit, currentResult, isSettled } from "../domain.ts";
import { descendantsOf } from "../format.ts";
import { numberOf } from "./agent.ts";
import { Actor, type ActorServices } from "./actor.ts";
import { ChurnMap } from "./churn.ts";
import { SupervisorError } from "./errors.ts";
import { isBroken, lineage } from "./tree.ts";

/** The actors, one for each agent that is neither settled nor paused, and the links between them. */
export class Actors<Config> extends ChurnMap<Agent, Actor<Config>> {
  /** Why no actor may be made any more. */
  closed?: string;
  readonly #services: () => ActorServices<Config>;

  constructor(services: () => ActorServices<Config>) {
    super();
    this.#services = services;
  }

  checkOpen(): void {
    if (this.closed) throw new SupervisorError("closed", this.closed);
  }

  /** The actor of an agent, which is made if the agent has none. */
  of(agent: Agent<Config>): Actor<Config> {
    let actor = this.get(agent);
    if (!actor) this.set(agent, (actor = new Actor(agent, this.#services())));
    return actor;
  }

  /** Resumes a paused agent, along with the paused agents that it waits on. */
  resume(agent: Agent<Config>): void {
    if (agent.status !== "paused" || this.has(agent)) return;
    this.checkOpen();
    const { log } = this.#services();
    this.of(agent);
    log.record({ type: "status", id: agent.id, status: "queued" });
    for (const other of this.awaitedBy(agent)) this.resume(other);
  }

  /** Reopens the steps that were stopped because `source` did not end `done`, and the steps after those. */
  restartStepsAfter(source: Agent<Config>): void {
    const { log } = this.#services();
    const restarted = new Set([source]);
    // A step comes after its sources in this list, so one pass reaches the end of a chain.
    for (const step of source.parent?.children ?? []) {
      if (currentResult(step)?.reason !== "dependency") continue;
      const sources = log.tree.sourcesOf(step);
      // A step with another broken source would only be stopped again.
      if (!sources.some((each) => restarted.has(each)) || sources.some(isBroken)) continue;
      restarted.add(step);
      log.record({ type: "reopened", id: step.id, restartedFor: source.id });
      this.of(step);
      for (const other of sources) this.resume(other);
    }
  }

  /** The agents that must settle before this one can. */
  awaitedBy(agent: Agent<Config>): Agent<Config>[] {
    return [...descendantsOf(agent), ...(agent.inputs ? [] : this.#services().log.tree.sourcesOf(agent))];
  }

  /** Takes parents first and ends the deepest first, so that each agent gets this exit and not the reason `parent`. */
  end(agents: Agent<Config>[], exit: Exit): Actor<Config>[] {
    const actors = agents.filter(({ parent, status }) => parent && !isSettled(status)).map((agent) => this.of(agent));
    for (const actor of actors.toReversed()) actor.end(exit);
    return actors;
  }

  /** Restarts the agent and the members that its strategy ties to it, in the order of their spawning. */
  restart(agent: Agent<Config>, delayMs: number): void {
    const members = [agent, ...this.#services().log.tree.groups.affectedBy(agent, "restarted")];
    for (const member of members.toSorted((a, b) => numberOf(a.id) - numberOf(b.id))) {
      this.get(member)?.restart(delayMs, agent);
    }
  }

  /** Carries out the stops that the tree decided on when this member of a group settled. */
  stopGroupOf(agent: Agent<Config>): void {
    // After a pause they are left to the next supervisor.
    if (!agent.spec.strategy || !isSettled(agent.status) || this.closed) return;
    this.finishStops(this.#services().log.tree.groups.affectedBy(agent, agent.status));
  }

  /** Ends those of the agents that are marked as stopping, as after a replay. */
  finishStops(agents: Agent<Config>[]): Actor<Config>[] {
    return agents.toReversed().flatMap((agent) => (agent.stopping ? this.end([agent], agent.stopping) : []));
  }

  /** The agent's own actor or an ancestor's, if one of them is ending. */
  leaving(agent: Agent<Config>): Actor<Config> | undefined {
    return lineage(agent)
      .map((each) => this.get(each))
      .find((actor) => actor?.isEnding);
  }

  /** The actor of a sibling that is being stopped for a broken step, which may be this settled agent. */
  leavingStep({ status, parent }: Agent<Config>): Actor<Config> | undefined {
    if (!isSettled(status)) return undefined;
    const steps = parent?.children.filter(({ stopping }) => stopping?.kind === "dependency") ?? [];
    return steps.map((step) => this.get(step)).find((actor) => actor?.isEnding);
  }
}
