/** The weight of the latest reply in a model's average. */
const LATEST = 0.3;

/** Output tokens that a model bills without streaming them, as learned from its finished replies. */
export class HiddenReasoning {
  readonly #averages = new Map<string | undefined, { tokens: number; ms: number }>();

  /** A reply took `ms` in all, and was billed `tokens` more than it streamed. */
  learn(model: string | undefined, tokens: number, ms: number): void {
    const average = this.#averages.get(model) ?? { tokens, ms };
    average.tokens += (tokens - average.tokens) * LATEST;
    average.ms += (ms - average.ms) * LATEST;
    this.#averages.set(model, average);
  }

  /** How many tokens a reply has probably hidden after `ms`: by default, a whole reply. */
  tokensOf(model: string | undefined, ms = Infinity): number {
    const average = this.#averages.get(model);
    if (!average) return 0;
    return Math.round(ms < average.ms ? (average.tokens * ms) / average.ms : average.tokens);
  }
}
