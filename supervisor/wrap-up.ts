import { type Agent, type Usage, NO_USAGE } from "../domain.ts";
import type { Cap } from "./budget.ts";

export const runningMsOf = ({ stint, status, since }: Agent, now: number): number =>
  stint.runningMs + (status === "running" ? now - since : 0);

/** Four fifths are gone, or two more turns like the last would use up the rest. */
const isNear = (used: number, perTurn: number, limit: number): boolean =>
  used >= 0.8 * limit || used + 2 * perTurn > limit;

/** The limit that the agent should be warned of before its next turn, if any. */
export function limitNearlyReached<Config>(
  { spec, stint }: Agent<Config>,
  runningMs: number,
  caps: Cap<Config>[],
  lastTurn: { ms: number; usage?: Usage },
): "budget" | "time" | "turn" | undefined {
  if (caps.some((cap) => isNear(cap.spent, cap.measure(lastTurn.usage ?? NO_USAGE), cap.limit))) return "budget";
  if (isNear(runningMs, lastTurn.ms, (spec.timeoutSeconds ?? Infinity) * 1000)) return "time";
  return isNear(stint.turns, 1, spec.maxTurns ?? Infinity) ? "turn" : undefined;
}
