// Anthropic Messages, and what that API refuses.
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

interface Block {
  type?: string;
  cache_control?: unknown;
  text?: string;
  thinking?: string;
  signature?: string;
  id?: string;
  tool_use_id?: string;
  is_error?: boolean;
  content?: Content;
  tool?: { name?: string; definition?: { name: string } };
}
type Content = string | Block[];

interface Tool extends Block {
  name: string;
  strict?: boolean;
  defer_loading?: boolean;
  input_schema: Record<string, unknown> & { properties?: object };
}

interface Message {
  role: Said["role"];
  content?: Content;
  output_config?: { effort?: string };
}

interface Body {
  model: string;
  max_tokens: number;
  tools?: Tool[];
  system?: Content;
  messages: Message[];
  thinking?: { type: string; budget_tokens?: number };
  output_config?: { effort?: string };
  thread?: { type: string; previous_message_id: string };
}

const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

const failure = (status: number, message = `scripted ${status}`): Failure => ({
  status,
  body: { type: "error", error: { type: ERROR_TYPES[status] ?? "api_error", message } },
});

const blocksOf = (content: Content = []): Block[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;
const ofType = (message: Message | undefined, type: string): Block[] =>
  blocksOf(message?.content).filter((block) => block.type === type);
const textOf = (content?: Content): string =>
  blocksOf(content)
    .map((block) => block.text ?? "")
    .join("\n");

function checkTools(tools: Tool[]): void {
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, "tools: two have the same name");
  demand(tools.filter(({ strict }) => strict).length <= 20, "tools: more than 20 are strict");
  for (const { name, input_schema: schema, strict } of tools) {
    demand(/^[\w-]{1,128}$/.test(name), `tools: bad name ${name}`);
    demand(schema.type === "object" && !schema.anyOf && !schema.oneOf && !schema.allOf, `${name}: not a plain object`);
    demand(!strict || schema.additionalProperties === false, `${name}: a strict schema must be closed`);
    for (const key of Object.keys(schema.properties ?? {})) {
      demand(/^[\w.-]{1,64}$/.test(key), `${name}: bad key ${key}`);
    }
  }
}

function checkMessages({ messages, model }: Body): void {
  const talk = messages.filter(({ role }) => role !== "system");
  demand(talk[0]?.role === "user" && talk.at(-1)?.role === "user", "messages: the user must speak first and last");
  const seen = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const at = `messages.${index}`;
    const blocks = blocksOf(message.content);
    demand(blocks.length > 0 || message.output_config, `${at}: no content`);
    for (const { text } of ofType(message, "text")) demand(text?.trim(), `${at}: blank text block`);
    for (const { thinking, signature } of ofType(message, "thinking")) {
      demand(signature === digest(model, thinking), `${at}: invalid signature in thinking block`);
    }
    const answers = ofType(messages[index + 1], "tool_result").map((block) => block.tool_use_id);
    for (const { id = "" } of ofType(message, "tool_use")) {
      demand(/^[\w-]+$/.test(id) && !seen.has(id), `${at}: tool_use id ${id} is malformed or repeated`);
      demand(answers.filter((each) => each === id).length === 1, `${at}: ${id} needs one tool_result right after it`);
      seen.add(id);
    }
    const asked = ofType(messages[index - 1], "tool_use").map(({ id }) => id);
    for (const [place, block] of ofType(message, "tool_result").entries()) {
      demand(asked.includes(block.tool_use_id), `${at}: tool_result without its tool_use`);
      demand(blocks[place] === block, `${at}: tool_result blocks must come first`);
      demand(!block.is_error || block.content?.length, `${at}: an error result needs content`);
    }
  }
}

/** A request that continues a thread sends only what is new. A thread can be continued once. */
function wholeBody(sent: Body, threads: Line["earlier"]): Body {
  if (sent.thread?.type !== "continue") return sent;
  const earlier = threads.get(sent.thread.previous_message_id) as Body | undefined;
  demand(earlier, "thread: unknown, or continued already");
  threads.delete(sent.thread.previous_message_id);
  return { ...earlier, ...sent, messages: [...earlier.messages, ...sent.messages] };
}

