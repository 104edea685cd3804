import type { Agent } from "../domain.ts";
import type { Refusal } from "./runner.ts";
import { formatDuration, splitModelName } from "../format.ts";
import { Deadline } from "./clock.ts";
import type { EventLog } from "./event-log.ts";

/** The shortest pause, whatever the provider says. It doubles each time that the first request after it is refused. */
const FIRST_PAUSE_MS = 1000;
const LONGEST_BACKOFF_MS = 60_000;
/** A limit that outlasts either of these, with no reply in between, is as good as a spent quota. */
const MAX_PAUSES = 10;
const MAX_WAIT_MS = 3_600_000;
/** After a pause agents go on in batches: this soon after a reply has begun, or this long after the last batch. */
const BATCH_GAP_MS = 250;
const BATCH_PATIENCE_MS = 5000;
/** A pause that nobody has waited on for this long is forgotten. */
const STALE_MS = 60_000;

export interface Waiter {
  agent: Agent;
  model: string;
  /** The agent may go on. With a refusal, the limit is not going to lift. */
  wake(refusal?: Refusal): void;
}

type Services = Pick<EventLog<unknown>, "clock" | "announce">;

const providerOf = (model: string): string => splitModelName(model)[0];

/** One provider's rate limit, from its first refusal until every agent that waited has gone on. */
class Pause {
  readonly waiters = new Set<Waiter>();
  readonly refusedModels = new Set<string>();
  /** The agents that have been let through since the last refusal. */
  readonly released = new Set<Agent>();
  until = -Infinity;
  nextBatchAt = 0;
  /** How many times the pause has begun since the last whole reply, and how long those times have lasted. */
  count = 0;
  waitedMs = 0;
  readonly #services: Services;
  #batchSize = 1;
  #isBatchAnswered = false;
  #timer?: Deadline;

  constructor(services: Services) {
    this.#services = services;
  }

  extend(until: number): void {
    this.until = this.nextBatchAt = Math.max(this.until, until);
    this.#batchSize = 1;
    this.released.clear();
    for (const waiter of this.waiters) this.show(waiter);
    this.schedule();
  }

  show({ agent, model }: Waiter): void {
    const rateLimit = { provider: providerOf(model), until: this.until };
    this.#services.announce({ type: "progress", id: agent.id, progress: { rateLimit } });
  }

  answered(): void {
    if (this.#isBatchAnswered) return;
    this.#isBatchAnswered = true;
    this.#batchSize *= 2;
    this.nextBatchAt = this.#services.clock.now() + BATCH_GAP_MS;
    this.schedule();
  }

  /** With nobody waiting there is no timer, so a pause keeps no program alive. */
  schedule(): void {
    this.#timer?.cancel();
    if (this.waiters.size > 0)
      this.#timer = new Deadline(this.#services.clock, this.nextBatchAt, () => this.#release());
  }

  #release(): void {
    const batch = [...this.waiters].slice(0, this.#batchSize);
    this.#isBatchAnswered = false;
    this.nextBatchAt = this.#services.clock.now() + BATCH_PATIENCE_MS;
    for (const waiter of batch) {
      this.waiters.delete(waiter);
      this.released.add(waiter.agent);
      waiter.wake();
    }
    this.schedule();
  }
}

/** Pauses all agents of a provider that has refused one of them, and lets them go on one first, then two, then four. */
export class RateLimits {
  readonly #services: Services;
  readonly #pauses = new Map<string, Pause>();

  constructor(services: Services) {
    this.#services = services;
  }

  /** Whether the agent has to wait before it calls this model. */
  holds(agent: Agent, model: string): boolean {
    const pause = this.#pauseOf(model);
    if (!pause || pause.released.has(agent)) return false;
    // Providers limit each model by itself, so a fallback is worth trying even at the same provider.
    const isFallback = model === agent.model && model !== agent.spec.model;
    return !isFallback || pause.refusedModels.has(model);
  }

