import { isSettled } from "../domain.ts";
import { descendantsOf } from "../format.ts";
import { type TreeAgent, configOf } from "../host/config.ts";
import { lineage } from "../supervisor/tree.ts";
import type { Board } from "./board.ts";
import { lookOf } from "./looks.ts";
import { hasUnappliedWork } from "./tree-rows.ts";

/** A task can be a whole document, and is searched at every frame. */
const TASK_CHARS = 2000;

function searchTextOf(board: Board, agent: TreeAgent): string {
  const { name, id, model, spec } = agent;
  const state = [lookOf(board, agent).word, hasUnappliedWork(board, agent) && "not applied unapplied"];
  const facts = [name, id, configOf(agent).preset, model, spec.group, ...state, spec.prompt.slice(0, TASK_CHARS)];
  return facts.filter(Boolean).join("\n").toLowerCase();
}

export interface Filtered {
  matches: TreeAgent[];
  /** The matches, and the agents above them. */
  shown: Set<TreeAgent>;
  total: number;
}

/** The agents that have every word of the filter, less the ended ones if those are hidden. Undefined means all. */
export function filterAgents(board: Board, filter: string): Filtered | undefined {
  const { hidesEnded } = board.memory;
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0 && !hidesEnded) return undefined;
  const agents = descendantsOf(board.state.root);
  const matches = agents.filter((agent) => {
    if (hidesEnded && isSettled(agent.status)) return false;
    const text = words.length > 0 ? searchTextOf(board, agent) : "";
    return words.every((word) => text.includes(word));
  });
  return { matches, shown: new Set(matches.flatMap((agent) => lineage(agent))), total: agents.length };
}
