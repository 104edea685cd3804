import { join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";
import { type FileChange, type Outcome, isSettled } from "../../domain.ts";
import type { Up } from "../../supervisor/runner.ts";
import type { Worktree } from "../../workspace/record.ts";
import { descendantsOf, messageOf } from "../../format.ts";
import { isInside, physical } from "../../system/paths.ts";
import type { Note } from "../../notes.ts";
import { type Tree, lineage } from "../../supervisor/tree.ts";
import { isOpen, worktreesFolderIn } from "../../workspace/layout.ts";
import {
  type CloseOptions,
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
import { stepsEnded } from "../landing/underway.ts";
import { changesElsewhere, pathFor } from "./confinement.ts";

export { checkRepository } from "../../workspace/worktree.ts";

/** The other agents at work in each owner's worktree. Once the owner has settled, the last of them closes the worktree. */
const worktreeUsers = new WeakMap<TreeAgent, Set<TreeAgent>>();

/** A follower did not ask for a worktree. It gets one only to see the work of the agents that it runs `after`. */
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
    // Work that has landed is in the checkout, where later landings may have built on it.
    else if (state === "unapplied" || !source.facts.landing) all.push(worktree);
    if (worktree && state === "unapplied") unapplied.push(worktree);
  }
  return { all, unapplied };
}

const worksInRepoOf = (agent: TreeAgent, { repo }: Worktree): boolean => isInside(repo, physical(configOf(agent).cwd));

/** A new worktree for the agent, if the agent needs one. */
async function planFor(agent: TreeAgent, tree: Tree<AgentConfig>): Promise<Worktree | undefined> {
  const earlier = agent.facts.worktree;
  const hasRun = agent.result !== undefined || agent.currentTask.turns > 0;
  // When a follower that left no work is continued, it starts from the earlier steps' current work.
  const isDue = earlier
    ? isFollower(agent) && (await worktreeState(earlier)) === "gone"
    : (configOf(agent).worktree ?? !hasRun);
  if (!isDue) return undefined;
  const { all, unapplied } = await branchesBefore(agent, tree);
  const dir = earlier?.dir ?? join(worktreesFolderIn(getAgentDir()), `${agent.id}-${nanoid(8)}`);
  const options = { cwd: configOf(agent).cwd, name: agent.name, dir };
  if (!isFollower(agent)) return planWorktree({ ...options, merge: all });
  const merge = unapplied.filter((worktree) => worksInRepoOf(agent, worktree));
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
  await stepsEnded(agent);
  await reopenAbove(agent);
  const planned = await planFor(agent, tree);
  if (planned) send({ type: "noted", facts: { worktree: planned } });
  // If the agent was stopped meanwhile, its run's messages are ignored, and nobody would close the checkout.
  if (isSettled(agent.status)) return;
  if (agent.facts.worktree) return openWorktree(agent.facts.worktree);
  const owner = worktreeOwnerOf(agent);
  if (!owner?.facts.worktree) return;
  worktreeUsers.set(owner, (worktreeUsers.get(owner) ?? new Set<TreeAgent>()).add(agent));
  // A settled owner's worktree is closed.
  if (isSettled(owner.status)) await openWorktree(owner.facts.worktree);
}

/**
 * After a resume, the nearest worktree above may not be restored yet. If the agent was continued, that worktree may be
 * pinned for a check, and would drop what the agent adds to it.
 */
export async function reopenAbove(agent: TreeAgent): Promise<void> {
  const above = lineage(agent).find((each) => each !== agent && each.facts.worktree);
  const worktree = above && !isSettled(above.status) ? above.facts.worktree : undefined;
  if (worktree && (agent.result || !isOpen(worktree.dir))) await openWorktree(worktree);
}

/** Whose worktree closes as this agent ends: a settled owner's if this agent is its last user, or else the agent's own. */
function ownerToClose(agent: TreeAgent): TreeAgent {
  const owner = worktreeOwnerOf(agent);
  const others = owner && worktreeUsers.get(owner);
  others?.delete(agent);
  return owner && isSettled(owner.status) && !others?.size ? owner : agent;
}

