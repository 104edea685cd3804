/** The weight of the latest reply in a model's average. */
const LATEST = 0.3;

/** Output tokens that a model bills without streaming them, as learned from its finished replies. */
export class HiddenReasoning {
  readonly #averages = new Map<string | undefined, { tokens: number; ms: number }>();
  readonly #hints = new Map<string | undefined, number>();

  /** What a reply outside the tree hid. It stands in for a model's average, in reservations only, until there is one. */
  hint(model: string, tokens: number): void {
    this.#hints.set(model, tokens);
  }

  /** A reply took `ms` in all, and was billed `tokens` more than it streamed. */
  learn(model: string | undefined, tokens: number, ms: number): void {
    const average = this.#averages.get(model) ?? { tokens, ms };
    average.tokens += (tokens - average.tokens) * LATEST;
    average.ms += (ms - average.ms) * LATEST;
    this.#averages.set(model, average);
  }

  /** How many tokens a whole reply is likely to hide. */
  expectedOf(model: string | undefined): number {
    return Math.round(this.#averages.get(model)?.tokens ?? this.#hints.get(model) ?? 0);
  }

  /** How many tokens a reply has probably hidden after `ms`. */
  tokensOf(model: string | undefined, ms: number): number {
    const average = this.#averages.get(model);
    if (!average) return 0;
    return Math.round(ms < average.ms ? (average.tokens * ms) / average.ms : average.tokens);
  }
}
