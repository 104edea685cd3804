// One provider on loopback: it checks each request, consults its cache, asks the script and keeps the bill.
import { type IncomingMessage, type ServerResponse, createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { zstdDecompressSync } from "node:zlib";
import { calculateCost } from "@earendil-works/pi-ai/models";
import { getBuiltinModels } from "@earendil-works/pi-ai/providers/all";
import { WebSocketServer } from "ws";
import { type Responder, describe, listen, toReply } from "../model.ts";
import { type CacheOptions, PromptCache, tokensIn } from "./cache.ts";
import { eventStream, socketLine } from "./lines.ts";
import {
  type Failure,
  type Format,
  type Line,
  type ProviderId,
  type ProviderReply,
  type ProviderRequest,
  type Reading,
  Rejection,
} from "./wire.ts";

const WARMING_TOKENS = 20;

export interface EndpointOptions extends CacheOptions {
  /** The context window, by model id. A longer prompt gets the provider's overflow error. */
  windows?: Record<string, number>;
}

export interface Endpoint {
  url: string;
  /** Why each request that broke one of the API's rules was refused. */
  rejected: string[];
  close: () => void;
}

/** Dollars at the prices of pi's catalogue. Of these providers only Anthropic reports, and bills, what it wrote. */
function costOf({ provider, model: id, usage }: ProviderRequest, output: number): number {
  const model = getBuiltinModels(provider).find((each) => each.id === id);
  if (!model) return 0;
  const cacheWrite = provider === "anthropic" ? usage.written : 0;
  const input = usage.total - usage.read - cacheWrite;
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
  return calculateCost(model, { input, output, cacheRead: usage.read, cacheWrite, totalTokens: 0, cost }).total;
}

function failureOf({ error, status, text, retryAfter }: ProviderReply, format: Format): Failure | undefined {
  const scripted = typeof error === "string" ? format.errors[error] : error;
  const failure = scripted ?? (status ? format.failure(status, text) : undefined);
  return failure && retryAfter ? { ...failure, headers: { "retry-after": `${retryAfter}` } } : failure;
}

async function stream(reading: Reading, request: ProviderRequest, reply: ProviderReply, line: Line): Promise<void> {
  const { text = "", chunks = 1, gap } = reply;
  const outputTokens = reply.usage?.output ?? 100;
  async function* pieces(): AsyncIterable<string> {
    const step = Math.ceil(text.length / chunks);
    for (let start = 0; start < text.length && line.isOpen(); start += step) {
      yield text.slice(start, start + step);
      request.cost = costOf(request, outputTokens * Math.min(1, (start + step) / text.length));
      if (gap) await sleep(gap);
    }
  }
  const conclude = await reading.write({ reply, usage: request.usage, outputTokens, pieces: pieces() });
  if (reply.hang || !line.isOpen()) return;
  if (reply.drop) return line.drop();
  conclude();
  request.cost = costOf(request, outputTokens);
  request.answeredAt = performance.now();
  line.end();
}

export async function startEndpoint(
  provider: ProviderId,
  format: Format,
  script: Responder<ProviderRequest, ProviderReply>,
  options: EndpointOptions = {},
): Promise<Endpoint> {
  const { prefillMs = 0, windows = {} } = options;
  const cache = new PromptCache(options);
  const rejected: string[] = [];
  const threads: Line["earlier"] = new Map();

  function accept(json: string, incoming: IncomingMessage, line: Line): Reading | undefined {
    try {
      const reading = format.read(JSON.parse(json), incoming, line);
      const tokens = tokensIn(reading.cacheable.blocks);
      const limit = windows[reading.model] ?? Infinity;
      if (tokens <= limit) return reading;
      line.fail(format.overflow(tokens, limit));
    } catch (error) {
      if (!(error instanceof Rejection)) throw error;
      rejected.push(error.message);
      line.fail(format.failure(400, error.message));
    }
  }

  async function answer(json: string, incoming: IncomingMessage, line: Line): Promise<void> {
    const reading = accept(json, incoming, line);
    if (!reading) return;
    const { wire, model, tools, effort, maxTokens = Infinity } = reading;
    const messages = reading.talk.map(({ role, text }) => ({ role, content: text }));
    const request: ProviderRequest = {
      ...describe({ model, messages }, Buffer.byteLength(json)),
      // One reply is several items on some wires.
      turn: messages.filter(({ role }, at) => role === "assistant" && messages[at - 1]?.role !== role).length,
      provider,
      wire,
      tools,
      effort,
      headers: incoming.headers,
      transport: line.transport,
      usage: cache.consult(reading.cacheable),
      promptCost: 0,
      isWarming: maxTokens < WARMING_TOKENS,
    };
    line.onClose(() => (request.closedAt ??= performance.now()));
    const reply = (request.reply = toReply(await script(request)));
    const failure = failureOf(reply, format);
    if (!failure) request.cost = request.promptCost = costOf(request, 0);
    if (reply.delay || prefillMs) await sleep((reply.delay ?? 0) + prefillMs, undefined, { ref: false });
    if (!line.isOpen()) return;
    return failure ? line.fail(failure) : stream(reading, request, reply, line);
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const raw = await buffer(incoming).catch(() => undefined);
    if (!raw?.length) return void response.destroy();
    const json = incoming.headers["content-encoding"] === "zstd" ? zstdDecompressSync(raw) : raw;
    await answer(json.toString(), incoming, eventStream(response, threads));
  }

  const server = createServer((incoming, response) => void serve(incoming, response));
  const sockets = new WebSocketServer({ server }).on("connection", (socket, incoming) => {
    const line = socketLine(socket);
    socket.on("message", (data: Buffer) => void answer(data.toString(), incoming, line));
  });
  const { origin, close } = await listen(server);
  return {
    url: origin + format.path,
    rejected,
    close() {
      for (const socket of sockets.clients) socket.terminate();
      close();
    },
  };
}
