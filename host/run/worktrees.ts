import { join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";
import { type FileChange, type Outcome, type Up, isSettled } from "../../domain.ts";
import type { Worktree } from "../../workspace/record.ts";
import { descendantsOf, messageOf } from "../../format.ts";
import { isInside, physical } from "../../system/paths.ts";
import { WORKTREE_NOTES, describeRemark } from "../../prompts/worktrees.ts";
import type { Tree } from "../../supervisor/tree.ts";
import { isOpen } from "../../workspace/layout.ts";
import {
  MergeConflict,
  applyCommand,
  closeWorktree,
  diffCommand,
  discardWorktree,
  hasOwnWork,
  openWorktree,
  planWorktree,
  worktreeState,
} from "../../workspace/worktree.ts";
import { type AgentConfig, type TreeAgent, configOf, worktreeOwnerOf } from "../config.ts";
import { changesElsewhere, pathFor } from "./confinement.ts";

export { checkRepository } from "../../workspace/worktree.ts";

/** Who is at work in each agent's worktree besides itself. Once it has settled, the last of them closes that. */
const worktreeUsers = new WeakMap<TreeAgent, Set<TreeAgent>>();

/** Whether an agent has a worktree only in order to see the work that it runs `after`. */
const isFollower = (agent: TreeAgent): boolean => configOf(agent).worktree === undefined;

/** The branches that reach an agent through `after`, also by way of agents that left none. */
async function branchesBefore(
  agent: TreeAgent,
  tree: Tree<AgentConfig>,
): Promise<{ all: Worktree[]; unapplied: Worktree[] }> {
  const sources = new Set(tree.sourcesOf(agent));
  const [all, unapplied]: [Worktree[], Worktree[]] = [[], []];
  for (const source of sources) {
    const { worktree } = source.facts;
    const state = worktree ? await worktreeState(worktree) : "gone";
    if (!worktree || state === "gone") for (const earlier of tree.sourcesOf(source)) sources.add(earlier);
    else all.push(worktree);
    if (worktree && state === "unapplied") unapplied.push(worktree);
  }
  return { all, unapplied };
}

const isWhereItWorks = (agent: TreeAgent, { repo }: Worktree): boolean => isInside(repo, physical(configOf(agent).cwd));

/** A new worktree for the agent, if it is due one. */
async function planFor(agent: TreeAgent, tree: Tree<AgentConfig>): Promise<Worktree | undefined> {
  const earlier = agent.facts.worktree;
  const hasRun = agent.result !== undefined || agent.currentTask.turns > 0;
  // A follower that left no work is continued on the work before it as that is now.
  const isDue = earlier
    ? isFollower(agent) && (await worktreeState(earlier)) === "gone"
    : (configOf(agent).worktree ?? !hasRun);
  if (!isDue) return undefined;
  const { all, unapplied } = await branchesBefore(agent, tree);
  // Not under the session's folder, which `--no-session` deletes.
  const dir = earlier?.dir ?? join(getAgentDir(), "agent-worktrees", `${agent.id}-${nanoid(8)}`);
  const options = { cwd: configOf(agent).cwd, name: agent.name, dir };
  if (!isFollower(agent)) return planWorktree({ ...options, merge: all });
  const merge = unapplied.filter((worktree) => isWhereItWorks(agent, worktree));
  if (merge.length === 0 && !earlier) return undefined;
  return planWorktree({ ...options, merge }).catch((error: unknown) => {
    // Rival attempts at one task cannot be merged, and their judge reads their branches.
    if (error instanceof MergeConflict && !earlier) return undefined;
    throw error;
  });
}

/** Makes the agent's worktree, or finds it again. The plan is journaled before any work can be done in it. */
export async function enterWorktree(
  agent: TreeAgent,
  tree: Tree<AgentConfig>,
  send: (message: Up) => void,
): Promise<void> {
  const planned = await planFor(agent, tree);
  if (planned) send({ type: "noted", facts: { worktree: planned } });
  // A run that was stopped meanwhile is not heard any more, and nobody would close its checkout.
  if (isSettled(agent.status)) return;
  if (agent.facts.worktree) return openWorktree(agent.facts.worktree);
  const owner = worktreeOwnerOf(agent);
  if (!owner?.facts.worktree) return;
  worktreeUsers.set(owner, (worktreeUsers.get(owner) ?? new Set<TreeAgent>()).add(agent));
  // Only an agent that is continued or resumed, and those below it, can find it closed or in an older form.
  if (agent.result || isSettled(owner.status) || !isOpen(owner.facts.worktree.dir))
    await openWorktree(owner.facts.worktree);
}

/** The agent whose worktree is to be closed as this one ends, if it has any. */
function ownerToClose(agent: TreeAgent): TreeAgent {
  const owner = worktreeOwnerOf(agent);
  const others = owner && worktreeUsers.get(owner);
  others?.delete(agent);
  return owner && isSettled(owner.status) && !others?.size ? owner : agent;
}

/** Commits the work in the owner's worktree. A follower that added nothing leaves no branch. */
async function close(owner: TreeAgent, worktree: Worktree): Promise<{ files: FileChange[]; notes: string[] }> {
  const users = [owner, ...descendantsOf(owner).filter((below) => worktreeOwnerOf(below) === owner)];
  const keep = users.flatMap((user) => {
    const output = configOf(user).contract?.output;
    return output ? pathFor(user, output) : [];
  });
  // A child that was continued has only its latest changes; its parent has the earlier ones too.
  const changes = users.flatMap(({ currentTask }) => [...currentTask.files, ...currentTask.filesBelow]);
  // The path of a change is absolute, or begins at the top of a worker's checkout.
  const written = changes.map(({ path }) => resolve(worktree.dir, path));
  const message = `Work of the agent ${owner.name}`;
  const { files, remarks } = await closeWorktree(worktree, { message, written, keep });
  const notes = [...new Set(remarks.map(describeRemark))];
  if (!isFollower(owner) || notes.length > 0 || (await hasOwnWork(worktree)))
    return { files, notes: files.length > 0 ? notes : [WORKTREE_NOTES.emptyWorktree, ...notes] };
  await discardWorktree(worktree);
  return { files: [], notes };
}

/** Commits the agent's work, and tells the parent of every unapplied branch that this result is the last word on. */
export async function leaveWorktree(agent: TreeAgent, tree: Tree<AgentConfig>, outcome: Outcome): Promise<Outcome> {
  const owner = ownerToClose(agent);
  const { worktree } = owner.facts;
  const notes = [...(outcome.notes ?? [])];
  const parentOnly = [...(outcome.parentOnly ?? [])];
  const tellParent = (note: string): void => void [notes, parentOnly].map((list) => list.push(note));
  const offer = async (branch: Worktree): Promise<void> => {
    tellParent(WORKTREE_NOTES.worktree(branch, applyCommand(branch)));
    notes.push(WORKTREE_NOTES.diff(await diffCommand(branch)));
  };
  let closed: { files: FileChange[]; notes: string[] } | undefined;
  try {
    closed = worktree && (await close(owner, worktree));
    const unread = new Set(outcome.unread?.map(({ id }) => id));
    for (const below of descendantsOf(agent)) {
      const branch = below.facts.worktree;
      if (branch && !unread.has(below.id) && (await worktreeState(branch)) === "unapplied")
        tellParent(WORKTREE_NOTES.below(below, branch, applyCommand(branch)));
    }
    if (worktree && closed?.files.length) {
      if ((await worktreeState(worktree)) === "unapplied") await offer(worktree);
    } else if (outcome.status === "done" && (!worktree || isFollower(owner))) {
      const { unapplied } = await branchesBefore(agent, tree);
      const here = unapplied.filter((branch) => isWhereItWorks(agent, branch));
      if (!worktree && isFollower(agent) && here.length > 1) notes.push(WORKTREE_NOTES.unmerged);
      for (const branch of unapplied) {
        const author = agent.parent?.children.find(({ facts }) => facts.worktree === branch);
        if (author) notes.push(WORKTREE_NOTES.earlier(author));
        await offer(branch);
      }
    }
  } catch (error) {
    if (worktree && !closed) notes.push(WORKTREE_NOTES.strandedWorktree(worktree, messageOf(error)));
  }
  if (!closed) return { ...outcome, notes, parentOnly };
  return {
    ...outcome,
    notes: [...notes, ...closed.notes],
    parentOnly,
    files: [...closed.files, ...changesElsewhere(agent)],
  };
}
