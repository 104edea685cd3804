/** One model request beneath the gate: it passes on signs of life, and is sent again when a rate limit has lifted. */
import type { Api, AssistantMessage, AssistantMessageEvent, Model, StreamOptions } from "@earendil-works/pi-ai";
import type { Permit } from "../../supervisor/link.ts";
import { type Evidence, refusalOf, statusIn } from "./faults.ts";

/** Signs of life are passed on at most this often. */
const ALIVE_MS = 200;

/** pi's adapters that take a `fetch`. Bedrock's refuses one, and an extension's own may be built on Bedrock's. */
const FETCHING_API = /^(?:anthropic-messages|(?:azure-)?openai-.+|google-.+|mistral-conversations|pi-messages)$/;

/** With identity federation, pi exchanges Anthropic's token anew for each different `fetch`. */
const takesFetch = ({ api, provider }: Model<Api>): boolean =>
  FETCHING_API.test(api) && !(provider === "anthropic" && process.env.ANTHROPIC_FEDERATION_RULE_ID);

/**
 * Sends a request again while the provider refuses it, and yields the first accepted attempt. pi sees no refused
 * attempt.
 */
export async function* retryingRefusals(
  open: (options: StreamOptions) => AsyncIterable<AssistantMessageEvent>,
  model: Model<Api>,
  options: StreamOptions,
  permit: Pick<Permit, "alive" | "refused">,
): AsyncIterable<AssistantMessageEvent> {
  let hasStarted = false;
  let hasContent = false;
  for (let isRefused = true; isRefused;) {
    isRefused = false;
    const attempt = new Attempt(model, options, permit);
    for await (const event of open(attempt.options)) {
      if (event.type === "error" && event.reason === "error") {
        const cause = attempt.addStatus(event.error);
        // Content cannot be taken back, so an error that follows some is left to pi's retries.
        const refusal = hasContent ? undefined : refusalOf(cause, attempt.evidence);
        isRefused = refusal ? await permit.refused(refusal).catch(() => false) : false;
        if (isRefused) break;
      }
      if (event.type !== "start") hasContent = true;
      else if (hasStarted) continue;
      hasStarted = true;
      yield event;
    }
  }
}

/** Watches what pi's events leave out: keep-alives, and the status and headers of an error. */
class Attempt {
  readonly options: StreamOptions;
  evidence: Evidence = {};
  readonly #permit: Pick<Permit, "alive">;
  #aliveAt = performance.now();

  constructor(model: Model<Api>, options: StreamOptions, permit: Pick<Permit, "alive">) {
    this.#permit = permit;
    this.options = {
      ...options,
      onResponse: (response, responder) => {
        this.#responded(response.status, response.headers);
        return options.onResponse?.(response, responder);
      },
      onProviderStreamEvent: (event, sender) => {
        this.#heard(event);
        return options.onProviderStreamEvent?.(event, sender);
      },
    };
    const send = options.fetch ?? fetch;
    if (takesFetch(model)) this.options.fetch = async (...args) => this.#watched(await send(...args));
    // Without `fetch`, keep-alives cannot be seen, so allow as long a silence as pi allows the main conversation.
    else permit.alive(options.timeoutMs);
  }

  /**
   * Puts the HTTP status into the error text. pi's retries and `exitForError` read only the text, and Codex omits it.
   */
  addStatus(reply: AssistantMessage): string {
    const { status } = this.evidence;
    const text = reply.errorMessage ?? "";
    reply.errorMessage = status && !statusIn(text) ? `${status} ${text}` : text;
    return reply.errorMessage;
  }

  #watched(response: Response): Response {
    const { status, statusText, body } = response;
    if (!response.ok) this.#responded(status, Object.fromEntries(response.headers));
    if (status === 429) {
      // Turn off the provider retries that a user can enable in pi: they would wait unseen, while holding a run slot.
      const headers = { ...this.evidence.headers, "x-should-retry": "false" };
      return new Response(body, { status, statusText, headers });
    }
    if (!response.ok || !body) return response;
    // A new `Response` would cost as much as the rest of the watching. The tap locks the body, so it waits to be asked for.
    let watched: ReadableStream<Uint8Array> | undefined;
    return Object.defineProperty(response, "body", { get: () => (watched ??= tapped(body, () => this.#alive())) });
  }

  #responded(status: number, headers: Record<string, string>): void {
    this.#alive();
    // For Google, pi reports the status again without the headers that `#watched` saw.
    this.evidence = status < 400 ? {} : { status, headers: { ...this.evidence.headers, ...headers } };
  }

  #heard(event: unknown): void {
    this.#alive();
    const { type, status, headers } = (event ?? {}) as { type?: unknown; status?: unknown } & Pick<Evidence, "headers">;
    if (type !== "error" && type !== "response.failed") return;
    // A failed response echoes the whole request, so read only its error: the request's text could match an error rule.
    const { error, response } = event as { error?: unknown; response?: { error?: unknown } };
    const text = JSON.stringify(error ?? response?.error ?? (type === "error" ? event : ""));
    this.evidence = { status: typeof status === "number" ? status : undefined, headers, event: text };
  }

  #alive(): void {
    if (performance.now() - this.#aliveAt < ALIVE_MS) return;
    this.#aliveAt = performance.now();
    this.#permit.alive();
  }
}

/** Calls back on each chunk of a body. A `TransformStream` would cost each request more than twice as much. */
function tapped(body: ReadableStream<Uint8Array>, onChunk: () => void): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  const pull = async (output: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const { done, value } = await reader.read();
    if (done) return output.close();
    onChunk();
    output.enqueue(value);
  };
  return new ReadableStream({ pull, cancel: (reason) => reader.cancel(reason) }, { highWaterMark: 0 });
}
