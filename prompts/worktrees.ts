/** What models are told about worktrees. */
import type { Agent } from "../domain.ts";
import { labelOf, oneLine, someOf } from "../format.ts";

type Worktree = NonNullable<Agent["facts"]["worktree"]>;

const listed = (paths: string[]): string => someOf(paths.map((path) => oneLine(path)));

export const WORKTREE_NOTES = {
  worktree: ({ branch }: Worktree, command: string): string =>
    `Changes are on the branch ${branch}, NOT APPLIED to your checkout. Left there, they change nothing. To apply them, run: ${command}`,
  diff: (command: string): string => `To see the diff, run: ${command}`,
  earlier: (agent: Agent): string =>
    `The earlier step ${labelOf(agent)} changed ${listed(agent.result?.files.map(({ path }) => path) ?? [])}.`,
  emptyWorktree: "It changed nothing in its worktree.",
  below: (agent: Agent, { branch }: Worktree, command: string): string =>
    `It did not apply the changes of its agent ${labelOf(agent)}, on the branch ${branch}. To apply them, run: ${command}`,
  unmerged: "The branches before it conflict, so it ran in your checkout, whose files have none of their work.",
  strandedWorktree: ({ dir }: Worktree, cause: string): string =>
    `Its work could not be committed, and is left in ${dir}: ${cause}`,
};

/** What the parent should know about an agent's work, beyond its diff. */
export type Remark =
  /** It had left this many stashes, and they are part of the work. */
  | { kind: "unstashed"; count: number }
  /** Something that is only in the branch's history: a stash, a branch by its name, or the files as it left them. */
  | { kind: "setAside"; what: "stash" | "branch" | "files"; name?: string; commit: string }
  /** Git took the user's uncommitted edits out of these files, and they were put back. */
  | { kind: "restored"; paths: string[] }
  /** It changed these without the user's uncommitted edits in view, and the two conflict. */
  | { kind: "contested"; paths: string[] }
  /** It changed its copies of these ignored files. Its versions are in `dir`. */
  | { kind: "editedCopies"; paths: string[]; dir: string }
  /** These submodules or repositories have work that no branch can hold, so `dir` stays, on `host` if not here. */
  | { kind: "leftOnDisk"; paths: string[]; dir: string; host?: string };

export function describeRemark(remark: Remark): string {
  switch (remark.kind) {
    case "unstashed":
      return `Its changes include what it had left in ${remark.count === 1 ? "a stash" : `${remark.count} stashes`}.`;
    case "setAside": {
      const what = {
        stash: "a stash that conflicts with its other work",
        branch: `the branch ${oneLine(remark.name ?? "")}`,
        files: "an unfinished merge or rebase",
      }[remark.what];
      return `It left ${what}. Not all of that is among its changes; it is kept as the commit ${remark.commit.slice(0, 12)}.`;
    }
    case "restored":
      return `It used git to take your uncommitted edits out of ${listed(remark.paths)}. Applying keeps those edits.`;
    case "contested":
      return `It worked on a version without your uncommitted edits, and conflicts with them in ${listed(remark.paths)}.`;
    case "editedCopies":
      return `It edited its copies of ${listed(remark.paths)}. Such edits are not applied; its versions are in ${remark.dir}`;
    case "leftOnDisk": {
      const machine = remark.host ? ` on the worker ${oneLine(remark.host)}` : "";
      return `Applying does not carry submodules or the history of other repositories. Its work in ${listed(remark.paths)} stays${machine} in ${oneLine(remark.dir, 1000)}`;
    }
  }
}

/** What the hook says to an agent that pushes a commit of the user's uncommitted work. */
export const PUSH_REFUSAL =
  "Not pushed: this history has a snapshot of the user's uncommitted and untracked files. Leave your work here: it goes back with your result.";

/** What the person did with a worktree in `/agents`. */
export const WORKTREE_DECISIONS = {
  apply: (agent: Agent): string => `The user applied the worktree of ${labelOf(agent)}. Do not apply it again.`,
  undo: (agent: Agent): string =>
    `The user undid the last apply of the worktree of ${labelOf(agent)}. Apply it again only if asked.`,
  discard: (agent: Agent): string => `The user discarded the worktree of ${labelOf(agent)}. Its branch is gone.`,
};
