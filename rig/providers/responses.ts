// OpenAI Responses and its Codex variant, and what they refuse.
import type { IncomingHttpHeaders } from "node:http";
import { textOf } from "../model.ts";
import { type FunctionTool, checkStrict, filledIn } from "./strict.ts";
import {
  type Answering,
  type Failure,
  type Format,
  type Line,
  type Reading,
  type Said,
  demand,
  digest,
  keepAlive,
  newId,
} from "./wire.ts";

type Content = string | { type: string; text?: string }[];

interface Item {
  type?: string;
  id?: string;
  role?: string;
  call_id?: string;
  content?: Content;
  output?: Content;
  encrypted_content?: string;
  tools?: FunctionTool[];
  reasoning?: { effort?: string };
}

interface Body {
  model: string;
  instructions?: string;
  input: Item[];
  tools?: FunctionTool[];
  reasoning?: { effort?: string };
  store?: boolean;
  max_output_tokens?: number;
  prompt_cache_key?: string;
  previous_response_id?: string;
}

interface Variant {
  isCodex: boolean;
  /** The model gives every optional argument the blandest value that its schema allows, as Codex models do. */
  fills?: boolean;
}

function failure(status: number, message = `scripted ${status}`, kind?: string, more?: object): Failure {
  const code = kind ?? (status < 500 ? "invalid_request_error" : "server_error");
  return { status, body: { error: { message, type: code, code, ...more } } };
}

const isCall = ({ type }: Item): boolean => type === "function_call" || type === "custom_tool_call";
const isOutput = ({ type = "" }: Item): boolean => type.endsWith("_call_output");
const toolsOf = (body: Body): FunctionTool[] => [body, ...body.input].flatMap(({ tools }) => tools ?? []);

function roleOf(item: Item): Said["role"] {
  if (isOutput(item)) return "tool";
  if (item.role === "user" || item.role === "assistant") return item.role;
  return isCall(item) || item.type === "reasoning" ? "assistant" : "system";
}

function checkInput({ input, model }: Body): void {
  const ids = input.flatMap(({ id }) => id ?? []);
  demand(new Set(ids).size === ids.length, "input: two items have the same id");
  for (const [index, item] of input.entries()) {
    const at = `input[${index}]`;
    const { type, id, call_id: callId = "" } = item;
    const isPair = (other: Item): boolean => other.call_id === callId;
    if (isCall(item)) demand(input.slice(index).filter(isOutput).some(isPair), `${at}: no output for ${callId}`);
    if (isOutput(item)) demand(input.slice(0, index).filter(isCall).some(isPair), `${at}: no call for ${callId}`);
    demand(callId.length <= 64, `${at}: call_id is too long`);
    if (type === "function_call" && id) demand(id.startsWith("fc"), `${at}: the id must start with fc`);
    if (type === "reasoning") {
      demand(item.encrypted_content === digest(model, id), `${at}: the encrypted content cannot be verified`);
    }
  }
}

/** On a WebSocket, `previous_response_id` stands for all that came before. */
function wholeBody(sent: Body, responses: Line["earlier"]): Body {
  if (!sent.previous_response_id) return sent;
  const earlier = responses.get(sent.previous_response_id) as Item[] | undefined;
  demand(earlier, "previous_response_id is unknown on this connection");
  return { ...sent, input: [...earlier, ...sent.input] };
}

