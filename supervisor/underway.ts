/** The charge for requests that were with a provider when the supervisor's own process died. */
import type { AgentId } from "../domain.ts";
import type { Charge, StoredEvent } from "./events.ts";

/** Follows a replay. An agent's `underway` event holds until its next `underway` or `spent`. */
export function followUnderway(underway: Map<AgentId, Charge[]>, event: StoredEvent): void {
  if (event.type === "spent") underway.delete(event.id);
  else if (event.type === "underway" && event.requests.every(({ usage }) => usage.cost >= 0))
    underway.set(event.id, event.requests);
}