  /** Whether the model's provider is paused, and has not begun to let agents go on. */
  isPaused(model: string): boolean {
    return this.#services.clock.now() < (this.#pauseOf(model)?.until ?? -Infinity);
  }

  hasRefused(model: string): boolean {
    return this.isPaused(model) && Boolean(this.#pauseOf(model)?.refusedModels.has(model));
  }

  /** For an agent that `holds` has just held. Returns the function that cancels the wait. */
  wait(waiter: Waiter): () => void {
    const pause = this.#pauses.get(providerOf(waiter.model));
    pause?.waiters.add(waiter);
    pause?.show(waiter);
    pause?.schedule();
    return () => {
      if (pause?.waiters.delete(waiter)) pause.schedule();
    };
  }

  /** Pauses the model's provider. If waiting is of no use, it returns the refusal to end with instead. */
  refuse(model: string, refusal: Refusal): Refusal | undefined {
    // A delay read from a header that is missing or a date is NaN.
    const retryAfterMs = refusal.retryAfterMs || 0;
    if (refusal.kind === "quota") return refusal;
    if (retryAfterMs > MAX_WAIT_MS) return explained(refusal, `The limit lifts in ${formatDuration(retryAfterMs)}.`);
    const now = this.#services.clock.now();
    const pause = this.#pauseOf(model) ?? new Pause(this.#services);
    this.#pauses.set(providerOf(model), pause);
    pause.refusedModels.add(model);
    // Requests that were sent together are refused together, and count once.
    const backoffMs = now < pause.until ? 0 : Math.min(FIRST_PAUSE_MS * 2 ** pause.count++, LONGEST_BACKOFF_MS);
    const waitMs = Math.max(retryAfterMs, backoffMs);
    const isHopeless = pause.count > MAX_PAUSES || (backoffMs > 0 && pause.waitedMs + waitMs > MAX_WAIT_MS);
    if (isHopeless) return this.#giveUp(model, pause, refusal);
    pause.waitedMs += Math.max(0, now + waitMs - Math.max(now, pause.until));
    pause.extend(now + waitMs);
    return undefined;
  }

  /** The agent's reply has begun, so the next batch may follow. */
  answered(agent: Agent, model: string): void {
    const pause = this.#pauseOf(model);
    if (pause?.released.has(agent)) pause.answered();
  }

  /** Only a whole reply shows that the limit has lifted: a refusal can also come after a stream has begun. */
  completed(agent: Agent, model: string): void {
    const pause = this.#pauseOf(model);
    // Under a tight limit, the next refusal comes before this reply has ended. That is progress all the same.
    if (pause?.refusedModels.has(model)) pause.count = pause.waitedMs = 0;
    if (!pause?.released.has(agent)) return;
    pause.answered();
    if (pause.waiters.size === 0) this.#pauses.delete(providerOf(model));
  }

  #giveUp(model: string, pause: Pause, refusal: Refusal): Refusal {
    const final = explained(refusal, `The limit has not lifted after ${formatDuration(pause.waitedMs)}.`);
    const waiters = [...pause.waiters];
    pause.waiters.clear();
    pause.schedule();
    this.#pauses.delete(providerOf(model));
    for (const waiter of waiters) waiter.wake(pause.refusedModels.has(waiter.model) ? final : undefined);
    return final;
  }

  #pauseOf(model: string): Pause | undefined {
    if (this.#pauses.size === 0) return undefined;
    const pause = this.#pauses.get(providerOf(model));
    const isStale = pause?.waiters.size === 0 && this.#services.clock.now() > pause.nextBatchAt + STALE_MS;
    return isStale ? undefined : pause;
  }
}

/** The remark comes first, since a long cause is cut at its end. */
const explained = (refusal: Refusal, remark: string): Refusal => ({
  ...refusal,
  cause: `${remark} ${refusal.cause}`,
  providerError: undefined,
});
