import { type Agent, isSettled } from "../domain.ts";
import { ChurnMap } from "./churn.ts";

/** An unsettled parent may be restarted, and then spawns its keys again. The program itself never settles. */
export const mayBeSpawnedAgain = ({ spec, parent }: Agent): boolean =>
  spec.key !== undefined && parent?.parent !== undefined && !isSettled(parent.status);

/** The keys that each parent has spawned with. */
export class Keys<Config> {
  /** How many keys are all that is left of a forgotten agent. */
  forgottenCount = 0;
  readonly #known = new ChurnMap<string, Agent<Config>>();
  readonly #forgotten = new Map<Agent, Set<string>>();

  childOf(parent: Agent, key: string): Agent<Config> | undefined {
    return this.#known.get(keyOf(parent, key));
  }

  forgottenOf(parent: Agent): ReadonlySet<string> | undefined {
    return this.#forgotten.get(parent);
  }

  add(agent: Agent<Config>): void {
    if (agent.spec.key !== undefined) this.#known.set(keyOf(agent.parent, agent.spec.key), agent);
  }

  /** The key stays used while the agent may be spawned again. */
  forget(agent: Agent<Config>): void {
    const { parent, spec } = agent;
    if (spec.key === undefined || !parent || this.childOf(parent, spec.key) !== agent) return;
    this.#known.delete(keyOf(parent, spec.key));
    if (mayBeSpawnedAgain(agent)) this.addForgotten(parent, spec.key);
  }

  addForgotten(parent: Agent, key: string): void {
    this.#forgotten.set(parent, (this.#forgotten.get(parent) ?? new Set()).add(key));
    this.forgottenCount++;
  }

  /** The parent has settled, so the keys of its forgotten children are free. */
  release(parent: Agent): void {
    this.forgottenCount -= this.#forgotten.get(parent)?.size ?? 0;
    this.#forgotten.delete(parent);
  }
}

const keyOf = (parent: Agent | undefined, key: string): string => `${parent?.id} ${key}`;
