import type { EventBus } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../system/files.ts";

export interface OfferedDirectory {
  directory: string;
  /** The offering package's package.json. Default: the nearest one above `directory`. */
  manifest?: string;
}

/** Follows the preset directories that other extensions offer on one session's event bus. */
export function watchOffers(events: EventBus): () => OfferedDirectory[] {
  const offers = new Map<string, OfferedDirectory>();
  events.on("agent-tree:presets:register", (data) => {
    const offer = toOffer(data);
    offers.set(offer.directory, offer);
  });
  events.on("agent-tree:presets:unregister", (data) => void offers.delete(toOffer(data).directory));
  // Extensions that loaded before us registered while nobody listened, so ask them to register again.
  events.emit("agent-tree:presets:discover", {});
  return () => [...offers.values()];
}

/** Throws on a malformed offer. pi reports what a listener throws, and carries on. */
function toOffer(data: unknown): OfferedDirectory {
  if (!isRecord(data) || typeof data.directory !== "string") {
    throw new Error("Expected { directory: string, manifest?: string }.");
  }
  const manifest = typeof data.manifest === "string" ? data.manifest : undefined;
  return { directory: data.directory, manifest };
}
