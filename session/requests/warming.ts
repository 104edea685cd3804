/** pi keeps a prompt cache warm by repeating the last request. These hooks tell pi when another request will follow. */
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

/**
 * For a conversation that is sure to go on: warms if that is cheaper than a miss. Never overrides pi's choice to warm.
 */
export function warmIfCheaper(event: CacheWarmingDecisionEvent): CacheWarmingDecisionEventResult | undefined {
  return event.action === "stop" && event.warmCost < event.missCost ? { action: "warm" } : undefined;
}

/**
 * Decides on warming for an agent's session. A "stop" here is final, so the cost is weighed later, when the request
 * asks the supervisor for a permit. `currentMode` reads the user's setting, as the session has only a copy from its
 * start.
 */
export function warmingExtension(currentMode: () => Promise<CacheWarmingMode | undefined>): Extension {
  const extension = blankExtension("<agent-tree-warming>");
  handle(extension, "cache_warming_decision", async (_event, ctx) => {
    const mode = await currentMode();
    return { action: mode === "off" || (mode === "streaming" && ctx.isIdle()) ? "stop" : "warm" };
  });
  return extension;
}
