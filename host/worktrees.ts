import { join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";
import type { Outcome, Up, Worktree } from "../domain.ts";
import { messageOf } from "../format.ts";
import { NOTES } from "../prompts.ts";
import type { Tree } from "../supervisor/tree.ts";
import { applyCommand, closeWorktree, openWorktree, planWorktree, worktreeState } from "../workspace/worktree.ts";
import { type AgentConfig, type TreeAgent, configOf } from "./config.ts";

export { checkRepository } from "../workspace/worktree.ts";

/** The branches that reach an agent through `after`, also by way of agents that had no worktree. */
function branchesBefore(agent: TreeAgent, tree: Tree<AgentConfig>): Worktree[] {
  const sources = new Set(tree.sourcesOf(agent));
  for (const source of sources)
    if (!source.facts.worktree) for (const earlier of tree.sourcesOf(source)) sources.add(earlier);
  return [...sources].flatMap(({ facts }) => facts.worktree ?? []);
}

/** Makes the agent's worktree, or finds it again. The plan is journaled before any work can be done in it. */
export async function enterWorktree(
  agent: TreeAgent,
  tree: Tree<AgentConfig>,
  send: (message: Up) => void,
): Promise<void> {
  // Not under the session's folder, which `--no-session` deletes.
  const dir = join(getAgentDir(), "agent-worktrees", `${agent.id}-${nanoid(8)}`);
  const merge = branchesBefore(agent, tree);
  const worktree =
    agent.facts.worktree ?? (await planWorktree({ cwd: configOf(agent).cwd, name: agent.name, dir, merge }));
  if (!agent.facts.worktree) send({ type: "noted", facts: { worktree } });
  // A run that was stopped meanwhile is not heard any more, and nobody would close its checkout.
  if (agent.facts.worktree) await openWorktree(worktree);
}

/** Commits the agent's work, and tells the parent of every unapplied branch that this result is the last word on. */
export async function leaveWorktree(agent: TreeAgent, tree: Tree<AgentConfig>, outcome: Outcome): Promise<Outcome> {
  const { worktree } = agent.facts;
  const notes = [...(outcome.notes ?? [])];
  const report = async (branch: Worktree): Promise<void> => {
    if ((await worktreeState(branch)) === "unapplied") notes.push(NOTES.worktree(branch, applyCommand(branch)));
  };
  if (!worktree) {
    for (const branch of outcome.status === "done" ? branchesBefore(agent, tree) : []) await report(branch);
    return { ...outcome, notes };
  }
  try {
    const output = configOf(agent).contract?.output;
    const keep = output ? [resolve(worktree.cwd, output)] : [];
    const files = await closeWorktree(worktree, { message: `Work of the agent ${agent.name}`, keep });
    if (files.length > 0) await report(worktree);
    else notes.push(NOTES.emptyWorktree);
    return { ...outcome, notes, files };
  } catch (error) {
    return { ...outcome, notes: [...notes, NOTES.strandedWorktree(worktree, messageOf(error))] };
  }
}
