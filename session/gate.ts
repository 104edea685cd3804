import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEvent,
  type AssistantMessageEventStream,
  type Context,
  type Model,
  type Usage as PiUsage,
  calculateCost,
  lazyStream,
} from "@earendil-works/pi-ai";
import { type ModelRuntime, estimateTokens } from "@earendil-works/pi-coding-agent";
import { type Usage, NO_USAGE, addUsage, tokensOf } from "../domain.ts";
import { modelName } from "../format.ts";
import type { Link, Permit } from "../supervisor/link.ts";
import { excess, fromPiUsage, isUnpriced, toPiUsage } from "./usage.ts";

const CHARS_PER_TOKEN = 4;
/** What a reply is expected to use until there is one to go by. */
const TYPICAL_REPLY_TOKENS = 1000;
/** A stream is reported after this much new text, or this long. */
const REPORT_CHARS = 256;
const REPORT_MS = 100;

/** A shared runtime belongs to the parent, whose extensions have made these calls already. */
const REGISTRATION = /^(?:un)?register|^dispose$/;

type Options = { signal?: AbortSignal; sessionId?: string } | undefined;
type Stream = (model: Model<Api>, context: Context, options: Options) => AssistantMessageEventStream;

/** The one gate that all of a child's model requests pass: turns, retries, compaction, its scripts' and its extensions'. */
export class RequestGate {
  readonly runtime: ModelRuntime;
  readonly #link: Link;
  readonly #sessionId: string;
  /** What requests beside its turns have used since its last reply. A tool may report that again as its own. */
  #prepaid = NO_USAGE;
  #last?: PiUsage;
  #lastOnce = NO_USAGE;

  constructor(runtime: ModelRuntime, link: Link, sessionId: string, isShared: boolean) {
    this.#link = link;
    this.#sessionId = sessionId;
    const stream = this.#gated((...args) => runtime.stream(...args));
    const streamSimple = this.#gated((...args) => runtime.streamSimple(...args));
    const gated: Record<PropertyKey, unknown> = {
      stream,
      streamSimple,
      complete: (...args: Parameters<Stream>) => stream(...args).result(),
      completeSimple: (...args: Parameters<Stream>) => streamSimple(...args).result(),
      classify: (...args: Parameters<ModelRuntime["classify"]>) => this.#once(args[0], () => runtime.classify(...args)),
      generateImages: (...args: Parameters<ModelRuntime["generateImages"]>) =>
        this.#once(args[0], () => runtime.generateImages(...args)),
    };
    this.runtime = new Proxy(runtime, {
      get(target, key): unknown {
        if (Object.hasOwn(gated, key)) return gated[key];
        if (isShared && REGISTRATION.test(String(key))) return () => {};
        const value: unknown = Reflect.get(target, key);
        return typeof value === "function" ? value.bind(target) : value;
      },
    });
  }

  /** Charges what a tool or an extension says it spent, unless that went through the gate. */
  charge(usage: PiUsage | undefined, model?: string): void {
    if (!usage) return;
    const claimed = fromPiUsage(usage);
    const unpaid = excess(claimed, this.#prepaid);
    this.#prepaid = excess(this.#prepaid, claimed);
    if (tokensOf(unpaid) > 0 || unpaid.cost > 0) this.#link.send({ type: "usage", model, usage: unpaid });
  }

  /** A request that does not stream. The price of the last such is the only estimate that there is. */
  async #once<Answer extends { usage?: PiUsage }>(
    { provider, id }: { provider: string; id: string },
    request: () => Promise<Answer>,
  ): Promise<Answer> {
    const model = `${provider}/${id}`;
    const permit = await this.#link.permit({ model, prompt: NO_USAGE, reply: this.#lastOnce, turn: false });
    let usage = NO_USAGE;
    try {
      const answer = await request();
      if (answer.usage) usage = this.#lastOnce = fromPiUsage(answer.usage);
      return answer;
    } finally {
      this.#prepaid = addUsage(this.#prepaid, usage);
      permit.done(usage);
    }
  }

