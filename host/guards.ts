import type { Extension, ExtensionContext, ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { GUARD_BLOCKED } from "../prompts/policy.ts";
import { type Ask, dialogsBy } from "../session/dialogs.ts";
import type { Verdict } from "../session/launch.ts";
import { extensionsOf } from "../session/pi-private.ts";
import { type TreeAgent, directoryOf } from "./config.ts";
import type { Host } from "./host.ts";

/** The events that a child's own instance of an extension hears just as the main conversation's does. */
const COMMON_EVENTS = new Set(["tool_call", "session_start", "session_shutdown"]);

/** Whether the main conversation's instance may know something that a fresh one does not, such as "plan mode is on". */
const hasSwitch = ({ commands, shortcuts, tools, handlers }: Extension): boolean =>
  commands.size + shortcuts.size + tools.size > 0 || [...handlers.keys()].some((event) => !COMMON_EVENTS.has(event));

/**
 * Puts a child's call to the main conversation's own guards, as they are set at this moment. They can only block it:
 * the child's instances of them come next, and those are the ones that may rewrite its input.
 */
export async function askMainGuards(
  host: Host,
  agent: TreeAgent,
  { name, input, callId }: { name: string; input: unknown; callId: string },
  signal: AbortSignal,
): Promise<Verdict> {
  const { ctx } = await host.socket.ready();
  const inherited = await host.inheritor.extensions();
  const guards = extensionsOf(ctx)
    // A child cannot load what an SDK program passed to pi as a function.
    .filter((each) => each.path.startsWith("<inline") || (inherited.includes(each.path) && hasSwitch(each)))
    .flatMap(({ handlers }) => handlers.get("tool_call") ?? []);
  const answered: Verdict["answered"] = [];
  if (guards.length === 0) return { answered };

  const ask: Ask = async (dialog, until) => {
    const answer = await host.dialogs.ask(agent, dialog, until);
    answered.push({ dialog, answer });
    return answer;
  };
  const ui = { ...ctx.ui, ...dialogsBy(ask, () => signal), notify: () => {}, custom: () => Promise.resolve() };
  const ownParts = Object.getOwnPropertyDescriptors({ cwd: directoryOf(agent), ui, signal, abort: () => {} });
  const asChild = Object.create(ctx, ownParts) as ExtensionContext;
  const event = {
    type: "tool_call",
    toolName: name,
    toolCallId: callId,
    input: structuredClone(input),
  } as ToolCallEvent;
  for (const guard of guards) {
    const result = (await guard(event, asChild)) as ToolCallEventResult | undefined;
    if (result?.block) return { answered, reason: result.reason || GUARD_BLOCKED };
  }
  return { answered };
}
