import { type AgentId, ROOT } from "../domain.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import type { AgentConfig } from "./config.ts";

type Core = Pick<Supervisor<AgentConfig>, "tree" | "subscribe" | "rootMail">;

/**
 * The result of an agent that the user started is the user's own. It starts no turn of the main conversation, which
 * gets it with the next prompt.
 */
export class OwnResults {
  readonly #supervisor: Core;
  readonly #decided = new Map<AgentId, boolean>();

  constructor(supervisor: Core) {
    this.#supervisor = supervisor;
    supervisor.subscribe((event) => {
      if (event.type === "settled" && event.to === ROOT && this.has(event.id)) supervisor.rootMail.mute([event.letter]);
    });
  }

  has(id: AgentId): boolean {
    return this.#decided.get(id) ?? this.#supervisor.tree.get(id)?.spec.config?.byPerson === true;
  }

  add(id: AgentId): void {
    this.#decided.set(id, true);
  }

  /** The main conversation has taken the agent up, or was handed it, and so waits for its result. */
  delete(id: AgentId): void {
    if (this.has(id)) this.#decided.set(id, false);
  }
}
