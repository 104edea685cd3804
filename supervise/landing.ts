import { type Result, isSettled } from "../domain.ts";
import { counted, descendantsOf, messageOf, someOf } from "../format.ts";
import { type TreeAgent, configOf } from "../host/config.ts";
import { SEND_BACK, describeObstacle } from "../prompts/landing.ts";
import { notice } from "../prompts/frames.ts";
import { WORKTREE_DECISIONS } from "../prompts/worktrees.ts";
import { ROSTER_TYPE } from "../session/transcript.ts";
import { lineage } from "../supervisor/tree.ts";
import { lazily } from "../system/lazy.ts";
import { budgetQuestion } from "./more-budget.ts";
import type { Board } from "./board.ts";
import { causeOf } from "./looks.ts";
import { noteOf } from "./notes.ts";
import { hasUnappliedWork } from "./tree-rows.ts";
import { namesOf } from "./text.ts";

/** What a person decides about an agent's worktree, in the tree or beside its diff. */

export interface Report {
  text: string;
  isGood: boolean;
}

export interface Decision {
  key: "a" | "shift+a" | "s" | "u" | "x";
  verb: string;
  /** Asked before it is carried out. */
  question: string;
  act(): Promise<Report>;
}

export const workspace = (): Promise<typeof import("../workspace/worktree.ts")> =>
  lazily(() => import("../workspace/worktree.ts"));

/** Finished work that is not applied, oldest first. What a failed or stopped agent left is landed only by name. */
export const waitingWork = (board: Board): TreeAgent[] =>
  descendantsOf(board.state.root)
    .filter((agent) => agent.status === "done" && hasUnappliedWork(board, agent) && !board.landing.has(agent))
    .toSorted((a, b) => a.since - b.since);

/** Without this the model would act on outdated news of the work. */
function tellModel({ connection }: Board, decision: keyof typeof WORKTREE_DECISIONS, agent: TreeAgent): void {
  const content = notice(WORKTREE_DECISIONS[decision](agent));
  connection.current?.pi.sendMessage({ customType: ROSTER_TYPE, content, display: false }, { triggerTurn: false });
}

function whyNotLanded(result: Result): string {
  const obstacle = noteOf(result, "notLanded")?.why;
  if (result.status === "stopped") return "it was stopped.";
  return obstacle ? describeObstacle(obstacle) : causeOf(result) || "it changed nothing.";
}

async function land(board: Board, agent: TreeAgent): Promise<Report> {
  const { name, facts } = agent;
  const verify = configOf(agent).contract?.verify;
  try {
    // Landing a branch also lands the branches that it started from.
    if (facts.worktree && (await (await workspace()).worktreeState(facts.worktree)) === "applied")
      return { text: `${name} is already applied.`, isGood: true };
    const landed = await board.commands.land(agent);
    if (landed.kind === "failed")
      return { text: `${name} did not land: ${whyNotLanded(landed.result)}`, isGood: false };
    const paths = someOf(landed.paths, 5);
    if (landed.kind === "conflict") {
      board.conflicts.set(agent, landed.paths);
      return {
        text: `${name} conflicts with your files in ${paths}. To send the conflict back, press s on ${name}.`,
        isGood: false,
      };
    }
    board.conflicts.delete(agent);
    // A landing with a check ends in a new result, which tells the model.
    if (!verify) tellModel(board, "apply", agent);
    return { text: `Applied ${name}: ${paths || "nothing new"}.`, isGood: true };
  } catch (error) {
    return { text: `${name} did not land: ${messageOf(error)}`, isGood: false };
  } finally {
    board.branches.recheckAll();
    await board.branches.settled();
    board.landing.delete(agent);
  }
}

/** One after another. Work that does not land does not hold up the rest. */
async function landInOrder(board: Board, agents: TreeAgent[]): Promise<Report> {
  for (const agent of agents) board.landing.add(agent);
  const [applied, problems]: [TreeAgent[], string[]] = [[], []];
  for (const agent of agents) {
    const report = await land(board, agent);
    if (agents.length === 1) return report;
    if (report.isGood) applied.push(agent);
    else problems.push(report.text);
  }
  const texts = applied.length > 0 ? [`Applied ${namesOf(applied, 8)}.`, ...problems] : problems;
  return { text: texts.join("\n"), isGood: problems.length === 0 };
}