function read(sent: Body, headers: IncomingHttpHeaders, line: Line, { isCodex, fills }: Variant): Reading {
  const body = wholeBody(sent, line.earlier);
  const { model, instructions, input, reasoning, prompt_cache_key: key = "" } = body;
  for (const { name, strict, parameters = {} } of toolsOf(body)) {
    demand(/^[\w-]{1,64}$/.test(name), `tools: bad name ${name}`);
    if (strict) checkStrict(name, parameters);
  }
  demand(key.length <= 64, "prompt_cache_key is too long");
  demand(!isCodex || body.store === false, "store must be false");
  checkInput(body);
  const items = instructions ? [{ role: "system", content: instructions }, ...input] : input;
  return {
    wire: body,
    model,
    tools: [...new Set(toolsOf(body).map(({ name }) => name))],
    effort: (input.findLast(({ type }) => type === "configuration_update")?.reasoning ?? reasoning)?.effort,
    maxTokens: body.max_output_tokens,
    talk: items.map((item: Item) => ({ role: roleOf(item), text: textOf({ content: item.output ?? item.content }) })),
    // The public API routes by the key, and Codex by the header (openai/codex#44716). Another route is a miss here.
    cacheable: { scope: [model, reasoning, isCodex ? headers["session-id"] : key], blocks: [body.tools, ...items] },
    write: (answering) => write(body, line, answering, fills),
  };
}

async function write(body: Body, line: Line, answering: Answering, fills = false): Promise<() => void> {
  const { reply, usage, outputTokens, pieces } = answering;
  const id = newId("resp");
  const output: object[] = [];
  const emit = (type: string, fields: object): void =>
    line.send({ type: `response.${type}`, output_index: output.length, ...fields });
  function shut(item: object): void {
    emit("output_item.done", { item });
    output.push(item);
  }
  async function say(text: string, deltas: AsyncIterable<string> | string[], phase: string): Promise<void> {
    const item = { type: "message", id: newId("msg"), role: "assistant", phase };
    emit("output_item.added", { item: { ...item, content: [] } });
    for await (const delta of deltas) emit("output_text.delta", { delta });
    shut({ ...item, status: "completed", content: [{ type: "output_text", text, annotations: [] }] });
  }

  emit("created", { response: { id, status: "in_progress" } });
  if (body.reasoning && body.reasoning.effort !== "none") {
    const item = { type: "reasoning", id: newId("rs"), summary: [] };
    emit("output_item.added", { item });
    await keepAlive(reply, line, { type: "keepalive" });
    shut({ ...item, encrypted_content: digest(body.model, item.id) });
  }
  if (reply.preamble) await say(reply.preamble, [reply.preamble], "commentary");
  if (reply.text) await say(reply.text, pieces, reply.calls ? "commentary" : "final_answer");
  return () => {
    for (const [name, args] of reply.calls ?? []) {
      const item = { type: "function_call", id: newId("fc"), call_id: newId("call"), name };
      const tool = toolsOf(body).findLast((each) => each.name === name);
      const json = JSON.stringify(fills ? filledIn(args, tool) : args);
      emit("output_item.added", { item: { ...item, arguments: "" } });
      emit("function_call_arguments.delta", { delta: json });
      shut({ ...item, status: "completed", arguments: json });
    }
    const status = reply.finish === "length" ? "incomplete" : "completed";
    const why = status === "incomplete" ? { reason: "max_output_tokens" } : null;
    const counts = {
      input_tokens: usage.total,
      input_tokens_details: { cached_tokens: usage.read },
      output_tokens: outputTokens,
      total_tokens: usage.total + outputTokens,
    };
    line.earlier.set(id, [...body.input, ...output]);
    emit(status, { response: { id, status, output, incomplete_details: why, usage: counts } });
  };
}

export const responses = (variant: Variant): Format => ({
  path: variant.isCodex ? "" : "/v1",
  read: (sent, { headers }, line) => read(sent as Body, headers, line, variant),
  failure,
  overflow: () => failure(400, "The input exceeds the context window of this model.", "context_length_exceeded"),
  errors: {
    overloaded: failure(503, "The servers are overloaded.", "server_is_overloaded"),
    rate: failure(429, "Rate limit reached on tokens per min. Try again in 2s.", "rate_limit_exceeded"),
    quota: variant.isCodex
      ? failure(429, "The usage limit has been reached", "usage_limit_reached", { plan_type: "plus" })
      : failure(429, "Quota used up: see plan and billing details.", "insufficient_quota"),
  },
});
