import type {
  Api,
  AssistantMessage,
  AssistantMessageEvent,
  Model,
  SimpleStreamOptions,
  Usage as PiUsage,
} from "@earendil-works/pi-ai";
import { type Usage, NO_USAGE, addUsage, tokensOf } from "../../domain.ts";
import type { Permit } from "../../supervisor/link.ts";
import { fromPiUsage, isUnpriced, priced, promptTokensOf } from "../usage.ts";

const CHARS_PER_TOKEN = 4;
/** A stream is reported after this much new text, or this long. */
const REPORT_CHARS = 256;
const REPORT_MS = 100;
/** Anthropic opens a reply with a count of a few output tokens, and gives the true one only at its end. */
const OPENING_TOKENS = 16;

/** Reports what one streamed request uses: the provider's own counts as soon as it sends them, and estimates till then. */
export class Meter {
  readonly #model: Model<Api>;
  readonly #permit: Permit;
  /** The reply so far, which pi goes on writing to. */
  #reply?: AssistantMessage;
  #chars = 0;
  /** The provider's count of the prompt. */
  #counted?: PiUsage;
  #reported = { chars: 0, at: -Infinity };
  #isSent = false;
  #hasContent = false;
  #final?: Usage;

  constructor(model: Model<Api>, permit: Permit) {
    this.#model = model;
    this.#permit = permit;
  }

  /** Adds hooks to the request's options, to observe what pi's own events do not show. */
  watching(options: SimpleStreamOptions): SimpleStreamOptions {
    let hasHeard = false;
    return {
      ...options,
      onPayload: async (...args) => {
        const payload = await options.onPayload?.(...args);
        this.#isSent = true;
        this.#permit.sent();
        return payload;
      },
      onProviderStreamEvent: async (...args) => {
        await options.onProviderStreamEvent?.(...args);
        // pi reads the prompt's token count from Anthropic's first event after this hook returns, and emits no event
        // for it.
        if (!hasHeard) setImmediate(() => this.#report());
        hasHeard = true;
      },
    };
  }

  observe(event: Extract<AssistantMessageEvent, { partial: unknown }>): void {
    this.#reply = event.partial;
    this.#hasContent ||= event.type !== "start";
    if ("delta" in event) this.#chars += event.delta.length;
    this.#report();
  }

  #report(): void {
    if (!this.#reply || this.#final) return;
    const { usage, stopReason } = this.#reply;
    // A count that ends the stream is left to `finish`: a reply that is complete must not be cut off for its cost.
    const isFirstCount = !this.#counted && stopReason === "pending" && promptTokensOf(usage) > 0;
    if (isFirstCount) this.#counted = usage;
    const { chars, at } = this.#reported;
    if (!isFirstCount && this.#chars - chars < REPORT_CHARS && performance.now() - at < REPORT_MS) return;
    this.#reported = { chars: this.#chars, at: performance.now() };
    this.#permit.streamed(this.#soFar());
  }

  /** Ends the request, once. `message` is missing if its stream was left unread. */
  finish(message?: AssistantMessage): Usage {
    if (this.#final) return this.#final;
    const failed = !message || message.stopReason === "error" || message.stopReason === "aborted";
    const counted = message ? fromPiUsage(message.usage) : NO_USAGE;
    const isCounted = failed ? counted.output > Math.max(OPENING_TOKENS, this.#outputTokens) : tokensOf(counted) > 0;
    // A refused request is not billed. An aborted one is, since the provider has begun to read the prompt.
    const isBilled = this.#hasContent || (this.#isSent && message?.stopReason !== "error");
    if (message && promptTokensOf(message.usage) > 0) this.#counted = message.usage;
    let usage = isCounted || !isBilled ? counted : this.#soFar();
    if (isUnpriced(this.#model) && usage.cost === 0 && tokensOf(usage) > 0) usage = { ...usage, unpriced: true };
    const model = message && `${message.provider}/${message.model}`;
    this.#permit.done(usage, { model, failed, estimated: !isCounted });
    return (this.#final = usage);
  }

  get #outputTokens(): number {
    return Math.ceil(this.#chars / CHARS_PER_TOKEN);
  }

  #soFar(): Usage {
    const output = this.#outputTokens;
    if (this.#counted) return priced(this.#model, { ...this.#counted, output });
    return addUsage(this.#permit.prompt, priced(this.#model, { output }));
  }
}