/** How to commit the work of the owner and of the agents that shared its worktree. */
export function closeOptionsOf(owner: TreeAgent, worktree: Worktree): CloseOptions {
  const users = [owner, ...descendantsOf(owner).filter((below) => worktreeOwnerOf(below) === owner)];
  const keep = users.flatMap((user) => {
    const output = configOf(user).contract?.output;
    return output ? pathFor(user, output) : [];
  });
  // A child that was continued has only its latest changes; its parent has the earlier ones too.
  const changes = users.flatMap(({ currentTask }) => [...currentTask.files, ...currentTask.filesBelow]);
  // The path of a change is absolute, or begins at the top of a worker's checkout.
  const written = changes.map(({ path }) => resolve(worktree.dir, path));
  return { message: `Work of the agent ${owner.name}`, written, keep };
}

/** Commits the work in the owner's worktree. A follower that added nothing leaves no branch. */
async function close(owner: TreeAgent, worktree: Worktree): Promise<{ files: FileChange[]; notes: Note[] }> {
  const { files, remarks } = await closeWorktree(worktree, closeOptionsOf(owner, worktree));
  // Several runs of one agent can each make the same remark.
  const notes = [...new Map(remarks.map((remark) => [JSON.stringify(remark), remark])).values()];
  if (!isFollower(owner) || notes.length > 0 || (await hasOwnWork(worktree)))
    return { files, notes: files.length > 0 ? notes : [{ kind: "emptyWorktree" }, ...notes] };
  await discardWorktree(worktree);
  return { files: [], notes };
}

const earlierStepNote = ({ id, name, result }: TreeAgent): Note => ({
  kind: "earlierStep",
  agent: { id, name },
  paths: result?.files.map(({ path }) => path) ?? [],
});

/** Commits the agent's work, and notes every unapplied branch that no other result will tell the parent about. */
export async function leaveWorktree(agent: TreeAgent, tree: Tree<AgentConfig>, outcome: Outcome): Promise<Outcome> {
  const owner = ownerToClose(agent);
  const { worktree } = owner.facts;
  const notes = [...(outcome.hostNotes ?? [])];
  const offer = async (work: Worktree): Promise<void> => {
    notes.push({ kind: "unapplied", branch: work.branch, command: applyCommand(work) });
    notes.push({ kind: "diff", branch: work.branch, command: await diffCommand(work) });
  };
  let closed: { files: FileChange[]; notes: Note[] } | undefined;
  try {
    closed = worktree && (await close(owner, worktree));
    const unread = new Set(outcome.unread?.map(({ id }) => id));
    for (const below of descendantsOf(agent)) {
      const { id, name } = below;
      const work = below.facts.worktree;
      if (work && !unread.has(id) && (await worktreeState(work)) === "unapplied")
        notes.push({ kind: "unappliedBelow", agent: { id, name }, branch: work.branch, command: applyCommand(work) });
    }
    if (worktree && closed?.files.length) {
      if ((await worktreeState(worktree)) === "unapplied") await offer(worktree);
    } else if (outcome.status === "done" && (!worktree || isFollower(owner))) {
      const { unapplied } = await branchesBefore(agent, tree);
      const here = unapplied.filter((branch) => worksInRepoOf(agent, branch));
      if (!worktree && isFollower(agent) && here.length > 1) notes.push({ kind: "unmerged" });
      for (const branch of unapplied) {
        const author = agent.parent?.children.find(({ facts }) => facts.worktree === branch);
        if (author) notes.push(earlierStepNote(author));
        await offer(branch);
      }
    }
  } catch (error) {
    if (worktree && !closed) notes.push({ kind: "stranded", dir: worktree.dir, cause: messageOf(error) });
  }
  if (!closed) return { ...outcome, hostNotes: notes };
  return {
    ...outcome,
    hostNotes: [...notes, ...closed.notes],
    files: [...closed.files, ...changesElsewhere(agent)],
  };
}
