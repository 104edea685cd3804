// A scripted model behind a real OpenAI-compatible streaming endpoint on loopback.
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** Dollars per million tokens: a reply with the default usage costs exactly $0.02. */
export const PRICE = { input: 10, output: 10, cacheRead: 0, cacheWrite: 0 };

export type Call = [tool: string, args: unknown];

export interface Reply {
  text?: string;
  calls?: Call[];
  /** Milliseconds before the first byte. */
  delay?: number;
  /** The text is streamed in this many pieces, `gap` milliseconds apart. */
  chunks?: number;
  gap?: number;
  /** Tokens; 1,000 each by default. */
  usage?: { input?: number; output?: number };
  /** The finish reason, such as "length". */
  finish?: string;
  /** An HTTP error instead of a stream, with `text` as its message. */
  status?: number;
  /** After the text, keep the stream open and silent. */
  hang?: boolean;
  /** After the text, cut the connection. */
  drop?: boolean;
}

export type Answer<Says = Reply> = string | Says | undefined;
export type Responder<Request = ModelRequest, Says = Reply> = (
  request: Request,
) => Answer<Says> | Promise<Answer<Says>>;

export interface WireMessage {
  role: string;
  content?: string | { type: string; text?: string }[] | null;
}

interface WireBody {
  model: string;
  messages: WireMessage[];
  tools?: { function: { name: string; description: string; parameters: unknown } }[];
  [field: string]: unknown;
}

/** What a script sees of one request. Times are from `performance.now()`. */
export interface ModelRequest {
  at: number;
  answeredAt?: number;
  closedAt?: number;
  /** Dollars billed so far: an aborted reply pays for the part that was streamed. */
  cost: number;
  /** Whose conversation this is, once a script has worked that out. */
  who: string;
  authorization?: string;
  body: WireBody;
  bytes: number;
  model: string;
  system: string;
  tools: string[];
  /** All that was said before the model's first reply. */
  task: string;
  /** How many replies the conversation holds. */
  turn: number;
  /** All that arrived since the model last spoke, and the tool results among it. */
  fresh: string;
  results: string[];
  /** All that the model has been told, the system prompt aside. */
  heard: string;
}

export interface Model<Request = ModelRequest> {
  url: string;
  /** Set by an endpoint that stands in for pi's own providers: their entries in models.json, and the default model. */
  builtIn?: { providers: object; defaultProvider: string; defaultModel: string };
  requests: Request[];
  spent: () => number;
  close: () => void;
}

/** What the provider has billed for these requests, in dollars. */
export const billOf = (requests: ModelRequest[]): number => requests.reduce((sum, { cost }) => sum + cost, 0);

export const textOf = ({ content }: Partial<WireMessage>): string =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
const joined = (messages: WireMessage[]): string => messages.map(textOf).join("\n");
const isSystem = ({ role }: WireMessage): boolean => role === "system" || role === "developer";
const isReply = ({ role }: WireMessage): boolean => role === "assistant";

export function describe(body: WireBody, bytes: number, at = performance.now()): ModelRequest {
  const talk = body.messages.filter((message) => !isSystem(message));
  const turn = talk.filter(isReply).length;
  const fresh = talk.slice(talk.findLastIndex(isReply) + 1);
  return {
    at,
    cost: 0,
    who: "other",
    body,
    bytes,
    model: body.model,
    system: joined(body.messages.filter(isSystem)),
    tools: (body.tools ?? []).map((tool) => tool.function.name),
    task: joined(turn === 0 ? talk : talk.slice(0, talk.findIndex(isReply))),
    turn,
    fresh: joined(fresh),
    results: fresh.filter(({ role }) => role === "tool").map(textOf),
    heard: joined(talk.filter((message) => !isReply(message))),
  };
}

async function stream(response: ServerResponse, request: ModelRequest, reply: Reply, id: string): Promise<void> {
  const { text = "", calls = [], chunks = 1, usage: { input = 1000, output = 1000 } = {} } = reply;
  const send = (fields: object): void => {
    response.write(
      `data: ${JSON.stringify({ id, object: "chat.completion.chunk", model: request.model, ...fields })}\n\n`,
    );
  };
  const delta = (fields: object, finish: string | null = null): void =>
    send({ choices: [{ index: 0, delta: fields, finish_reason: finish }] });
  const bill = (share: number): void => {
    request.cost = (input * PRICE.input + share * output * PRICE.output) / 1e6;
  };

  response.writeHead(200, { "content-type": "text/event-stream" });
  delta({ role: "assistant" });
  const step = Math.ceil(text.length / chunks);
  for (let start = 0; start < text.length && !response.destroyed; start += step) {
    delta({ content: text.slice(start, start + step) });
    bill(Math.min(1, (start + step) / text.length));
    if (reply.gap) await sleep(reply.gap);
  }
  if (reply.hang || response.destroyed) return;
  if (reply.drop) return void response.destroy();
  for (const [index, [name, args]] of calls.entries()) {
    const call = { name, arguments: JSON.stringify(args) };
    delta({ tool_calls: [{ index, id: `call_${id}_${index}`, type: "function", function: call }] });
  }
  delta({}, reply.finish ?? (calls.length > 0 ? "tool_calls" : "stop"));
  send({ choices: [], usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output } });
  bill(1);
  request.answeredAt = performance.now();
  response.end("data: [DONE]\n\n");
}

export function toReply<Says extends Reply>(answer: Answer<Says>): Says | Reply {
  if (typeof answer === "string") return { text: answer };
  return answer ?? { status: 400, text: "the script has no reply for this request" };
}

/** Listens on a free port of loopback. */
export async function listen(server: Server): Promise<{ origin: string; close: () => void }> {
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/** Starts the endpoint. A script that throws is an unhandled rejection, so that it fails whatever runs it. */
export async function startModel(script: Responder): Promise<Model> {
  const requests: ModelRequest[] = [];

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const json = await readText(incoming).catch(() => "");
    if (!json) return void response.destroy();
    const at = performance.now();
    const request = describe(JSON.parse(json) as WireBody, Buffer.byteLength(json), at);
    request.authorization = incoming.headers.authorization;
    const id = `r${requests.push(request)}`;
    response.on("close", () => (request.closedAt = performance.now()));
    const reply = toReply(await script(request));
    if (reply.delay) await sleep(reply.delay, undefined, { ref: false });
    if (response.destroyed) return;
    if (!reply.status) return stream(response, request, reply, id);
    response.writeHead(reply.status, { "content-type": "application/json" });
    response.end(JSON.stringify({ error: { message: reply.text ?? `scripted ${reply.status}` } }));
  }

  const { origin, close } = await listen(createServer((incoming, response) => void serve(incoming, response)));
  return { url: `${origin}/v1`, requests, spent: () => billOf(requests), close };
}
