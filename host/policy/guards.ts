import type {
  BeforeAgentStartEvent,
  BeforeAgentStartEventResult,
  Extension,
  ExtensionContext,
  ExtensionRunner,
  MessageEndEvent,
  ToolCallEvent,
} from "@earendil-works/pi-coding-agent";
import { GUARD_BLOCKED, GUARD_UNANSWERED } from "../../prompts/policy.ts";
import type { Hook, HostCalls, Verdict } from "../../session/launch.ts";
import { actionsOf, emitterTo } from "../../session/pi-private.ts";
import { type Acting, notActing } from "./acting.ts";

/** The extensions that receive an event, and the context that they receive it with. */
export interface Audience {
  ctx: ExtensionContext;
  extensions: Extension[];
  context: ExtensionContext;
  acting: Acting;
}

/** Asks the user's current guards about a tool call. A guard that throws blocks the call. */
export async function askGuards(
  { shownAs, input: asked, callId, parentCallId }: Parameters<HostCalls["vet"]>[0],
  { ctx, extensions, context, acting }: Audience,
): Promise<Verdict> {
  const input = structuredClone(asked) as object;
  const event = { type: "tool_call", toolName: shownAs, toolCallId: callId, parentToolCallId: parentCallId, input };
  // One at a time, so that another guard's dialog cannot pass for the answer to this one's screen.
  for (const guard of extensions) {
    const result = await emitterTo(ctx, [guard], context).emitToolCall(event as ToolCallEvent);
    const { aborts } = acting;
    if (result?.block) return { block: { ...result, reason: result.reason || GUARD_BLOCKED }, aborts };
    if (acting.isUnanswered) return { block: { block: true, reason: GUARD_UNANSWERED }, aborts };
  }
  return { input: JSON.stringify(input) === JSON.stringify(asked) ? undefined : input, aborts: acting.aborts };
}

const forwarded = new WeakMap<ExtensionContext, Set<string>>();

/**
 * Forwards a message from `before_agent_start` to the main conversation's next prompt, unless it is there already. The
 * message is meant for that conversation, and its extension may not send it again.
 */
function forwardToMain(message: NonNullable<BeforeAgentStartEventResult["message"]>, ctx: ExtensionContext): void {
  const keyOf = ({ customType, content }: Pick<typeof message, "customType" | "content">): string =>
    JSON.stringify([customType, content]);
  const key = keyOf(message);
  const passed = forwarded.get(ctx) ?? new Set();
  if (passed.has(key)) return;
  forwarded.set(ctx, passed.add(key));
  if (ctx.sessionManager.getBranch().some((entry) => entry.type === "custom_message" && keyOf(entry) === key)) return;
  notActing(() => actionsOf(ctx).sendMessage(message, { deliverAs: "nextTurn" }));
}

type Emit = (runner: ExtensionRunner, event: never, ctx: ExtensionContext) => Promise<unknown>;

const filterContext: Emit = async (runner, { messages }) => ({ messages: await runner.emitContext(messages) });

/** How to emit each hook. Each function returns what a handler of that event would. */
const EMIT: Record<Hook, Emit> = {
  async before_agent_start(runner, event: BeforeAgentStartEvent, ctx) {
    const { messages, systemPromptOptions } = await runner.emitBeforeAgentStart(event, event.systemPromptOptions);
    for (const message of messages) forwardToMain(message, ctx);
    return systemPromptOptions;
  },
  context: filterContext,
  context_with_system: filterContext,
  before_provider_request: (runner, { payload }) => runner.emitBeforeProviderRequest(payload),
  before_provider_headers: (runner, { headers }) => runner.emitBeforeProviderHeaders(headers),
  tool_result: (runner, event) => runner.emitToolResult(event),
  tool_execution_end: (runner, event) => runner.emit(event),
  message_end: async (runner, event: MessageEndEvent) => ({
    message: (await runner.emitMessageEnd(event)) ?? event.message,
  }),
};

/** Passes a result or a request through the user's filters. */
export async function askFilters(
  event: { type: Hook },
  { ctx, extensions, context, acting }: Audience,
): Promise<ReturnType<HostCalls["hook"]>> {
  const value = await EMIT[event.type](emitterTo(ctx, extensions, context), event as never, ctx);
  return { value, aborts: acting.aborts };
}
