// A provider's prompt cache. A token is four characters of JSON, and there is no least size for an entry.
import { createHash } from "node:crypto";

export interface CacheOptions {
  /** How long an entry lasts after its last use. Five minutes by default. */
  cacheLifeMs?: number;
  /** The time to a response's first byte. What a request writes can be read only from then on. */
  prefillMs?: number;
}

export interface Cacheable {
  /** Requests share entries only within one scope. */
  scope: unknown;
  blocks: unknown[];
  /** Whether an entry is stored for the prefix that ends with this block. By default each is. */
  isStop?: (index: number) => boolean;
  /** How many blocks before a stop the provider looks for an entry. */
  lookBack?: number;
}

/** Tokens: the whole prompt, and the parts of it that were read from the cache and written to it. */
export interface PromptUsage {
  total: number;
  read: number;
  written: number;
}

export const tokensIn = (blocks: unknown[]): number =>
  blocks.reduce((sum: number, block) => sum + Math.ceil(JSON.stringify(block ?? "").length / 4), 0);

export class PromptCache {
  readonly #entries = new Map<string, { from: number; until: number }>();
  readonly #lifeMs: number;
  readonly #prefillMs: number;

  constructor({ cacheLifeMs = 300_000, prefillMs = 0 }: CacheOptions) {
    this.#lifeMs = cacheLifeMs;
    this.#prefillMs = prefillMs;
  }

  consult({ scope, blocks, isStop = () => true, lookBack = Infinity }: Cacheable): PromptUsage {
    const now = Date.now();
    const hash = createHash("sha256").update(JSON.stringify([scope]));
    let total = 0;
    const prefixes = blocks.map((block, index) => {
      total += tokensIn([block]);
      hash.update(JSON.stringify([block]));
      return { index, key: hash.copy().digest("base64"), tokens: total };
    });
    const stops = prefixes.filter(({ index }) => isStop(index));
    const hit = prefixes.findLast(({ index, key }) => {
      const entry = this.#entries.get(key);
      const isLookedFor = stops.some((stop) => stop.index >= index && stop.index - index <= lookBack);
      return entry && entry.from <= now && now < entry.until && isLookedFor;
    });
    for (const { key } of stops) {
      const entry = this.#entries.get(key);
      const from = entry && entry.until > now ? entry.from : now + this.#prefillMs;
      this.#entries.set(key, { from, until: now + this.#lifeMs });
    }
    const read = hit?.tokens ?? 0;
    return { total, read, written: Math.max(0, (stops.at(-1)?.tokens ?? 0) - read) };
  }
}