function checksOf(agents: TreeAgent[]): string {
  const commands = [...new Set(agents.flatMap((agent) => configOf(agent).contract?.verify ?? []))];
  return commands.length > 0 ? ` Only what passes its check on the merged files lands: ${someOf(commands, 3)}` : "";
}

async function sendBack(board: Board, agent: TreeAgent): Promise<Report> {
  if (budgetQuestion(agent)) throw new Error(`${agent.name} has used up its budget. Message it, to give it more.`);
  await board.commands.message(agent, SEND_BACK, { author: "person" });
  return { text: `Sent back. ${agent.name} gets your current files, and resolves the conflicts.`, isGood: true };
}

async function takeBack(board: Board, agent: TreeAgent, decision: "undo" | "discard"): Promise<Report> {
  const { discardWorktree, undoApply } = await workspace();
  const { worktree } = agent.facts;
  if (!worktree || !isSettled(agent.status)) throw new Error(`${agent.name} is at work again.`);
  const change = { undo: undoApply, discard: discardWorktree }[decision];
  const result = await board.commands.changeWork(() => change(worktree));
  // Undoing one branch does the same to the branches that it started from.
  board.branches.recheckAll();
  await board.branches.settled();
  if (result && "conflicts" in result)
    return { text: `Nothing was changed: conflicts in ${someOf(result.conflicts, 5)}.`, isGood: false };
  tellModel(board, decision, agent);
  return { text: { undo: "Undone.", discard: "Discarded." }[decision], isGood: true };
}

/** An agent below one in a worktree did not start from the person's own files. */
const targetOf = ({ parent }: TreeAgent): string =>
  parent && lineage(parent).some(({ facts }) => facts.worktree) ? "the files that it started from" : "your files";

/** An agent's work is on its branch, and safe to act on, only once the agent has ended. */
function ownDecisions(board: Board, agent: TreeAgent): (Decision | false)[] {
  const { name, status, facts } = agent;
  const branch = facts.worktree && isSettled(status) && !board.landing.has(agent) && board.branches.of(facts.worktree);
  if (!branch || branch.state === "gone") return [];
  const isUnapplied = branch.state === "unapplied";
  const conflicts = isUnapplied && board.conflicts.get(agent);
  return [
    isUnapplied && {
      key: "a",
      verb: "apply",
      question: `Land the work of ${name} in ${targetOf(agent)}?${checksOf([agent])}`,
      act: () => landInOrder(board, [agent]),
    },
    !!conflicts && {
      key: "s",
      verb: "send back",
      question: `Have ${name} resolve the conflicts in ${someOf(conflicts, 5)}? It works on in its worktree.`,
      act: () => sendBack(board, agent),
    },
    branch.canUndo && {
      key: "u",
      verb: "undo",
      question: `Take the changes of ${name} back out of ${targetOf(agent)}? Your edits since then stay.`,
      act: () => takeBack(board, agent, "undo"),
    },
    {
      key: "x",
      verb: "discard",
      question: isUnapplied
        ? "Delete this worktree and its branch? Work that is not applied is lost for good."
        : "Delete this branch? Its changes stay in your files, and can no longer be undone.",
      act: () => takeBack(board, agent, "discard"),
    },
  ];
}

/** What can be decided now, with this agent selected. */
export function decisionsOn(board: Board, agent: TreeAgent): Decision[] {
  const waiting = waitingWork(board);
  const all: Decision | false = waiting.length > 0 && {
    key: "shift+a",
    verb: "apply all",
    question: `Land ${counted(waiting.length, "worktree")}, one after another: ${namesOf(waiting, 8)}?${checksOf(waiting)}`,
    act: () => landInOrder(board, waiting),
  };
  return [...ownDecisions(board, agent), all].filter((decision) => decision !== false);
}
