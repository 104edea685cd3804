import { resolve } from "node:path";
import type { Outcome } from "../../domain.ts";
import { descendantsOf, oneLine } from "../../format.ts";
import { lazily } from "../../system/lazy.ts";
import type { Note } from "../../notes.ts";
import type { Tree } from "../../supervisor/tree.ts";
import type { Backends } from "./backends.ts";
import { type AgentConfig, type TreeAgent, configOf, directoryOf, worktreeOwnerOf, isConfined } from "../config.ts";
import { deliveryNotes, landedByOthers } from "../landing/facts.ts";
import type { Landings } from "../landing/landings.ts";
import { stepsEnded } from "../landing/underway.ts";
import type { Dialogs } from "./dialogs.ts";
import type { Results } from "../files/results.ts";
import type { Transcripts } from "../files/transcripts.ts";

interface Parts {
  tree: Tree<AgentConfig>;
  backends: Pick<Backends, "get">;
  dialogs: Pick<Dialogs, "refusedOf">;
  transcripts: Pick<Transcripts, "lastWords">;
  results: Pick<Results, "shorten">;
  landings: Pick<Landings, "conclude">;
}

/** What the parent must know of the earlier steps of a chain, whose own results never reach it. */
function notesOnEarlierSteps(agent: TreeAgent, tree: Tree<AgentConfig>): Note[] {
  const inputs = new Set(agent.inputs);
  for (const { id } of inputs) for (const earlier of tree.get(id)?.inputs ?? []) inputs.add(earlier);
  const changes = [...inputs].flatMap(({ worktree, files }) => (worktree ? [] : files));
  const paths = [...new Set(changes.map(({ path }) => path))];
  const steps = [...inputs].filter(({ wrappedUp }) => wrappedUp).map(({ id, name }) => ({ id, name }));
  const notes: Note[] = [];
  if (paths.length > 0) notes.push({ kind: "changedBefore", paths });
  if (steps.length > 0) notes.push({ kind: "wrappedUpBefore", steps });
  return notes;
}

/** In a worktree, a path into the original checkout means the worktree's own file. */
async function outputPathOf(agent: TreeAgent, file: string): Promise<string> {
  if (!isConfined(agent)) return resolve(directoryOf(agent), file);
  return (await lazily(() => import("./confinement.ts"))).pathFor(agent, file);
}

/** The notes that need no look at a worktree. */
async function notesOn({ tree, dialogs }: Parts, agent: TreeAgent, outcome: Outcome): Promise<Note[]> {
  const notes = [...deliveryNotes(agent, outcome), ...landedByOthers(agent)];
  if (configOf(agent).byPerson) notes.push({ kind: "byPerson", task: oneLine(agent.spec.prompt, 500) });
  if (outcome.status === "done") {
    if (outcome.wrappedUp) notes.push({ kind: "wrappedUp", limit: outcome.wrappedUp });
    notes.push(...notesOnEarlierSteps(agent, tree));
    const file = configOf(agent).contract?.output;
    if (file) notes.push({ kind: "outputFile", path: await outputPathOf(agent, file) });
  }
  const refused = dialogs.refusedOf(agent);
  if (refused.length > 0) notes.push({ kind: "refused", dialogs: refused });
  const { killed = [] } = agent.facts;
  if (killed.length > 0) notes.push({ kind: "killed", commands: killed });
  if (outcome.reason === "budget") notes.push({ kind: "budgetStop", isShared: outcome.cap?.owner !== agent.id });
  return notes;
}

/** Completes an outcome before it is published. Work is saved however the agent ended, even if it was paused before. */
export async function finalize(parts: Parts, agent: TreeAgent, outcome: Outcome): Promise<Outcome> {
  const { tree, backends, transcripts, results } = parts;
  // A runner that cannot be loaded has nothing to release, and the agent's failure already says so.
  const backend = await backends.get(configOf(agent).runner).catch(() => undefined);
  await backend?.release?.(agent);
  await stepsEnded(agent);
  if (agent.facts.landing) await parts.landings.conclude(agent).catch(() => {});
  const hostNotes = await notesOn(parts, agent, outcome);
  const output = outcome.output || (agent.inputs ? transcripts.lastWords(agent) : "");
  const completed = results.shorten(agent, { ...outcome, output, hostNotes });
  const mayHaveBranches =
    agent.facts.worktree ||
    worktreeOwnerOf(agent) ||
    descendantsOf(agent).some(({ facts }) => facts.worktree) ||
    (agent.spec.after && agent.parent?.children.some(({ facts }) => facts.worktree));
  return mayHaveBranches
    ? (await lazily(() => import("./worktrees.ts"))).leaveWorktree(agent, tree, completed)
    : completed;
}
