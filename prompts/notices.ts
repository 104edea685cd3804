/** The supervisor's notices, as a model reads them. */
import type { Notice } from "../domain.ts";
import { labelOf } from "../format.ts";
import { pausedRoster } from "./status.ts";

export function describeNotice(notice: Notice): string {
  if (notice.kind === "letGo") {
    return "The user has left. Go on with your task from where you were, and follow what the user told you. If the task is complete, or the user called it off, give your final report.";
  }
  if (notice.kind === "inputKept") {
    return `${labelOf(notice.source)} is done, and its result is kept for the agents that run after it. ${pausedRoster(notice.paused)}`;
  }
  return notice.kind === "limitNear"
    ? `You are close to your ${notice.limit} limit. Wrap up now: reply with what you have, and say what is left to do.`
    : `Your ${notice.limit} limit has been raised. Any earlier notice to finish early for it no longer holds.`;
}
