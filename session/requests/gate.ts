import {
  type Api,
  type AssistantMessageEvent,
  type AssistantMessageEventStream,
  type Context,
  type Model,
  type Usage as PiUsage,
  type SimpleStreamOptions,
  lazyStream,
  normalizeContext,
} from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { NO_USAGE, addUsage, tokensOf } from "../../domain.ts";
import type { Start } from "../../supervisor/runner.ts";
import type { Link, Permit } from "../../supervisor/link.ts";
import { type Request, estimate } from "./estimate.ts";
import type { Launch } from "../launch.ts";
import { Meter } from "./meter.ts";
import { retryingRefusals } from "./request.ts";
import { Turns } from "./turns.ts";
import { isWarming } from "./warming.ts";
import { excess, fromPiUsage } from "../usage.ts";

/** Runtime methods that a child may not call on a shared runtime: the parent's extensions have already registered. */
const REGISTRATION = /^(?:un)?register|^dispose$/;

type Stream = (model: Model<Api>, context: Context, options?: SimpleStreamOptions) => AssistantMessageEventStream;

/** The one gate that all of a child's model requests pass: turns, retries, compaction, its scripts' and its extensions'. */
export class RequestGate {
  readonly runtime: ModelRuntime;
  readonly #link: Link;
  readonly #turns?: Turns;
  /**
   * Usage of requests other than turns since the last reply. A tool may report it again, and it must be charged once.
   */
  #prepaid = NO_USAGE;
  #lastUnstreamed = NO_USAGE;

  /** `sessionId` identifies the agent's own session. Without one, no request counts as a turn. */
  constructor(runtime: ModelRuntime, link: Link, sessionId: string | undefined, isShared: boolean) {
    this.#link = link;
    if (sessionId) this.#turns = new Turns(runtime, link.start as Start<Launch>, sessionId);
    const stream = this.#gated((model, context, options) => runtime.stream(model, context, { ...options }));
    const streamSimple = this.#gated((...args) => runtime.streamSimple(...args));
    const gated: Record<PropertyKey, unknown> = {
      stream,
      streamSimple,
      ...(this.#turns && { resolveModel: this.#turns.resolveModel }),
      complete: (...args: Parameters<Stream>) => stream(...args).result(),
      completeSimple: (...args: Parameters<Stream>) => streamSimple(...args).result(),
      classify: (...args: Parameters<ModelRuntime["classify"]>) =>
        this.#unstreamed(args[0], () => runtime.classify(...args)),
      generateImages: (...args: Parameters<ModelRuntime["generateImages"]>) =>
        this.#unstreamed(args[0], () => runtime.generateImages(...args)),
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

  close(): void {
    this.#turns?.close();
  }

  /** Charges what a tool or an extension says it spent, unless that went through the gate. */
  charge(usage: PiUsage | undefined, model?: string): void {
    if (!usage) return;
    const claimed = fromPiUsage(usage);
    const unpaid = excess(claimed, this.#prepaid);
    this.#prepaid = excess(this.#prepaid, claimed);
    if (tokensOf(unpaid) > 0 || unpaid.cost > 0) this.#link.send({ type: "usage", model, usage: unpaid });
  }

  /** Gates a request that does not stream. The only estimate available is the usage of the previous such request. */
  async #unstreamed<Answer extends { usage?: PiUsage }>(
    { provider, id }: { provider: string; id: string },
    request: () => Promise<Answer>,
  ): Promise<Answer> {
    const model = `${provider}/${id}`;
    const permit = await this.#link.permit({ model, prompt: NO_USAGE, reply: this.#lastUnstreamed, turn: false });
    let usage = NO_USAGE;
    try {
      const answer = await request();
      if (answer.usage) usage = this.#lastUnstreamed = fromPiUsage(answer.usage);
      return answer;
    } finally {
      this.#prepaid = addUsage(this.#prepaid, usage);
      permit.done(usage);
    }
  }

  #gated(stream: Stream): Stream {
    return (model, context, options = {}) => {
      const signal = options.signal ? AbortSignal.any([options.signal, this.#link.signal]) : this.#link.signal;
      const ask = async (): Promise<AsyncIterable<AssistantMessageEvent>> => {
        const asked = { model, messages: normalizeContext(context).messages, options: { ...options, signal } };
        const { request, expected } =
          this.#turns && options.sessionId === this.#turns.sessionId
            ? await this.#turns.prepare(asked)
            : { request: asked, expected: { ...estimate(asked), turn: false } };
        return this.#metered(stream, request, await this.#link.permit(expected, options.signal), expected.turn);
      };
      return lazyStream(model, ask, undefined, signal);
    };
  }

  async *#metered(
    stream: Stream,
    request: Request,
    permit: Permit,
    turn: boolean,
  ): AsyncIterable<AssistantMessageEvent> {
    const { model, messages, options } = request;
    const meter = new Meter(model, permit);
    const send = (each: SimpleStreamOptions): AssistantMessageEventStream => stream(model, { messages }, each);
    const watched = meter.watching(options);
    try {
      const events = isWarming(options) ? send(watched) : retryingRefusals(send, model, watched, permit);
      for await (const event of events) {
        if (event.type === "done" || event.type === "error") {
          const usage = meter.finish(event.type === "done" ? event.message : event.error);
          this.#prepaid = turn ? NO_USAGE : addUsage(this.#prepaid, usage);
        } else meter.observe(event);
        yield event;
      }
    } finally {
      meter.finish();
    }
  }
}
