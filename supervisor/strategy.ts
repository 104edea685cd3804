import type { Exit, Outcome, SettledStatus, Strategy } from "../domain.ts";

/** What happened to one member of a group: it restarted, or it settled this way. */
export type MemberEvent = "restarted" | SettledStatus;

/** Whether another member was spawned before or after that one. */
export type Position = "earlier" | "later";

export type Effect = "restart" | "stop" | "none";

export const STRATEGIES: readonly Strategy[] = ["one_for_one", "one_for_all", "rest_for_one", "race"];

/** The whole of the strategies: what an event of one member means for another, unsettled member. */
export function effectOf(strategy: Strategy, event: MemberEvent, other: Position): Effect {
  if (strategy === "race") return event === "done" ? "stop" : "none";
  const isTied = strategy === "one_for_all" || (strategy === "rest_for_one" && other === "later");
  if (!isTied || event === "done") return "none";
  return event === "restarted" ? "restart" : "stop";
}

/** How the members end that are stopped because this one has settled. */
export const exitBecauseOf = (name: string, { status }: Outcome): Exit => ({
  kind: "group",
  cause: status === "done" ? `${name} won the race.` : `${name} of its group ended ${status}.`,
});
