import type { Agent, Exit } from "../domain.ts";
import type { Refusal } from "./runner.ts";
import type { EventLog } from "./event-log.ts";
import type { RateLimits } from "./rate-limits.ts";
import { fallbacksLeft } from "./restart.ts";

interface Services<Config> {
  log: EventLog<Config>;
  rateLimits: RateLimits;
}

/** How a run ends that the supervisor has already arranged the sequel of, such as a move to another model. */
export const PLANNED: Exit = { kind: "transient", isPlanned: true };

/** Moves one agent off a model that refuses it. A move is no restart. */
export class Failover<Config> {
  readonly #agent: Agent<Config>;
  readonly #services: Services<Config>;
  /** The models that the agent left only to avoid a wait. It returns to one if the fallback's quota is spent. */
  readonly #leftEarly: string[] = [];

  constructor(agent: Agent<Config>, services: Services<Config>) {
    this.#agent = agent;
    this.#services = services;
    // An agent that is continued or resumed on a fallback may find that its own model serves it again.
    if (agent.spec.model && agent.spec.model !== agent.model) this.#leftEarly.push(agent.spec.model);
  }

  /** Moves the agent if the provider of `limited` is paused, and a fallback is not. */
  avoidWait(limited: string): boolean {
    const { rateLimits } = this.#services;
    const { model } = this.#agent;
    const next = fallbacksLeft(this.#agent).find((fallback) => !rateLimits.hasRefused(fallback));
    if (!next || !rateLimits.isPaused(limited)) return false;
    if (model) this.#leftEarly.push(model);
    this.#move(next, "Its provider is rate-limited.");
    return true;
  }

  /** After a refusal that no wait will cure, the agent moves or fails. */
  exitFor({ kind, cause, providerError }: Refusal): Exit {
    const next = fallbacksLeft(this.#agent)[0] ?? this.#leftEarly.shift();
    if (!next) return { kind: "fatal", cause, errorType: kind, providerError };
    this.#move(next, cause);
    return PLANNED;
  }

  #move(model: string, cause: string): void {
    this.#services.log.record({ type: "restarted", id: this.#agent.id, model, cause, isMove: true });
  }
}
