/** The notes on a result, as a model or a script reads them. */
import type { Result } from "../domain.ts";
import { labelOf, oneLine, someOf } from "../format.ts";
import type { Note } from "../notes.ts";
import { describeObstacle, quoted } from "./landing.ts";

const listed = (paths: string[]): string => someOf(paths.map((path) => oneLine(path)));

export const noteSentences = ({ notes = [], hostNotes = [] }: Result): string[] => [
  ...notes,
  ...hostNotes.map(describeNote),
];

function describeNote(note: Note): string {
  switch (note.kind) {
    case "byPerson":
      return `The user started it, and has seen this result. Its task: ${JSON.stringify(note.task)}`;
    case "verified":
      return `Verified: ${oneLine(note.command, 500)}`;
    case "checkFailed":
      return `The end of the check's output:\n${quoted(note.output)}`;
    case "applied":
      return `Applied: ${listed(note.paths) || "no file, as the checkout had its changes already"}\nNothing is staged or committed. To undo that, run: ${note.undo}`;
    case "appliedBy":
      return `Applied: ${listed(note.paths)} (by ${labelOf(note.agent)})`;
    case "notLanded":
      return `${note.why.kind === "gaveWay" ? "Not landed" : "Its work did not land"}: ${describeObstacle(note.why)}`;
    case "wrappedUp":
      return `It was told to wrap up as it neared its ${note.limit} limit, so its task may be unfinished.`;
    case "wrappedUpBefore":
      return `These steps before it were told to wrap up near a limit, and may be unfinished: ${someOf(note.steps.map(labelOf))}`;
    case "changedBefore":
      return `The steps before it changed: ${listed(note.paths)}`;
    case "outputFile":
      return `Its result is in the file ${note.path}`;
    case "refused":
      return `Refused, as no person could be asked: ${someOf(note.dialogs, 5)}`;
    case "killed":
      return `Still running when it ended, and killed: ${someOf(note.commands, 5)}`;
    case "budgetStop":
      return note.isShared
        ? "That budget is not its own. Once whoever set it has raised it, message_agent continues it."
        : "To continue it, send message_agent with extra budget.";
    case "unapplied":
      return `Changes are on the branch ${note.branch}, NOT APPLIED to your checkout. Left there, they change nothing. To apply them, run: ${note.command}`;
    case "unappliedBelow":
      return `It did not apply the changes of its agent ${labelOf(note.agent)}, on the branch ${note.branch}. To apply them, run: ${note.command}`;
    case "diff":
      return `To see the diff, run: ${note.command}`;
    case "earlierStep":
      return `The earlier step ${labelOf(note.agent)} changed ${listed(note.paths)}.`;
    case "unmerged":
      return "The branches before it conflict, so it ran in your checkout, whose files have none of their work.";
    case "emptyWorktree":
      return "It changed nothing in its worktree.";
    case "stranded":
      return `Its work could not be committed, and is left in ${note.dir}: ${note.cause}`;
    case "unstashed":
      return `Its changes include what it had left in ${note.count === 1 ? "a stash" : `${note.count} stashes`}.`;
    case "setAside": {
      const what = {
        stash: "a stash that conflicts with its other work",
        branch: `the branch ${oneLine(note.name ?? "")}`,
        files: "an unfinished merge or rebase",
      }[note.what];
      return `It left ${what}. Not all of that is among its changes; it is kept as the commit ${note.commit.slice(0, 12)}.`;
    }
    case "restored":
      return `It used git to take your uncommitted edits out of ${listed(note.paths)}. Applying keeps those edits.`;
    case "contested":
      return `It worked on a version without your uncommitted edits, and conflicts with them in ${listed(note.paths)}.`;
    case "editedCopies":
      return `It edited its copies of ${listed(note.paths)}. Such edits are not applied; its versions are in ${note.dir}`;
    case "leftOnDisk": {
      const machine = note.host ? ` on the worker ${oneLine(note.host)}` : "";
      return `Applying does not carry submodules or the history of other repositories. Its work in ${listed(note.paths)} stays${machine} in ${oneLine(note.dir, 1000)}`;
    }
  }
}
