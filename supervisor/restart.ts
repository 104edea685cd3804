import type { Agent, AgentSpec, Exit, SettledStatus, CurrentTask } from "../domain.ts";

const DEFAULT_MAX_RESTARTS = 2;
const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;
/** A fault that comes this many turns after the last restart is taken to have nothing to do with it. */
const TURNS_TO_RECOVER = 5;

export type Action = { type: "settle"; status: SettledStatus } | { type: "restart"; delayMs: number };

export function statusAfter(exit: Exit["kind"]): SettledStatus {
  if (exit === "finished" || exit === "handoff") return "done";
  return exit === "fatal" || exit === "transient" ? "failed" : "stopped";
}

/** The whole restart policy. */
export function actionFor(
  exit: Exit["kind"],
  restarts: number,
  { maxRestarts = DEFAULT_MAX_RESTARTS }: Pick<AgentSpec, "maxRestarts">,
  retryAfterMs?: number,
): Action {
  if (exit === "transient" && restarts < maxRestarts) {
    const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** restarts, LONGEST_BACKOFF_MS);
    // A delay read from a header that is missing or a date is NaN.
    const isAsked = retryAfterMs !== undefined && Number.isFinite(retryAfterMs) && retryAfterMs >= 0;
    return { type: "restart", delayMs: isAsked ? retryAfterMs : backoffMs };
  }
  return { type: "settle", status: statusAfter(exit) };
}

export function countRestart(currentTask: CurrentTask): void {
  currentTask.restarts++;
  currentTask.recentRestarts++;
  currentTask.restartedAtTurn = currentTask.turns;
}

export function countTurn(currentTask: CurrentTask): void {
  currentTask.turns++;
  if (currentTask.turns - currentTask.restartedAtTurn >= TURNS_TO_RECOVER) currentTask.recentRestarts = 0;
}

export const fallbacksLeft = ({ spec, currentTask, model }: Agent): string[] =>
  spec.fallbackModels?.slice(currentTask.fallbacks).filter((fallback) => fallback !== model) ?? [];

export function switchModel(agent: Agent, model: string | undefined): void {
  const { spec, currentTask } = agent;
  const index = model ? (spec.fallbackModels?.indexOf(model, currentTask.fallbacks) ?? -1) : -1;
  if (index >= 0) currentTask.fallbacks = index + 1;
  agent.model = model;
}
