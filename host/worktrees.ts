import { join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";
import { type Outcome, type Up, type Worktree, isSettled } from "../domain.ts";
import { descendantsOf, messageOf } from "../format.ts";
import { WORKTREE_NOTES } from "../prompts/worktrees.ts";
import type { Tree } from "../supervisor/tree.ts";
import { applyCommand, closeWorktree, openWorktree, planWorktree, worktreeState } from "../workspace/worktree.ts";
import { type AgentConfig, type TreeAgent, configOf, directoryOf, landlordOf } from "./config.ts";

export { checkRepository } from "../workspace/worktree.ts";

/** Who is at work in each agent's worktree besides itself. Once it has settled, the last of them closes that. */
const tenants = new WeakMap<TreeAgent, Set<TreeAgent>>();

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
  const landlord = landlordOf(agent);
  if (landlord?.facts.worktree) {
    if (isSettled(agent.status)) return;
    tenants.set(landlord, (tenants.get(landlord) ?? new Set<TreeAgent>()).add(agent));
    // Only an agent that is continued, and those below it, can find it closed.
    if (agent.result || isSettled(landlord.status)) await openWorktree(landlord.facts.worktree);
    return;
  }
  // Not under the session's folder, which `--no-session` deletes.
  const dir = join(getAgentDir(), "agent-worktrees", `${agent.id}-${nanoid(8)}`);
  const merge = branchesBefore(agent, tree);
  const worktree =
    agent.facts.worktree ?? (await planWorktree({ cwd: configOf(agent).cwd, name: agent.name, dir, merge }));
  if (!agent.facts.worktree) send({ type: "noted", facts: { worktree } });
  // A run that was stopped meanwhile is not heard any more, and nobody would close its checkout.
  if (agent.facts.worktree) await openWorktree(worktree);
}

/** The agent whose worktree is to be closed as this one ends, if it has any. */
function vacate(agent: TreeAgent): TreeAgent {
  const landlord = landlordOf(agent);
  const others = landlord && tenants.get(landlord);
  others?.delete(agent);
  return landlord && isSettled(landlord.status) && !others?.size ? landlord : agent;
}

/** Commits the agent's work, and tells the parent of every unapplied branch that this result is the last word on. */
export async function leaveWorktree(agent: TreeAgent, tree: Tree<AgentConfig>, outcome: Outcome): Promise<Outcome> {
  const owner = vacate(agent);
  const { worktree } = owner.facts;
  const notes = [...(outcome.notes ?? [])];
  const report = async (branch: Worktree): Promise<void> => {
    if ((await worktreeState(branch)) === "unapplied")
      notes.push(WORKTREE_NOTES.worktree(branch, applyCommand(branch)));
  };
  if (!worktree) {
    for (const branch of outcome.status === "done" ? branchesBefore(agent, tree) : []) await report(branch);
    return { ...outcome, notes };
  }
  try {
    const keep = [owner, ...descendantsOf(owner).filter((below) => landlordOf(below) === owner)].flatMap((each) => {
      const output = configOf(each).contract?.output;
      return output ? resolve(directoryOf(each), output) : [];
    });
    const files = await closeWorktree(worktree, { message: `Work of the agent ${agent.name}`, keep });
    if (files.length > 0) await report(worktree);
    else notes.push(WORKTREE_NOTES.emptyWorktree);
    return { ...outcome, notes, files };
  } catch (error) {
    return { ...outcome, notes: [...notes, WORKTREE_NOTES.strandedWorktree(worktree, messageOf(error))] };
  }
}
