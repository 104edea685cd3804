import type { Agent, Exit, Letter, Outcome, Result } from "../domain.ts";
import { statusAfter } from "./restart.ts";

/** What an agent settles with, given how it ended and what is left in its mailbox. */
export function outcomeOf(agent: Agent, exit: Exit, mailbox: readonly Letter[]): Outcome {
  const { kind: reason, cause, output = agent.progress.output ?? "" } = exit;
  const outcome: Outcome = { status: statusAfter(reason), reason, cause, output };
  if (exit.errorType) outcome.errorType = exit.errorType;
  if (exit.providerError) outcome.providerError = exit.providerError;
  if (exit.error) outcome.error = exit.error;
  if (exit.value !== undefined && outcome.status === "done") outcome.value = exit.value;
  if (exit.cap) outcome.cap = exit.cap;
  if (exit.stoppedBy) outcome.stoppedBy = exit.stoppedBy;
  if (agent.currentTask.wrappedUp) outcome.wrappedUp = agent.currentTask.wrappedUp;
  if (mailbox.length === 0) return outcome;
  const unread = mailbox.flatMap((letter) => (letter.kind === "result" ? worthPassingOn(letter.result) : []));
  if (unread.length > 0) outcome.unread = unread;
  return outcome;
}

/** A member that finished at the moment when its group stopped it counts as stopped, so a race has one winner. */
export function overruledByGroup(outcome: Outcome, { stopping }: Agent): Outcome {
  if (stopping?.kind !== "group" || outcome.status !== "done") return outcome;
  return { ...outcome, status: "stopped", reason: "group", cause: stopping.cause };
}

function worthPassingOn({ unread = [], ...result }: Result): Result[] {
  const isEmpty = result.status === "stopped" && !result.output && result.files.length === 0;
  return isEmpty ? unread : [result, ...unread];
}
