/** Making and copying the record of one agent. */
import { type Agent, type AgentId, type AgentSpec, type FileChange, type CurrentTask, NO_USAGE } from "../domain.ts";
import type { AgentState } from "./events.ts";

export const idOf = (number: number): AgentId => `agent-${number}`;

/** Ids are numbered in the order of spawning. */
export const numberOf = (id: AgentId): number => Number(id.slice("agent-".length));

/** An agent's `progress` and `facts` are replaced and never changed in place, so all empty ones are this one. */
export const NOTHING = Object.freeze({});

export const newTask = (startedAt: number): CurrentTask => ({
  startedAt,
  runningMs: 0,
  turns: 0,
  restarts: 0,
  recentRestarts: 0,
  restartedAtTurn: 0,
  fallbacks: 0,
  files: [],
  filesBelow: [],
  steering: [],
});

export function newAgent<Config>(
  id: AgentId,
  spec: AgentSpec<Config>,
  at: number,
  parent?: Agent<Config>,
): Agent<Config> {
  return {
    id,
    name: spec.name ?? id,
    spec,
    parent,
    children: [],
    depth: parent ? parent.depth + 1 : 0,
    status: "queued",
    on: undefined,
    since: at,
    held: spec.held ?? false,
    model: spec.model,
    budget: spec.budget,
    own: NO_USAGE,
    total: NO_USAGE,
    currentTask: newTask(at),
    progress: NOTHING,
    facts: NOTHING,
    warning: undefined,
    stopping: undefined,
    result: undefined,
    letters: [],
    inputs: undefined,
    dependents: [],
    unsettledBelow: 0,
    liveBelow: 0,
  };
}

export function addChange(files: FileChange[], change: FileChange): void {
  const known = files.find(({ path }) => path === change.path);
  if (!known) return void files.push({ ...change });
  known.added += change.added;
  known.removed += change.removed;
}

export function allChanges({ files, filesBelow }: CurrentTask): FileChange[] {
  if (filesBelow.length === 0) return files;
  const all: FileChange[] = [];
  for (const change of [...files, ...filesBelow]) addChange(all, change);
  return all;
}

/** The parts that the tree changes in place are copied, so the state and the agent share none of them. */
export const copyState = <Config>(state: AgentState<Config>): AgentState<Config> => ({
  ...state,
  currentTask: structuredClone(state.currentTask),
  letters: [...state.letters],
});

export function stateOf<Config>(agent: Agent<Config>): AgentState<Config> {
  const { id, parent, children, depth, progress, dependents, unsettledBelow, liveBelow, ...state } = agent;
  return copyState(state);
}
