/** Estimates what a request will use, and which prefixes of its prompt a provider may have cached. */
import { createHash } from "node:crypto";
import {
  type Api,
  type AssistantMessage,
  type Message,
  type Model,
  type SimpleStreamOptions,
  getCurrentSystemPrompt,
  getCurrentTools,
  getPromptCacheTtlMs,
} from "@earendil-works/pi-ai";
import { estimateTokens } from "@earendil-works/pi-coding-agent";
import type { Usage } from "../../domain.ts";
import type { Estimate, Prefix } from "../../supervisor/runner.ts";
import { modelName } from "../../format.ts";
import { piecesOf } from "./prompt-layout.ts";
import { priced, promptTokensOf } from "../usage.ts";

/** The expected size of a reply, until the agent has an earlier reply to go by. */
const TYPICAL_REPLY_TOKENS = 1000;

export interface Request {
  model: Model<Api>;
  messages: Message[];
  options: SimpleStreamOptions;
}

/** What is known of a conversation beyond its messages. */
export interface Background {
  /** Whether the system prompt is sent in pieces. */
  splits?: boolean;
  /** On a fork's first request: how many of the messages are its parent's. */
  inherited?: number;
  /** On a run's first request: how many of the messages were sent to this model before, and when. */
  sent?: { count: number; at: number };
}

/** Which changes a model takes in mid-conversation, and so without losing its cached prefix. */
interface Tolerances {
  supportsMidConvoSystemMessages?: boolean;
  supportsMidConvoToolChanges?: boolean;
  supportsAdditionalTools?: boolean;
  supportsMidConvoEffort?: boolean;
}

export const tolerancesOf = (model: Model<Api>): Tolerances => (model.compat ?? {}) as Tolerances;

const takesToolChanges = (model: Model<Api>): boolean => {
  const { supportsMidConvoSystemMessages, supportsMidConvoToolChanges, supportsAdditionalTools } = tolerancesOf(model);
  return Boolean(supportsMidConvoSystemMessages && (supportsMidConvoToolChanges || supportsAdditionalTools));
};

/** OpenAI and others cache without declaring it, but their prices show it. */
const hasCachePrice = ({ promptCache, cost }: Model<Api>): boolean => promptCache !== undefined || cost.cacheRead > 0;

/** Whether one more tool would cost a fork its parent's cached conversation. */
export const losesCacheWithTools = (model: Model<Api>): boolean => hasCachePrice(model) && !takesToolChanges(model);

/**
 * The latest reply whose token count still describes the messages before it. A compaction invalidates earlier counts.
 */
export function lastCounted(messages: Message[]): AssistantMessage | undefined {
  let latest = -Infinity;
  let found: AssistantMessage | undefined;
  for (const message of messages) {
    const isWhole = message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted";
    if (isWhole && message.timestamp >= latest && promptTokensOf(message.usage) > 0) found = message;
    latest = Math.max(latest, message.timestamp);
  }
  return found;
}

/** Whether the request is cached. A model with no price for cached tokens counts if it has reported cache reads. */
export function hasCache({ model, messages, options }: Request): boolean {
  if (options.cacheRetention === "none") return false;
  const hasRead = (message: Message): boolean =>
    message.role === "assistant" && message.model === model.id && message.usage.cacheRead > 0;
  return hasCachePrice(model) || messages.some(hasRead);
}

