import type { Result } from "../domain.ts";
import { oneLine, someOf } from "../format.ts";
import type { Note } from "../notes.ts";
import { describeObstacle } from "../prompts/landing.ts";
import { isInside } from "../system/paths.ts";

/** The notes on a result, as a person reads them on its card. */

const listed = (texts: string[], max?: number): string =>
  someOf(
    texts.map((text) => oneLine(text)),
    max,
  );

/** How many of its last lines a collapsed card shows of a check that failed. */
const FAILURE_LINES = 3;

export function cardNotes(result: Result, expanded: boolean): string[] {
  const { notes = [], hostNotes = [] } = result;
  if (expanded)
    return [...notes, ...hostNotes.filter((note) => !isSaidByCard(note, result)).map(forPerson)].filter(Boolean);
  return hostNotes
    .filter((note) => note.kind === "appliedBy" || note.kind === "notLanded" || pointsToHiddenWork(note, result))
    .map(forPerson);
}

/** What a check that failed printed, marked so that it cannot be taken for the agent's answer. */
export function checkOutput(result: Result, expanded: boolean): string[] {
  const lines = noteOf(result, "checkFailed")?.output.split("\n") ?? [];
  const shown = expanded
    ? lines
    : lines
        .filter((line) => line.trim())
        .slice(-FAILURE_LINES)
        .map((line) => oneLine(line));
  return shown.map((line) => `│ ${line}`);
}

export const noteOf = <Kind extends Note["kind"]>(
  { hostNotes }: Result,
  kind: Kind,
): Extract<Note, { kind: Kind }> | undefined =>
  hostNotes?.find((note): note is Extract<Note, { kind: Kind }> => note.kind === kind);

/** Every note, for a person who has no card to look at. */
export const personNotes = ({ notes = [], hostNotes = [] }: Result): string[] =>
  [...notes, ...hostNotes.map(forPerson)].filter(Boolean);

/** A card has its own lines for the agent's branch, its check and its landing, and for how to continue the agent. */
function isSaidByCard(note: Note, { worktree }: Result): boolean {
  if (note.kind === "verified" || note.kind === "checkFailed" || note.kind === "applied") return true;
  if (note.kind === "budgetStop") return !note.isShared;
  return (note.kind === "unapplied" || note.kind === "diff") && note.branch === worktree?.branch;
}

/** Work that the person would not find by reviewing the agent's branch shows even on a collapsed card. */
function pointsToHiddenWork(note: Note, { worktree }: Result): boolean {
  if (note.kind === "outputFile") return worktree !== undefined && isInside(worktree.dir, note.path);
  if (note.kind === "unappliedBelow") return worktree !== undefined;
  return note.kind === "stranded" || note.kind === "leftOnDisk" || note.kind === "editedCopies";
}

function forPerson(note: Note): string {
  switch (note.kind) {
    case "byPerson":
      return "";
    case "verified":
      return `Verified: ${oneLine(note.command, 200)}`;
    case "checkFailed":
      return note.output;
    case "applied":
      return `Applied: ${listed(note.paths) || "nothing new"}`;
    case "appliedBy":
      return `Applied by ${oneLine(note.agent.name)}: ${listed(note.paths)}`;
    case "notLanded":
      return `Not landed: ${describeObstacle(note.why)}`;
    case "wrappedUp":
      return `Told to wrap up near its ${note.limit} limit, so its task may be unfinished.`;
    case "wrappedUpBefore":
      return `Earlier steps were told to wrap up, and may be unfinished: ${listed(note.steps.map(({ name }) => name))}`;
    case "changedBefore":
      return `Earlier steps changed ${listed(note.paths)}`;
    case "outputFile":
      return `Its result is in the file ${note.path}`;
    case "refused":
      return `Refused, as no person could be asked: ${someOf(note.dialogs, 5)}`;
    case "killed":
      return `Killed when it ended: ${someOf(note.commands, 5)}`;
    case "budgetStop":
      return note.isShared
        ? "The budget is shared. Raise it, as with /agents limit, and then use /agents resume."
        : "Its own budget is spent.";
    case "unapplied":
      return `The branch ${note.branch} was NOT APPLIED. To apply it, run: ${note.command}`;
    case "unappliedBelow":
      return `It did not apply the work of its agent ${oneLine(note.agent.name)}. To apply that work, run: ${note.command}`;
    case "diff":
      return `To see the diff, run: ${note.command}`;
    case "earlierStep":
      return `The earlier step ${oneLine(note.agent.name)} changed ${listed(note.paths)}`;
    case "unmerged":
      return "The earlier steps' branches conflict, so it ran without their work.";
    case "emptyWorktree":
      return "It changed nothing in its worktree.";
    case "stranded":
      return `Its work could not be committed, and is left in ${note.dir}: ${note.cause}`;
    case "unstashed":
      return `Its changes include what it had left in ${note.count === 1 ? "a stash" : `${note.count} stashes`}.`;
    case "setAside": {
      const what = {
        stash: "A conflicting stash",
        branch: `Its branch ${oneLine(note.name ?? "")}`,
        files: "An unfinished merge or rebase",
      }[note.what];
      return `${what} is only partly among its changes, and is kept as the commit ${note.commit.slice(0, 12)}.`;
    }
    case "restored":
      return `It took your uncommitted edits out of ${listed(note.paths)}. Applying keeps those edits.`;
    case "contested":
      return `Its changes conflict with your uncommitted edits in ${listed(note.paths)}`;
    case "editedCopies":
      return `Its edits to ${listed(note.paths)} are never applied. Its versions are in ${note.dir}`;
    case "leftOnDisk": {
      const machine = note.host ? ` on the worker ${oneLine(note.host)}` : "";
      return `Its work in ${listed(note.paths)} cannot be applied, and stays${machine} in ${note.dir}`;
    }
  }
}
