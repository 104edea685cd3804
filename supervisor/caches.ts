import type { Clock, Usage } from "../domain.ts";
import type { CacheUse, Estimate, Prefix } from "./runner.ts";

/** How long a cache that declares no life is taken to last, until its provider's reports say otherwise. */
const ASSUMED_LIFE_MS = 5 * 60_000;
/** No provider keeps an entry longer by default. */
const LONGEST_LIFE_MS = 60 * 60_000;
/** Dollars that a request must save by waiting for another to write their prefix. */
const WORTH_A_WAIT = 0.01;

/** What the provider's reports have shown of one model's cache, as ages of the entries that were asked for. */
interface Experience {
  hitAtMs: number;
  missedAtMs: number;
}

/** What a request is expected to find in the cache. */
export interface Forecast {
  prompt: Usage;
  /** Whether a miss would be a surprise. */
  isSure: boolean;
  /** The longest of its prefixes that was sent before, whether or not it has expired since. */
  sent?: { tokens: number; ageMs: number };
}

/** Which prompts the providers have cached and until when, for all agents and runners of one tree. */
export class PromptCaches {
  readonly #clock: Clock;
  /** When each prefix was last sent, oldest first. */
  readonly #usedAt = new Map<string, number>();
  readonly #experience = new Map<string | undefined, Experience>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  forecast({ model, prompt, cache }: Estimate): Forecast {
    if (!cache) return { prompt, isSure: true };
    const { hitAtMs, missedAtMs } = this.#experienceOf(model, cache);
    const lifeMs = cache.lifeMs ?? Math.min(missedAtMs, Math.max(ASSUMED_LIFE_MS, hitAtMs));
    const hit = cache.prefixes.findLast((prefix) => this.#ageOf(prefix) < lifeMs);
    const sent = cache.prefixes.findLast((prefix) => this.#ageOf(prefix) < LONGEST_LIFE_MS);
    return {
      prompt: hit?.hit ?? prompt,
      isSure: !hit || this.#ageOf(hit) <= hitAtMs,
      sent: sent && { tokens: sent.hit.cacheRead, ageMs: this.#ageOf(sent) },
    };
  }

  /** Whether `request`, which expects to use `expected`, saves enough by letting `writer`'s response begin first. */
  gainsFrom(writer: Estimate, { cache }: Estimate, expected: Usage): boolean {
    if (cache?.lifeMs === undefined || !writer.cache) return false;
    const written = new Set(writer.cache.prefixes.map(({ key }) => key));
    return cache.prefixes.some(({ key, hit }) => written.has(key) && expected.cost - hit.cost >= WORTH_A_WAIT);
  }

  /** Call it when the response begins, since only then can others read what the request wrote. */
  store({ cache }: Estimate, sentAt: number): void {
    if (!cache) return;
    for (const { key } of cache.prefixes) {
      const usedAt = Math.max(sentAt, this.#usedAt.get(key) ?? 0);
      this.#usedAt.delete(key);
      this.#usedAt.set(key, usedAt);
    }
    for (const [key, usedAt] of this.#usedAt) {
      if (sentAt - usedAt < LONGEST_LIFE_MS) break;
      this.#usedAt.delete(key);
    }
  }

  /** Holds a forecast against what the provider reported. */
  learn({ model, cache }: Estimate, { sent }: Forecast, { cacheRead }: Usage): void {
    if (!cache || !sent) return;
    const experience = this.#experienceOf(model, cache);
    // Token counts are estimates, and providers round what they cache down to whole blocks.
    if (cacheRead >= sent.tokens / 2) {
      experience.hitAtMs = Math.max(experience.hitAtMs, sent.ageMs);
      if (sent.ageMs >= experience.missedAtMs) experience.missedAtMs = Infinity;
    } else if (sent.ageMs < (cache.lifeMs ?? Infinity)) {
      experience.missedAtMs = Math.min(experience.missedAtMs, sent.ageMs);
      if (sent.ageMs <= experience.hitAtMs) experience.hitAtMs = 0;
    }
  }

  /** Whether what the provider has reported since makes a miss more likely than the unproven hit that was forecast. */
  hasLikelyMissed({ model, cache }: Estimate, { isSure, sent }: Forecast): boolean {
    if (!cache || isSure || !sent) return false;
    const { hitAtMs, missedAtMs } = this.#experienceOf(model, cache);
    return sent.ageMs > (hitAtMs + missedAtMs) / 2;
  }

  #ageOf({ key, usedAt = -Infinity }: Prefix): number {
    return this.#clock.now() - Math.max(usedAt, this.#usedAt.get(key) ?? -Infinity);
  }

  #experienceOf(model: string | undefined, { lifeMs = 0 }: CacheUse): Experience {
    const experience = this.#experience.get(model) ?? { hitAtMs: lifeMs, missedAtMs: Infinity };
    this.#experience.set(model, experience);
    return experience;
  }
}
