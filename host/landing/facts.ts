/** What the journal keeps of an agent's check and landing, and the notes that its result gets from that. */
import type { Outcome } from "../../domain.ts";
import { descendantsOf } from "../../format.ts";
import type { Note, Obstacle } from "../../notes.ts";
import { undoCommand } from "../../workspace/command.ts";
import { type TreeAgent, configOf, isConfined } from "../config.ts";

/** How far the delivery of the agent's current task has come. */
export interface DeliveryFacts {
  /** A person has asked for the landing, so a failure does not go back to the agent. */
  isOrdered?: boolean;
  /** The agent was handed conflicts, so its answer is not accepted while markers are left. */
  hasConflicts?: boolean;
  /** The files that landing has sent back as conflicts, and the agent's work before the first of those. */
  sentBack?: { paths: string[]; commit: string };
  /** The tree that the check last passed on. */
  passedOn?: string;
  isVerified?: boolean;
  /** The end of the output of the check that failed the agent. */
  checkOutput?: string;
  obstacle?: Obstacle;
  applied?: string[];
}

declare module "../../domain.ts" {
  interface Facts {
    delivery?: DeliveryFacts;
    /** The commit that last landed. Until `isDone`, only git knows whether it has. */
    landing?: { tip: string; isDone: boolean };
  }
}

export const deliveryOf = (agent: TreeAgent): DeliveryFacts => agent.facts.delivery ?? {};

export function deliveryNotes(agent: TreeAgent, { status }: Outcome): Note[] {
  const { isVerified, checkOutput, obstacle, applied, sentBack } = deliveryOf(agent);
  const { worktree } = agent.facts;
  const command = configOf(agent).contract?.verify;
  const notes: Note[] = [];
  if (command && isVerified && status === "done") notes.push({ kind: "verified", command });
  if (command && checkOutput !== undefined && status === "failed")
    notes.push({ kind: "checkFailed", command, output: checkOutput });
  if (applied && worktree) notes.push({ kind: "applied", paths: applied, undo: undoCommand(worktree) });
  if (obstacle) notes.push({ kind: "notLanded", why: obstacle });
  else if (sentBack && status === "done") {
    const landed = new Set(applied);
    const paths = sentBack.paths.filter((path) => !landed.has(path));
    if (paths.length > 0) notes.push({ kind: "notLanded", why: { kind: "gaveWay", paths, commit: sentBack.commit } });
  }
  return notes;
}

/** What the agent's inputs and descendants have landed. Their own results do not reach the agent's parent. */
export function landedByOthers(agent: TreeAgent): Note[] {
  const inputs = (agent.inputs ?? []).flatMap(({ id, name, hostNotes = [] }) =>
    hostNotes.flatMap((note): Note | Note[] => {
      if (note.kind === "applied") return { kind: "appliedBy", agent: { id, name }, paths: note.paths };
      return note.kind === "appliedBy" ? note : [];
    }),
  );
  // What lands in a worktree is part of that worktree's own work.
  const below = isConfined(agent) ? [] : descendantsOf(agent);
  const nested = below.flatMap((each): Note[] => {
    const { id, name, parent, since } = each;
    const paths = deliveryOf(each).applied;
    const isNews = paths && parent && !isConfined(parent) && since >= agent.currentTask.startedAt;
    return isNews ? [{ kind: "appliedBy", agent: { id, name }, paths }] : [];
  });
  // A continued agent's inputs were in its first result.
  return [
    ...new Map(
      [...(agent.result?.status === "done" ? [] : inputs), ...nested].map((note) => [JSON.stringify(note), note]),
    ).values(),
  ];
}