function read(sent: Body, line: Line): Reading {
  const body = wholeBody(sent, line.earlier);
  const { model, tools = [], system, messages, thinking, output_config: effort } = body;
  checkTools(tools);
  checkMessages(body);
  const allowance = thinking?.budget_tokens;
  demand(!allowance || (allowance >= 1024 && allowance < body.max_tokens), "thinking.budget_tokens is out of range");
  const sentBlocks = [sent.tools, sent.system, ...sent.messages.map(({ content }) => content)].flatMap(blocksOf);
  demand(sentBlocks.filter((block) => block.cache_control).length <= 4, "more than 4 blocks have cache_control");

  const said = messages.flatMap(({ role, content }) => blocksOf(content).map((block) => ({ role, ...block })));
  const names = new Set(tools.flatMap((tool) => (tool.defer_loading ? [] : tool.name)));
  for (const { type, tool } of said) {
    if (type === "tool_addition") names.add(tool?.definition?.name ?? "");
    if (type === "tool_removal") names.delete(tool?.name ?? "");
  }
  // Thinking settings are part of what is cached from the first message on.
  const blocks = [...tools, ...blocksOf(system), { thinking, effort } as Block, ...said];
  return {
    wire: body,
    model,
    tools: [...names],
    effort: (messages.findLast((message) => message.output_config)?.output_config ?? effort)?.effort,
    maxTokens: body.max_tokens,
    talk: [
      { role: "system", text: textOf(system) },
      ...said.map(({ role, type, text = "", content }): Said => {
        return type === "tool_result" ? { role: "tool", text: textOf(content) } : { role, text };
      }),
    ],
    cacheable: {
      scope: model,
      blocks: blocks.map(({ cache_control: _, ...unmarked }) => unmarked),
      isStop: (index) => blocks[index]?.cache_control !== undefined,
      lookBack: 20,
    },
    write: (answering) => write(body, line, answering),
  };
}

async function write(body: Body, line: Line, { reply, usage, outputTokens, pieces }: Answering): Promise<() => void> {
  const { model } = body;
  const id = newId("msg");
  const content: Block[] = [];
  const open = (block: object): void =>
    line.send({ type: "content_block_start", index: content.length, content_block: block });
  const add = (delta: object): void => line.send({ type: "content_block_delta", index: content.length, delta });
  const shut = (block: Block): void => line.send({ type: "content_block_stop", index: content.push(block) - 1 });

  const counts = {
    input_tokens: usage.total - usage.read - usage.written,
    cache_read_input_tokens: usage.read,
    cache_creation_input_tokens: usage.written,
    output_tokens: 1,
  };
  line.send({ type: "message_start", message: { id, role: "assistant", model, content: [], usage: counts } });
  if (body.thinking && body.thinking.type !== "disabled") {
    const thinking = `Thoughts for ${id}.`;
    const signature = digest(model, thinking);
    open({ type: "thinking", thinking: "" });
    await keepAlive(reply, line, { type: "ping" });
    add({ type: "thinking_delta", thinking });
    add({ type: "signature_delta", signature });
    shut({ type: "thinking", thinking, signature });
  }
  if (reply.text) {
    open({ type: "text", text: "" });
    for await (const text of pieces) add({ type: "text_delta", text });
    shut({ type: "text", text: reply.text });
  }
  return () => {
    for (const [name, input] of reply.calls ?? []) {
      const call = { type: "tool_use", id: newId("toolu"), name, input };
      open({ ...call, input: {} });
      add({ type: "input_json_delta", partial_json: JSON.stringify(input) });
      shut(call);
    }
    const reason = reply.finish === "length" ? "max_tokens" : (reply.finish ?? (reply.calls ? "tool_use" : "end_turn"));
    line.send({ type: "message_delta", delta: { stop_reason: reason }, usage: { output_tokens: outputTokens } });
    line.send({ type: "message_stop" });
    if (body.thread) line.earlier.set(id, { ...body, messages: [...body.messages, { role: "assistant", content }] });
  };
}

export const anthropic: Format = {
  path: "",
  read: (sent, _incoming, line) => read(sent as Body, line),
  failure,
  overflow: (tokens, limit) => failure(400, `prompt is too long: ${tokens} tokens > ${limit} maximum`),
  errors: {
    overloaded: failure(529, "Overloaded"),
    rate: failure(429, "Over the rate limit of input tokens per minute."),
    quota: failure(400, "The credit balance is too low. See Plans & Billing."),
  },
};
