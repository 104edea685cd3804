/** pi keeps a session's prompt cache by repeating its last request. It only lacks the knowledge that another will come. */
import type { SimpleStreamOptions } from "@earendil-works/pi-ai";
import type {
  CacheWarmingDecisionEvent,
  CacheWarmingDecisionEventResult,
  CacheWarmingMode,
  Extension,
} from "@earendil-works/pi-coding-agent";
import { blankExtension, handle } from "../pi-private.ts";

export const isWarming = ({ maxTokens, disableContinuation }: SimpleStreamOptions): boolean =>
  maxTokens === 1 && disableContinuation === true;

/** For a conversation that is sure to go on. Where pi would warm anyway, other extensions keep their say. */
export function warmIfCheaper(event: CacheWarmingDecisionEvent): CacheWarmingDecisionEventResult | undefined {
  return event.action === "stop" && event.warmCost < event.missCost ? { action: "warm" } : undefined;
}

/**
 * For an agent's session. The supervisor weighs the cost as the request asks for its permit, since a "stop" here is final.
 * The session's own settings are those of its start, so `currentMode` asks for the user's.
 */
export function warmingExtension(currentMode: () => Promise<CacheWarmingMode | undefined>): Extension {
  const extension = blankExtension("<agent-tree-warming>");
  handle(extension, "cache_warming_decision", async (_event, ctx) => {
    const mode = await currentMode();
    return { action: mode === "off" || (mode === "streaming" && ctx.isIdle()) ? "stop" : "warm" };
  });
  return extension;
}
