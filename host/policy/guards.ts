import { isDeepStrictEqual } from "node:util";
import type {
  BeforeAgentStartEvent,
  Extension,
  ExtensionContext,
  ExtensionRunner,
  ToolCallEvent,
} from "@earendil-works/pi-coding-agent";
import { GUARD_BLOCKED, GUARD_UNANSWERED } from "../../prompts/policy.ts";
import type { Hook, HostCalls, Verdict } from "../../session/launch.ts";
import { emitterTo } from "../../session/pi-private.ts";
import type { Acting } from "./acting.ts";

/** The extensions that hear an event, and what they hear it with. */
export interface Audience {
  ctx: ExtensionContext;
  extensions: Extension[];
  context: ExtensionContext;
  acting: Acting;
}

/** Puts a tool call to the user's guards, as they are set at this moment. One that throws blocks the call. */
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
  return { input: isDeepStrictEqual(input, asked) ? undefined : input, aborts: acting.aborts };
}

type Emit = (runner: ExtensionRunner, event: never) => Promise<unknown>;

const filterContext: Emit = async (runner, { messages }) => ({ messages: await runner.emitContext(messages) });

/** Each answers as a handler of that event would. */
const EMIT: Record<Hook, Emit> = {
  // The messages that handlers return speak to the main conversation, as "carry out the plan" does, and are left out.
  before_agent_start: async (runner, event: BeforeAgentStartEvent) =>
    (await runner.emitBeforeAgentStart(event, event.systemPromptOptions)).systemPromptOptions,
  context: filterContext,
  context_with_system: filterContext,
  before_provider_request: (runner, { payload }) => runner.emitBeforeProviderRequest(payload),
  before_provider_headers: (runner, { headers }) => runner.emitBeforeProviderHeaders(headers),
  tool_result: (runner, event) => runner.emitToolResult(event),
  message_end: async (runner, event) => ({ message: await runner.emitMessageEnd(event) }),
};

/** Puts a result or a request to the user's filters. */
export async function askFilters(
  event: { type: Hook },
  { ctx, extensions, context, acting }: Audience,
): Promise<ReturnType<HostCalls["hook"]>> {
  const value = await EMIT[event.type](emitterTo(ctx, extensions, context), event as never);
  return { value, aborts: acting.aborts };
}