export function estimate(request: Request, background: Background = {}): Omit<Estimate, "turn"> {
  const { model, messages, options } = request;
  const last = lastCounted(messages);
  const output = Math.min(options.maxTokens ?? Infinity, last?.usage.output || TYPICAL_REPLY_TOKENS);
  const basics = { model: modelName(model), reply: priced(model, { output }) };
  const sizes = sizesOf(messages, last);
  const total = sizes.at(-1) ?? 0;
  if (!hasCache(request)) return { ...basics, prompt: priced(model, { input: total }) };

  const lifeMs = getPromptCacheTtlMs(model, options);
  const isLong = lifeMs !== undefined && lifeMs > (model.promptCache?.short ?? Infinity) * 1000;
  const paysToWrite = model.cost.cacheWrite > 0 && (lifeMs !== undefined || Boolean(last?.usage.cacheWrite));
  function reading(tokens: number): Usage {
    const cacheRead = Math.min(tokens, total);
    const rest = total - cacheRead;
    const unread = paysToWrite ? { cacheWrite: rest, cacheWrite1h: isLong ? rest : 0 } : { input: rest };
    return priced(model, { cacheRead, ...unread });
  }
  const prefixes = breakpointsOf(request, sizes, background).map(({ tokens, ...stop }) => ({
    ...stop,
    hit: reading(tokens),
  }));
  return { ...basics, prompt: reading(0), cache: { prefixes, lifeMs } };
}

/** The tokens up to the end of each message. From the last reply on, the provider's count stands in for ours. */
function sizesOf(messages: Message[], last: AssistantMessage | undefined): number[] {
  let guessed = 0;
  let counted = 0;
  return messages.map((message, index) => {
    const tokens = estimateTokens(message);
    guessed += tokens;
    counted += message === last ? last.usage.output : tokens;
    if (last && messages[index + 1] === last) counted = promptTokensOf(last.usage);
    // Not every provider sends a reply's reasoning back in, and an extension may have shortened the messages.
    return Math.min(counted, guessed * 2);
  });
}

/** The tools and system prompt that precede the conversation. Changes that a model cannot take midway are folded in. */
export function headOf(model: Model<Api>, messages: Message[]): { tools: string; system: string } {
  const first = messages.slice(0, 1);
  const tools = getCurrentTools(takesToolChanges(model) ? first : messages);
  return {
    tools: JSON.stringify(tools.map(({ name, description, parameters }) => [name, description, parameters])),
    system: getCurrentSystemPrompt(tolerancesOf(model).supportsMidConvoSystemMessages ? first : messages),
  };
}

/** The thinking level that is part of the cached prefix. Codex keeps the one that the conversation began with. */
export function levelOf(model: Model<Api>, messages: Message[], reasoning = "off"): string {
  if (!tolerancesOf(model).supportsMidConvoEffort) return reasoning;
  if (model.api !== "openai-codex-responses") return "";
  return messages.find((message) => message.role === "assistant")?.thinkingLevel ?? reasoning;
}

type Breakpoint = Omit<Prefix, "hit"> & { tokens: number };

/** The points at which a cache entry may end: this request's, the previous one's, a sibling's or the parent's. */
function breakpointsOf(
  request: Request,
  sizes: number[],
  { splits = false, inherited, sent }: Background,
): Breakpoint[] {
  const { model, messages, options } = request;
  const level = levelOf(model, messages, options.reasoning);
  const { tools, system } = headOf(model, messages);
  const hash = createHash("sha256").update(modelName(model)).update(tools);
  const breakpoints: Breakpoint[] = [];
  const addBreakpoint = (tokens: number, usedAt?: number): void => {
    breakpoints.push({ key: hash.copy().digest("base64"), tokens, usedAt });
  };

  // Anthropic keeps the tools and the system prompt across thinking levels.
  if (model.api !== "anthropic-messages") hash.update(level);
  let chars = tools.length;
  for (const piece of piecesOf(system, splits)) {
    hash.update(piece);
    chars += piece.length;
    addBreakpoint(Math.ceil(chars / 4));
  }
  hash.update(level);

  const ends = new Set([messages.findLastIndex(({ role }) => role === "assistant"), inherited, sent?.count]);
  for (const [index, message] of messages.entries()) {
    if (index > 0 || message.role !== "system") hash.update(contentOf(message));
    const count = index + 1;
    if (ends.has(count) || count === messages.length)
      addBreakpoint(sizes[index] ?? 0, count === sent?.count ? sent.at : undefined);
  }
  return breakpoints;
}

const contentOf = (message: Message): string =>
  JSON.stringify(message.role === "system" ? { ...message, timestamp: 0 } : [message.role, message.content]);
