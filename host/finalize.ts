import { resolve } from "node:path";
import type { Outcome } from "../domain.ts";
import { lazily } from "../lazy.ts";
import { RESULT_NOTES } from "../prompts/status.ts";
import { type TreeAgent, configOf, directoryOf, landlordOf } from "./config.ts";
import type { Host } from "./host.ts";

/** Completes an outcome before it is published, however the agent ended: even one that was paused has its work saved. */
export async function finalize(host: Host, agent: TreeAgent, outcome: Outcome): Promise<Outcome> {
  const { tree } = host.supervisor;
  const remote = configOf(agent).runner === "remote" ? await host.launcher.remote : undefined;
  if (remote) await remote.release(agent);
  const file = configOf(agent).contract?.output;
  const refused = host.dialogs.refusedOf(agent);
  const notes = [
    ...(file && outcome.status === "done" ? [RESULT_NOTES.outputFile(resolve(directoryOf(agent), file))] : []),
    ...(refused.length > 0 ? [RESULT_NOTES.refused(refused)] : []),
    ...(outcome.reason === "budget" && agent.budget !== undefined ? [RESULT_NOTES.budgetStop] : []),
    ...(remote ? await remote.notesOnWork(agent) : []),
  ];
  const output = outcome.output || (agent.inputs ? host.transcripts.lastWords(agent) : "");
  const completed = host.results.shorten(agent, { ...outcome, output, notes });
  const mayHaveBranches =
    agent.facts.worktree ||
    landlordOf(agent) ||
    (agent.spec.after && agent.parent?.children.some(({ facts }) => facts.worktree));
  return mayHaveBranches
    ? (await lazily(() => import("./worktrees.ts"))).leaveWorktree(agent, tree, completed)
    : completed;
}
