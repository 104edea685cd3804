import { resolve } from "node:path";
import type { Outcome } from "../../domain.ts";
import { descendantsOf } from "../../format.ts";
import { lazily } from "../../system/lazy.ts";
import { RESULT_NOTES } from "../../prompts/status.ts";
import { type Tree, lineage } from "../../supervisor/tree.ts";
import type { Backends } from "./backends.ts";
import { type AgentConfig, type TreeAgent, configOf, directoryOf, worktreeOwnerOf } from "../config.ts";
import type { Dialogs } from "./dialogs.ts";
import type { Results } from "../files/results.ts";
import type { Transcripts } from "../files/transcripts.ts";

interface Parts {
  tree: Tree<AgentConfig>;
  backends: Pick<Backends, "get">;
  dialogs: Pick<Dialogs, "refusedOf">;
  transcripts: Pick<Transcripts, "lastWords">;
  results: Pick<Results, "shorten">;
}

/** What the parent must know of the earlier steps of a chain, whose own results never reach it. */
function notesOnEarlierSteps(agent: TreeAgent, tree: Tree<AgentConfig>): string[] {
  const inputs = new Set(agent.inputs);
  for (const { id } of inputs) for (const earlier of tree.get(id)?.inputs ?? []) inputs.add(earlier);
  const changes = [...inputs].flatMap(({ worktree, files }) => (worktree ? [] : files));
  const paths = [...new Set(changes.map(({ path }) => path))];
  const hurried = [...inputs].filter(({ wrappedUp }) => wrappedUp);
  return [
    ...(paths.length > 0 ? [RESULT_NOTES.changedBefore(paths)] : []),
    ...(hurried.length > 0 ? [RESULT_NOTES.wrappedUpBefore(hurried)] : []),
  ];
}

/** In a worktree, a path into the checkout that it came from means the worktree's own file. */
async function outputPathOf(agent: TreeAgent, file: string): Promise<string> {
  if (!lineage(agent).some(({ facts }) => facts.worktree)) return resolve(directoryOf(agent), file);
  return (await lazily(() => import("./confinement.ts"))).pathFor(agent, file);
}

/** Completes an outcome before it is published, however the agent ended: even one that was paused has its work saved. */
export async function finalize(parts: Parts, agent: TreeAgent, outcome: Outcome): Promise<Outcome> {
  const { tree, backends, dialogs, transcripts, results } = parts;
  // A runner that cannot be loaded has nothing to release, and the agent's failure names it.
  const backend = await backends.get(configOf(agent).runner).catch(() => undefined);
  await backend?.release?.(agent);
  const file = outcome.status === "done" && configOf(agent).contract?.output;
  const refused = dialogs.refusedOf(agent);
  const { killed = [] } = agent.facts;
  const budgetNote = agent.budget === undefined ? RESULT_NOTES.sharedBudgetStop : RESULT_NOTES.budgetStop;
  const notes = [
    outcome.wrappedUp && outcome.status === "done" && RESULT_NOTES.wrappedUp(outcome.wrappedUp),
    ...(outcome.status === "done" ? notesOnEarlierSteps(agent, tree) : []),
    file && RESULT_NOTES.outputFile(await outputPathOf(agent, file)),
    refused.length > 0 && RESULT_NOTES.refused(refused),
    killed.length > 0 && RESULT_NOTES.killed(killed),
    outcome.reason === "budget" && budgetNote,
  ].filter((note) => typeof note === "string");
  const output = outcome.output || (agent.inputs ? transcripts.lastWords(agent) : "");
  const completed = results.shorten(agent, { ...outcome, output, notes });
  const mayHaveBranches =
    agent.facts.worktree ||
    worktreeOwnerOf(agent) ||
    descendantsOf(agent).some(({ facts }) => facts.worktree) ||
    (agent.spec.after && agent.parent?.children.some(({ facts }) => facts.worktree));
  return mayHaveBranches
    ? (await lazily(() => import("./worktrees.ts"))).leaveWorktree(agent, tree, completed)
    : completed;
}
