import type { Extension, ExtensionContext, ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { UNVETTED_RESULT } from "../prompts/policy.ts";
import { blankExtension } from "../session/extensions.ts";
import type { Link } from "../supervisor/link.ts";
import { hiddenUrls } from "./environment.ts";
import { translator } from "./paths.ts";
import type { GuardedEvent, Ruling } from "./protocol.ts";

/** A command can still find the worker's passwords in the environment that its process started with. */
function censor(event: unknown): Promise<unknown> {
  const { content, structuredContent } = event as ToolResultEvent;
  const urls = hiddenUrls();
  const shows = content.some((part) => part.type === "text" && urls.some(([url]) => part.text.includes(url)));
  return Promise.resolve(shows ? translator(urls)({ content, structuredContent }) : undefined);
}

/** On the worker: stands in for the guards, by asking them. If they cannot be asked, nothing passes. */
export function guardRelay(link: Link, events: GuardedEvent[]): Extension {
  const relay = blankExtension("<agent-tree-guards>");
  const ask = async (event: unknown, signal?: AbortSignal): Promise<unknown> => {
    const { input: current } = event as { input: Record<string, unknown> };
    const { result, input } = await link.call<Ruling>("guard", event, signal);
    // pi runs the tool with this very object.
    if (input) for (const key of Object.keys(current)) delete current[key];
    Object.assign(current, input);
    return result;
  };
  const withheld = { content: [{ type: "text", text: UNVETTED_RESULT }], details: {}, isError: true };
  // pi blocks a call whose handler throws, but lets such a result through.
  const handlers = {
    tool_call: (event: unknown, ctx: unknown) => ask(event, (ctx as ExtensionContext).signal),
    tool_result: (event: unknown) => ask(event).catch(() => withheld),
  };
  for (const event of events) relay.handlers.set(event, [handlers[event]]);
  relay.handlers.set("tool_result", [censor, ...(relay.handlers.get("tool_result") ?? [])]);
  return relay;
}
