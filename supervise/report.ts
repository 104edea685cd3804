/** Results as text, where there is no terminal UI to draw them. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Result } from "../domain.ts";
import { pathOf } from "../format.ts";
import { answer } from "../host/answers.ts";
import { type TreeAgent, configOf } from "../host/config.ts";
import type { Services } from "../host/services.ts";
import { causeOf, partsOf } from "./looks.ts";
import { noteOf, personNotes } from "./notes.ts";

/** The agent is done, and if its work was to land, it has. */
export const hasSucceeded = (agent: TreeAgent, result: Result): boolean =>
  result.status === "done" && !noteOf(result, "notLanded") && !(configOf(agent).apply && noteOf(result, "stranded"));

function verdictOf(agent: TreeAgent, result: Result): string {
  const { status, cause, providerError, stoppedBy } = result;
  const name = pathOf(agent);
  if (status === "done")
    return hasSucceeded(agent, result) ? `${name} is done.` : `${name} is done, but its work did not land.`;
  // A check's output is part of the cause, and must not be cut to a line.
  const why = cause && !providerError && !stoppedBy ? cause : causeOf(result);
  return `${name} ${status}${why && ":"} ${why}`.trim();
}

/** Tells of an agent that has settled: the user's own in full, and in a script any other that had trouble. */
export function report(
  place: Services & { ctx: ExtensionContext },
  agent: TreeAgent,
  result: Result,
  isOwn: boolean,
): void {
  const { state, connection, ctx } = place;
  const isGood = hasSucceeded(agent, result);
  if (!isOwn && isGood && !noteOf(result, "refused")) return;
  const output = isOwn ? partsOf(state.results.wholeText(result)).join("\n\n") : "";
  const isAnswer = result.status === "done";
  if (output && isAnswer) answer(ctx, output);
  const details = [...personNotes(result), ...(output && !isAnswer ? [`Its last words: ${output}`] : [])];
  const text = [verdictOf(agent, result), ...details].join("\n").replaceAll("\n", "\n  ");
  if (isGood && ctx.hasUI) answer(ctx, text);
  else if (!isGood || details.length > 0) connection.warn(text);
}