  #gated(stream: Stream): Stream {
    return (model, context, options) => {
      const signal = options?.signal ? AbortSignal.any([options.signal, this.#link.signal]) : this.#link.signal;
      const request = async (): Promise<AsyncIterable<AssistantMessageEvent>> => {
        const prompt = this.#estimatePrompt(model, context);
        const reply = priced(model, { ...NO_USAGE, output: this.#last?.output ?? TYPICAL_REPLY_TOKENS });
        const turn = options?.sessionId === this.#sessionId;
        const permit = await this.#link.permit({ model: modelName(model), prompt, reply, turn }, options?.signal);
        return this.#metered(() => stream(model, context, { ...options, signal }), model, prompt, permit, turn);
      };
      return lazyStream(model, request, undefined, signal);
    };
  }

  async *#metered(
    open: () => AssistantMessageEventStream,
    model: Model<Api>,
    prompt: Usage,
    permit: Permit,
    turn: boolean,
  ): AsyncIterable<AssistantMessageEvent> {
    let chars: number | undefined;
    let reported = { chars: 0, at: -Infinity };
    let isOpen = true;
    const soFar = (): Usage =>
      chars === undefined
        ? NO_USAGE
        : addUsage(prompt, priced(model, { ...NO_USAGE, output: Math.ceil(chars / CHARS_PER_TOKEN) }));
    try {
      for await (const event of open()) {
        if (event.type === "done" || event.type === "error") {
          isOpen = false;
          const usage = this.#settle(event.type === "done" ? event.message : event.error, model, soFar(), permit);
          this.#prepaid = turn ? NO_USAGE : addUsage(this.#prepaid, usage);
        } else {
          chars = (chars ?? 0) + ("delta" in event ? event.delta.length : 0);
          if (chars - reported.chars >= REPORT_CHARS || performance.now() - reported.at >= REPORT_MS) {
            reported = { chars, at: performance.now() };
            permit.streamed(soFar());
          }
        }
        yield event;
      }
    } finally {
      if (isOpen) permit.done(soFar(), { failed: true });
    }
  }

  /** A stream that broke off reports no usage, or only its prompt. The estimate stands in for what is missing. */
  #settle(message: AssistantMessage, model: Model<Api>, estimate: Usage, permit: Permit): Usage {
    const failed = message.stopReason === "error" || message.stopReason === "aborted";
    let usage = fromPiUsage(message.usage);
    if (tokensOf(usage) === 0) usage = estimate;
    else if (!failed) this.#last = message.usage;
    else if (usage.output < estimate.output) usage = priced(model, { ...usage, output: estimate.output });
    if (isUnpriced(model) && usage.cost === 0 && tokensOf(usage) > 0) usage = { ...usage, unpriced: true };
    permit.done(usage, { model: `${message.provider}/${message.model}`, failed });
    return usage;
  }

  /** The provider's last count and cache share are better than counting characters, except after a compaction. */
  #estimatePrompt(model: Model<Api>, { messages }: Context): Usage {
    const count = (from: number): number => messages.slice(from).reduce((sum, each) => sum + estimateTokens(each), 0);
    const last = this.#last;
    if (!last) return priced(model, { ...NO_USAGE, input: count(0) });
    const sinceReply = count(messages.findLastIndex(({ role }) => role === "assistant") + 1);
    const tokens = Math.min(tokensOf(fromPiUsage(last)) + sinceReply, count(0) * 2);
    const cacheRead = Math.min(tokens, last.cacheRead + last.cacheWrite);
    return priced(model, { ...NO_USAGE, input: tokens - cacheRead, cacheRead });
  }
}

const priced = (model: Model<Api>, usage: Usage): Usage => ({
  ...usage,
  cost: calculateCost(model, toPiUsage(usage)).total,
});
