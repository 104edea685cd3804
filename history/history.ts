/** A project's agents across its sessions, from the journals and the repository as they are now. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { isSettled } from "../domain.ts";
import { messageOf } from "../format.ts";
import { SESSION_FILE } from "../storage/journal.ts";
import { lazily } from "../system/lazy.ts";
import { idOf } from "../workspace/branch.ts";
import { cloneOf, isOpen, worktreesFolderIn } from "../workspace/layout.ts";
import type { Worktree } from "../workspace/record.ts";
import { Costs } from "./costs.ts";
import { type StoredAgent, readJournal } from "./journal.ts";
import { filesOf, readLabel, savedLabelOf } from "./label.ts";
import { type Project, belongsTo, entriesOf, foldersIn, sessionDirsOf } from "./project.ts";
import { type Branch, type Changes, type Work, WorkReader } from "./work.ts";

const DAMAGED = "It has damaged lines, so an agent or a cost may be missing.";

export interface Session {
  folder: string;
  /** What `pi --session` opens it by. A session that pi never saved opens by this path too. */
  file: string;
  cwd: string;
}

export interface PastAgent extends StoredAgent {
  session: Session;
  changes: Changes;
  /** Set for an agent with a worktree of its own. */
  work?: Work;
}

/** A branch that no journal here tells of: its session was not kept, or is elsewhere, or the project has moved. */
export interface StrayBranch extends Branch {
  /** The checkout that is open on it. */
  checkout?: string;
}

export interface History {
  project: Project;
  /** The oldest first. */
  agents: PastAgent[];
  strays: StrayBranch[];
  costs: Costs;
  unreadable: { journal: string; cause: string }[];
}

export async function readHistory(project: Project): Promise<History> {
  const reader = new WorkReader(project.gitDir);
  // Git lists the branches while the journals are read.
  const repository = project.gitDir ? reader.repository(project.gitDir) : undefined;
  const history: History = { project, agents: [], strays: [], costs: new Costs(), unreadable: [] };
  for (const sessionDir of sessionDirsOf(project)) {
    const verdicts = new Map<string, boolean>();
    const isOurs = (cwd: string): boolean => {
      if (!verdicts.has(cwd)) verdicts.set(cwd, belongsTo(project, cwd, sessionDir));
      return verdicts.get(cwd) === true;
    };
    for (const folder of foldersIn(entriesOf(sessionDir))) {
      try {
        addSession(history, folder, isOurs);
      } catch (error) {
        history.unreadable.push({ journal: join(folder, SESSION_FILE), cause: messageOf(error) });
      }
      // Inside pi, keys and running agents must not wait for a thousand journals.
      await yieldToOthers();
    }
  }
  history.agents.sort((a, b) => a.startedAt - b.startedAt);
  await addWork(history.agents, reader);
  for (const agent of history.agents) history.costs.addAgent(agent);
  history.strays = straysAmong((await repository)?.branches() ?? [], history);
  return history;
}

function addSession(history: History, folder: string, isOurs: (cwd: string) => boolean): void {
  const saved = savedLabelOf(folder);
  const label = saved ?? readLabel(folder);
  if (label && !isOurs(label.cwd)) return;
  const { agents, requests, isDamaged } = readJournal(folder);
  // Version 0.1 wrote no label, so only its agents know where an unsaved session began.
  const cwd = label?.cwd ?? agents[0]?.cwd;
  if (cwd && !isOurs(cwd)) return;
  if (isDamaged) history.unreadable.push({ journal: join(folder, SESSION_FILE), cause: DAMAGED });
  if (!cwd) return;
  for (const request of requests) history.costs.addRequest(request);
  const session = { folder, file: saved?.savedAs ?? filesOf(folder)[0], cwd };
  for (const agent of agents) history.agents.push(Object.assign(agent, { session, changes: "none" as const }));
}

/** Ancestors must come before their descendants. */
async function addWork(agents: PastAgent[], reader: WorkReader): Promise<void> {
  const byDir = new Map<string, Changes>();
  for (const agent of agents) {
    const { worktree, sharedWorktree, hasEdits } = agent;
    if (worktree) {
      agent.work = await reader.of(agent, worktree);
      // What was applied only to a parent's worktree is discarded with it.
      const hasLostParent = agent.work.branch?.isApplied && byDir.get(worktree.repo) === "discarded";
      agent.changes = hasLostParent && !(await hasReceipt(worktree)) ? "discarded" : agent.work.changes;
      byDir.set(worktree.dir, agent.changes);
    } else if (hasEdits) {
      // Without any worktree, an agent edits the user's files themselves.
      agent.changes = (sharedWorktree && byDir.get(sharedWorktree.dir)) ?? "applied";
    }
  }
}

async function hasReceipt({ gitDir, branch }: Worktree): Promise<boolean> {
  return (await lazily(() => import("../workspace/undo.ts"))).lastReceipt(gitDir, branch) > 0;
}

function straysAmong(branches: Branch[], { project, agents }: History): StrayBranch[] {
  const known = new Set(agents.map(({ worktree }) => worktree?.branch));
  const strays = branches.filter(({ branch }) => !known.has(branch));
  if (strays.length === 0) return [];
  const folder = worktreesFolderIn(project.agentDir);
  const open = entriesOf(folder)
    .map(({ name }) => join(folder, name))
    .filter(isOpen);
  const checkoutOf = (branch: string): string | undefined =>
    open.find((dir) => existsSync(join(cloneOf(dir), "refs", "heads", idOf(branch))));
  return strays.map((stray) => ({ ...stray, checkout: checkoutOf(stray.branch) }));
}

/** Whether an agent's own worktree has work that waits for the user. An agent that is at work is not finished yet. */
export const hasUnappliedWork = ({ work, status }: PastAgent): boolean =>
  work?.changes === "unapplied" && (isSettled(status) || status === "paused");

export const isWaiting = (agent: PastAgent): boolean => agent.status === "paused" || hasUnappliedWork(agent);
