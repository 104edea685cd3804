import type { AssistantMessage } from "@earendil-works/pi-ai";
import type {
  BeforeAgentStartEvent,
  Extension,
  ExtensionContext,
  MessageEndEvent,
} from "@earendil-works/pi-coding-agent";
import { NO_USAGE } from "../domain.ts";
import { UNVETTED_RESULT } from "../prompts/policy.ts";
import { confinedText } from "./confinement/confinement.ts";
import type { CallHost, Hook, Launch } from "./launch.ts";
import { handle } from "./pi-private.ts";
import { toPiUsage } from "./usage.ts";

const WITHHELD = { content: [{ type: "text", text: UNVETTED_RESULT }], details: {}, isError: true };

/**
 * Stands in for the user's filters, by asking the main conversation's live extensions. pi goes on unfiltered when a
 * handler throws, so here a failure withholds the result or ends the turn.
 */
export function relayHooks(relay: Extension, launch: Launch, call: CallHost): void {
  let hooks = launch.hooks;

  /**
   * An extension may add a handler at any time. Checking first avoids sending the whole conversation when none listens.
   */
  const refresh = async (): Promise<void> => {
    hooks = await call("hooks", null).catch(() => hooks);
  };
  const ask = async (event: { type: Hook }, ctx: ExtensionContext): Promise<unknown> => {
    const { value, aborts } = await call("hook", event);
    if (aborts) ctx.abort();
    return value;
  };
  const askOrAbort = (event: { type: Hook }, ctx: ExtensionContext): Promise<unknown> =>
    ask(event, ctx).catch(() => ctx.abort());

  handle<BeforeAgentStartEvent>(relay, "before_agent_start", async (event, ctx) => {
    const options = event.systemPromptOptions;
    const { confinement, cwd } = launch;
    if (hooks.includes(event.type)) Object.assign(options, await askOrAbort(withoutPrompt(event), ctx));
    if (!confinement) return;
    const confined = (text: string): string => confinedText(confinement, cwd, text);
    for (const [name, text] of Object.entries(options.sections)) options.sections[name] = confined(text);
    options.appendSystemPrompt = confined(options.appendSystemPrompt);
    options.forceSystemPrompt &&= confined(options.forceSystemPrompt);
  });

  handle<{ type: Hook }>(relay, "context_with_system", async (event, ctx) => {
    await refresh();
    return hooks.includes("context") || hooks.includes(event.type) ? askOrAbort(event, ctx) : undefined;
  });

  handle<{ type: Hook; payload: unknown }>(relay, "before_provider_request", async (event, ctx) => {
    if (!hooks.includes(event.type)) return undefined;
    const kept: unknown[] = [];
    const asJson = { ...event, payload: setAside(event.payload, kept) };
    return putBack(await askOrAbort(asJson, ctx), kept);
  });

  handle<{ type: Hook; headers: Record<string, unknown> }>(relay, "before_provider_headers", async (event, ctx) => {
    const headers = hooks.includes(event.type) && (await askOrAbort(event, ctx));
    if (headers) replaceFields(event.headers, headers);
  });

  handle<{ type: Hook }>(relay, "tool_result", async (event, ctx) => {
    await refresh();
    return hooks.includes(event.type) ? ask(event, ctx).catch(() => WITHHELD) : undefined;
  });

  handle<{ type: Hook }>(relay, "tool_execution_end", async (event) => {
    if (hooks.includes(event.type)) await call("hook", event).catch(() => {});
  });

  // An agent's task and mail are not what the user typed, so only results and replies are passed on.
  handle<MessageEndEvent>(relay, "message_end", async (event, ctx) => {
    const { message } = event;
    if (!hooks.includes(event.type)) return undefined;
    if (message.role === "toolResult") return ask(event, ctx).catch(() => ({ message: { ...message, ...WITHHELD } }));
    if (message.role !== "assistant" || message.content.length === 0) return undefined;
    // An extension that adds up usage would count the reply as the main conversation's own.
    const unbilled = { ...event, message: { ...message, usage: toPiUsage(NO_USAGE) } };
    const filtered = (await askOrAbort(unbilled, ctx)) as { message?: AssistantMessage } | undefined;
    return filtered?.message && { message: { ...message, content: filtered.message.content } };
  });
}

/** Drops the rendered system prompt: it is costly to build, and the host renders it again from the options. */
function withoutPrompt(event: BeforeAgentStartEvent): BeforeAgentStartEvent {
  const keys = Object.keys(event).filter((key) => key !== "systemPrompt") as (keyof BeforeAgentStartEvent)[];
  return Object.fromEntries(keys.map((key) => [key, event[key]])) as unknown as BeforeAgentStartEvent;
}

/** Replaces an object's fields in place, because pi keeps using the same object. */
export function replaceFields(target: Record<string, unknown>, source: object): void {
  const fields = { ...source };
  for (const key of Object.keys(target)) delete target[key];
  Object.assign(target, fields);
}

const KEPT = "agent-tree:kept";

const isPlain = (value: object): boolean => [Object.prototype, null].includes(Object.getPrototypeOf(value) as null);

function isJson(value: unknown): boolean {
  if (typeof value !== "object" || !value) return true;
  return (Array.isArray(value) || isPlain(value)) && Object.values(value).every(isJson);
}

function mapChildren(value: object, change: (child: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map(change);
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, change(child)]));
}

/**
 * Moves values that JSON would break, such as bytes or a signal, out of a payload into `kept`. `putBack` restores them.
 */
function setAside(value: unknown, kept: unknown[]): unknown {
  if (typeof value !== "object" || !value || isJson(value)) return value;
  if (!Array.isArray(value) && !isPlain(value)) return { [KEPT]: kept.push(value) - 1 };
  return mapChildren(value, (child) => setAside(child, kept));
}

function putBack(value: unknown, kept: unknown[]): unknown {
  if (typeof value !== "object" || !value || kept.length === 0) return value;
  if (KEPT in value) return kept[value[KEPT] as number];
  return mapChildren(value, (child) => putBack(child, kept));
}
