import type { Agent, AgentId, Strategy } from "../domain.ts";
import { numberOf } from "./agent.ts";
import { type MemberEvent, effectOf } from "./strategy.ts";

interface Group<Config> {
  members: Set<Agent<Config>>;
  /** How many members are live and not held. */
  live: number;
}

const keyOf = (parent: AgentId | undefined, group: string | undefined): string => `${parent} ${group}`;

const strategyOf = ({ spec }: Agent): Strategy => spec.strategy ?? "one_for_one";

/** The unsettled members of each group. A group whose members have all settled is gone, and its name is free. */
export class Groups<Config> {
  readonly #groups = new Map<string, Group<Config>>();

  /** Counts the agent as a member, and changes its group's number of live members. */
  tally(agent: Agent<Config>, live: number): void {
    if (agent.spec.group === undefined) return;
    const group = this.#of(agent) ?? { members: new Set(), live: 0 };
    group.members.add(agent);
    group.live += live;
    this.#groups.set(keyOf(agent.parent?.id, agent.spec.group), group);
  }

  leave(agent: Agent<Config>): void {
    const members = this.#of(agent)?.members;
    members?.delete(agent);
    if (members?.size === 0) this.#groups.delete(keyOf(agent.parent?.id, agent.spec.group));
  }

  hasLiveMember(agent: Agent): boolean {
    return Boolean(this.#of(agent)?.live);
  }

  /** The strategy that a new member of the group must have, if the group has members. */
  strategyOf(parent: Agent, group: string): Strategy | undefined {
    const [member] = this.#groups.get(keyOf(parent.id, group))?.members ?? [];
    return member && strategyOf(member);
  }

  /** The other members that this event of the agent restarts or stops. */
  affectedBy(agent: Agent, event: MemberEvent): Agent<Config>[] {
    const { strategy } = agent.spec;
    // A member that the strategy itself stopped sets off nothing more.
    if (!strategy || (event === "stopped" && agent.result?.reason === "group")) return [];
    const hitsEarlier = effectOf(strategy, event, "earlier") !== "none";
    const hitsLater = effectOf(strategy, event, "later") !== "none";
    if (!hitsEarlier && !hitsLater) return [];
    // A continued agent may meet a later group of the same name, with another strategy.
    const others = [...(this.#of(agent)?.members ?? [])].filter(
      (other) => other !== agent && other.spec.strategy === strategy,
    );
    return others.filter((other) => (numberOf(other.id) < numberOf(agent.id) ? hitsEarlier : hitsLater));
  }

  #of({ parent, spec }: Agent): Group<Config> | undefined {
    return spec.group === undefined ? undefined : this.#groups.get(keyOf(parent?.id, spec.group));
  }
}
