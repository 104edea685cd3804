import type { Message, Notice } from "../domain.ts";
import { oneLine, someOf } from "../format.ts";
import type { Cue } from "../session/cues.ts";
import { namesOf } from "./text.ts";

/** What the supervisor or the host told an agent, as a person reads it. */

export interface Told {
  headline: string;
  /** Shown under the headline. Its end matters most. */
  details?: string;
}

function wordNotice(notice: Notice): string {
  switch (notice.kind) {
    case "limitNear":
      return `Told to wrap up: its ${notice.limit} limit is near`;
    case "limitRaised":
      return `Told that its ${notice.limit} limit was raised`;
    case "letGo":
      return "Told to go on with its task";
    case "inputKept":
      return `The result of ${notice.source.name} is kept for paused agents: ${namesOf(notice.paused, 5)}`;
  }
}

function wordCue(cue: Cue): Told {
  switch (cue.kind) {
    case "resume":
      return { headline: "Resumed" };
    case "goOn":
      return { headline: wordNotice({ kind: "letGo" }) };
    case "compacted":
      return { headline: "Told to go on after the compaction" };
    case "emptyReply":
      return { headline: "Asked again: its reply was empty" };
    case "loop":
      return { headline: "Warned that it repeats the same calls" };
    case "capRaised":
      return { headline: "Told to go on: the cap that stopped it was raised" };
    case "correction":
      return { headline: "Its answer was sent back", details: cue.problems.join("\n") };
    case "checkFailed":
      return { headline: "The output of the check was sent back to it" };
    case "conflicts":
      return { headline: `Asked to resolve conflicts in ${someOf(cue.paths, 5)}` };
    case "paused":
      return { headline: `Reminded of its paused agents: ${someOf(cue.names, 5)}` };
    case "shell":
      return { headline: `You ran ${oneLine(cue.run.command)}`, details: cue.run.output };
  }
}

/** Undefined for words that are somebody's own, such as an extension's. */
export function toldIn({ cue, notice }: Message): Told | undefined {
  if (cue) return wordCue(cue);
  return notice && { headline: wordNotice(notice) };
}
