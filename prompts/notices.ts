/** The supervisor's notices, as a model reads them. */
import type { Notice } from "../domain.ts";
import { labelOf } from "../format.ts";
import { pausedRoster } from "./status.ts";

export function describeNotice(notice: Notice): string {
  if (notice.kind === "inputKept") {
    return `${labelOf(notice.source)} is done, and its result is kept for the agents that run after it. ${pausedRoster(notice.paused)}`;
  }
  return notice.kind === "limitNear"
    ? `You are close to your ${notice.limit} limit. Wrap up now: reply with what you have, and say what is left to do.`
    : `Your ${notice.limit} limit has been raised. Any earlier notice to finish early for it no longer holds.`;
}
