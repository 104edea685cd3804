/** What the host adds to a result, as facts. prompts/notes.ts words them for a model, and supervise/notes.ts for a person. */
import type { Agent, LimitName } from "./domain.ts";

type Named = Pick<Agent, "id" | "name">;

/** What the parent should know about the work in a worktree, beyond its diff. */
export type Remark =
  /** The agent left this many stashes, and they are part of the work. */
  | { kind: "unstashed"; count: number }
  /** Work that is only in the branch's history: a stash, a branch by its name, or the files as the agent left them. */
  | { kind: "setAside"; what: "stash" | "branch" | "files"; name?: string; commit: string }
  /** Git took the user's uncommitted edits out of these files, and the edits were put back. */
  | { kind: "restored"; paths: string[] }
  /** The agent changed these files without the user's uncommitted edits in view, and the two conflict. */
  | { kind: "contested"; paths: string[] }
  /** The agent changed its copies of these ignored files. Its versions are in `dir`. */
  | { kind: "editedCopies"; paths: string[]; dir: string }
  /** These submodules or repositories have work that no branch can hold, so `dir` stays, on `host` if not here. */
  | { kind: "leftOnDisk"; paths: string[]; dir: string; host?: string };

/** Why work that was to land has not. */
export type Obstacle =
  /** The parent has no tool that writes files. */
  | { kind: "readOnly" }
  /** A guard refused the write of this file. */
  | { kind: "blocked"; path: string; reason: string }
  | { kind: "keptChanging" }
  /** These conflicts are with what git does not see, so no merge can show them to the agent. */
  | { kind: "inTheWay"; paths: string[] }
  /** These submodules or repositories have a part of the work. */
  | { kind: "leftOnDisk"; paths: string[] }
  /** The agent resolved these conflicts by dropping its changes, which are in `commit`. The rest may have landed. */
  | { kind: "gaveWay"; paths: string[]; commit: string }
  /** The same work landed before, and was undone. */
  | { kind: "undone" }
  | { kind: "error"; cause: string };

export type Note =
  /** The user started the agent, so its parent has not seen its task. */
  | { kind: "byPerson"; task: string }
  | { kind: "verified"; command: string }
  /** `output` is the end of what the command printed. */
  | { kind: "checkFailed"; command: string; output: string }
  /** The agent's work has landed. The command `undo` takes it back. */
  | { kind: "applied"; paths: string[]; undo: string }
  /** An earlier step or a descendant has landed its work. */
  | { kind: "appliedBy"; agent: Named; paths: string[] }
  | { kind: "notLanded"; why: Obstacle }
  | { kind: "wrappedUp"; limit: LimitName }
  /** These earlier steps of the agent's chain were told to wrap up. */
  | { kind: "wrappedUpBefore"; steps: Named[] }
  /** Earlier steps of the agent's chain changed these files, outside any worktree. */
  | { kind: "changedBefore"; paths: string[] }
  | { kind: "outputFile"; path: string }
  /** The titles of the dialogs that were refused because no person could be asked. */
  | { kind: "refused"; dialogs: string[] }
  /** These commands were still running when the agent ended. */
  | { kind: "killed"; commands: string[] }
  /** A budget stopped the agent. A shared budget is an ancestor's, or the session's. */
  | { kind: "budgetStop"; isShared: boolean }
  /** The agent's branch, or an earlier step's, is not applied. `command` applies the branch. */
  | { kind: "unapplied"; branch: string; command: string }
  /** The agent ended without applying the branch of one of its descendants. */
  | { kind: "unappliedBelow"; agent: Named; branch: string; command: string }
  /** `command` shows the changes on the branch. */
  | { kind: "diff"; branch: string; command: string }
  /** Names the author of the unapplied branch in the next note. */
  | { kind: "earlierStep"; agent: Named; paths: string[] }
  /** The branches of the earlier steps conflict, so the agent ran in its parent's checkout. */
  | { kind: "unmerged" }
  | { kind: "emptyWorktree" }
  /** The work could not be committed, and is still in `dir`. */
  | { kind: "stranded"; dir: string; cause: string }
  | Remark;

declare module "./domain.ts" {
  // oxlint-disable-next-line no-unused-vars -- declarations that merge must have the same parameters
  interface Outcome<Value> {
    /** The host's notes. `notes` holds only sentences: the supervisor's own, and those that version 0.1 stored. */
    hostNotes?: Note[];
  }
}

/** Only the parent can apply a branch, so an agent that runs `after` the result's author is not shown these notes. */
export const isForParentOnly = ({ kind }: Note): boolean => kind === "unapplied" || kind === "unappliedBelow";
