import type { Result } from "../domain.ts";
import type { Note } from "../notes.ts";
import { providerErrorIn } from "../session/requests/provider-error.ts";

/**
 * Version 0.1 stored notes and causes only as sentences, in journals and in the main session. This file reads the facts
 * back out. The sentences here are that version's, and must not follow changes in prompts/.
 */

const STOPPED_BY_PERSON = "The user stopped it.";

function noteIn(sentence: string): Note | undefined {
  if (sentence === "To continue it, send message_agent with extra budget.")
    return { kind: "budgetStop", isShared: false };
  const [, path] = /^Its result is in the file (.+)$/s.exec(sentence) ?? [];
  if (path) return { kind: "outputFile", path };
  const [, branch, command] = /^Changes are on the branch (\S+), NOT APPLIED .*? run: (.+)$/s.exec(sentence) ?? [];
  if (branch && command) return { kind: "unapplied", branch, command };
  const [, dir, cause = ""] = /^Its work could not be committed, and is left in (.+?): (.*)$/s.exec(sentence) ?? [];
  return dir ? { kind: "stranded", dir, cause } : undefined;
}

/** The result with the facts that the views go by. A result that the host has noted already has them. */
export function withFacts(result: Result): Result {
  if (result.hostNotes) return result;
  const { notes = [], cause = "" } = result;
  return {
    ...result,
    notes: notes.filter((sentence) => !noteIn(sentence)),
    hostNotes: notes.flatMap((sentence) => noteIn(sentence) ?? []),
    stoppedBy: cause === STOPPED_BY_PERSON ? "person" : result.stoppedBy,
    providerError: providerErrorIn(cause),
  };
}
