/** What models are told about checks that fail, and about work that does not land. */
import { oneLine, someOf } from "../format.ts";
import type { Obstacle } from "../notes.ts";

const listed = (paths: string[]): string =>
  someOf(
    paths.map((path) => oneLine(path)),
    100,
  );
const AGAIN = "then give your whole final answer again.";

export const CHECK_END_UNKNOWN = "The bash tool returned without showing how the command ended.";

/** Marks each line of a command's output, so that none can pass for the supervisor's own. */
export const quoted = (output: string): string => (output || "(no output)").replace(/^/gm, "| ");

/** A person's message that has an agent resolve its conflict. */
export const SEND_BACK = "Resolve the conflicts with my current files.";

export function checkFailed(command: string, output: string, isMerged: boolean): string {
  const when = isMerged
    ? "Others have changed the project meanwhile, and their changes are now merged into your files. On those files the check fails"
    : "Your answer is not accepted yet, because the check fails";
  return `${when}: ${command}\nThe end of its output:\n${quoted(output)}\nFix the cause, ${AGAIN}`;
}

export const conflicts = (paths: string[], ownCommit: string): string =>
  `Others have changed the project meanwhile, and their changes are now merged into your files. They conflict with yours in: ${listed(paths)}
In each conflict the part after <<<<<<< is theirs, and the part before >>>>>>> is yours. Edit the files to keep what both sides meant, and remove the markers. No git command is needed. If one part is empty and the other is the whole file, that side deleted the file: delete it, or keep it without the markers. A file that is binary, or that both sides renamed, has no markers: check that the right version is there. Your own versions are in the commit ${ownCommit.slice(0, 12)}.`;

export const markersStillIn = (paths: string[]): string =>
  `Your answer is not accepted yet. Conflict markers are still in: ${listed(paths)}\nKeep what both sides meant, remove every marker line, ${AGAIN}`;

/** Why an agent has failed. People read these too. */
export const CAUSES = {
  check: (command: string): string => `The check failed: ${oneLine(command, 200)}`,
  blocked: (command: string, reason: string): string => `The check was blocked (${oneLine(command, 200)}): ${reason}`,
  markers: (paths: string[]): string => `Conflict markers are still in ${listed(paths)}.`,
  conflicts: (paths: string[]): string => `The work conflicts with the checkout in ${listed(paths)}.`,
};

export const PARENT_LACKS_BASH = "The parent, whose command this is, may not use bash now.";

/** Why work was not applied, for a model and a person alike. */
export function describeObstacle(obstacle: Obstacle): string {
  switch (obstacle.kind) {
    case "readOnly":
      return "the parent may not write files now, as in plan mode.";
    case "blocked":
      return `a guard refused the write to ${oneLine(obstacle.path)}: ${oneLine(obstacle.reason, 500)}`;
    case "keptChanging":
      return "the checkout kept changing while the work was merged and checked.";
    case "inTheWay":
      return `the checkout has ignored files, or contents that git does not see, in the way: ${listed(obstacle.paths)}`;
    case "leftOnDisk":
      return `a part of the work is in other repositories, which a landing cannot carry: ${listed(obstacle.paths)}`;
    case "gaveWay":
      return `the changes to ${listed(obstacle.paths)} conflicted, and the agent kept the checkout's version. Its own is in the commit ${obstacle.commit.slice(0, 12)}.`;
    case "undone":
      return "this work landed before and was undone, and has not changed since.";
    case "error":
      return oneLine(obstacle.cause, 1000);
  }
}
