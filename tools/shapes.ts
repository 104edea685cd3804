/** What a tool's answer holds besides its text: data for scripts, as in declarations.ts, and details for the views. */
import { isAbsolute } from "node:path";
import { type Result, currentResult, tokensOf } from "../domain.ts";
import { head } from "../format.ts";
import { type TreeAgent, configOf } from "../host/config.ts";
import type { TreeState } from "../host/state.ts";
import { noteSentences } from "../prompts/notes.ts";
import { parseAnswer } from "../session/contract.ts";
import { applyCommand } from "../workspace/command.ts";

/** A script's data reaches no model, so it may be much more than a message holds. */
const MAX_SCRIPT_BYTES = 1_000_000;

export const agentData = ({ id, name, status, parent, model, total }: TreeAgent): Record<string, unknown> => ({
  id,
  name,
  status,
  parent: parent?.id,
  model,
  cost: total.cost,
  tokens: tokensOf(total),
});

/** How an agent stood when a tool looked at it. The terminal shows this in place of the text for the model. */
export type Sighting = Pick<TreeAgent, "name" | "status" | "total">;

export const sightingsOf = (agents: TreeAgent[]): { seen: Sighting[] } => ({
  seen: agents.map(({ name, status, total }) => ({ name, status, total })),
});

function resultData(state: TreeState, agent: TreeAgent, result: Result, inScript: boolean): object {
  const { reason, cause, outputPath, files, worktree, hostNotes = [] } = result;
  const { contract } = configOf(agent);
  const text = inScript ? state.results.wholeText(result) : result.output;
  const isJson = inScript && reason === "finished" && (contract?.schema ?? contract?.json);
  // A file with an absolute path was written outside the worktree.
  const hasBranch = worktree && files.some(({ path }) => !isAbsolute(path));
  const hasLanded = agent.facts.landing && !hostNotes.some(({ kind }) => kind === "unapplied");
  return {
    reason,
    cause,
    output: head(text, MAX_SCRIPT_BYTES),
    outputPath,
    json: isJson ? parseAnswer(text) : undefined,
    files: files.map(({ path }) => path),
    branch: hasBranch ? worktree.branch : undefined,
    apply: hasBranch && !hasLanded ? applyCommand(worktree) : undefined,
    verified: hostNotes.find((note) => note.kind === "verified")?.command,
    applied: hostNotes.find((note) => note.kind === "applied")?.paths,
    notes: noteSentences(result),
  };
}

export function resultsData(state: TreeState, agents: TreeAgent[], inScript: boolean): Record<string, object> {
  const results: Record<string, object> = {};
  for (const agent of agents) {
    const result = currentResult(agent);
    results[agent.id] = { ...agentData(agent), ...(result && resultData(state, agent, result, inScript)) };
  }
  return results;
}
