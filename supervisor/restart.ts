import type { AgentSpec, Exit, SettledStatus } from "../domain.ts";

const DEFAULT_MAX_RESTARTS = 2;
const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;

export type Action = { type: "settle"; status: SettledStatus } | { type: "restart"; delayMs: number; model?: string };

export function statusAfter(exit: Exit["kind"]): SettledStatus {
  if (exit === "finished" || exit === "handoff") return "done";
  return exit === "fatal" || exit === "transient" ? "failed" : "stopped";
}

/** The whole restart policy. */
export function actionFor(
  exit: Exit["kind"],
  restarts: number,
  { maxRestarts = DEFAULT_MAX_RESTARTS, fallbackModels = [] }: Pick<AgentSpec, "maxRestarts" | "fallbackModels">,
): Action {
  if (exit === "transient" && restarts < maxRestarts) {
    const delayMs = Math.min(FIRST_BACKOFF_MS * 2 ** restarts, LONGEST_BACKOFF_MS);
    return { type: "restart", delayMs, model: fallbackModels[restarts] };
  }
  return { type: "settle", status: statusAfter(exit) };
}
