/** What other programs see of agents. All of it is a copy, so that no extension can change the tree. */
import { type Result, currentResult } from "../domain.ts";
import type { TreeAgent } from "../host/config.ts";
import type { TreeState } from "../host/state.ts";
import { noteSentences } from "../prompts/notes.ts";
import type { AgentEvent } from "../supervisor/events.ts";

const WATCHED = new Set<AgentEvent["type"]>([
  "spawned",
  "status",
  "progress",
  "spent",
  "restarted",
  "settled",
  "reopened",
]);

/** A result, with its notes as sentences. */
export function published(result: Result): Result {
  const copy = { ...structuredClone(result), notes: noteSentences(result) };
  delete copy.hostNotes;
  if (result.unread) copy.unread = result.unread.map(published);
  return copy;
}

export function describe(agent: TreeAgent): Record<string, unknown> & { result?: Result } {
  const { id, name, parent, status, on, model, own, total, progress } = agent;
  const usage = { own: { ...own }, total: { ...total } };
  const latest = currentResult(agent);
  const result = latest && published(latest);
  return { id, name, parent: parent?.id, status, on, model, activity: progress.activity, ...usage, result };
}

/** Passes on the events that other programs get, until `stale` aborts or the returned function is called. */
export function watchAgents(
  agents: TreeState["agents"],
  stale: AbortSignal,
  listener: (event: AgentEvent, agent: TreeAgent) => unknown,
): () => void {
  const unsubscribe = agents.subscribe((event) => {
    const agent = WATCHED.has(event.type) && agents.tree.get(event.id);
    return agent && listener(event, agent);
  });
  stale.addEventListener("abort", unsubscribe);
  return () => {
    stale.removeEventListener("abort", unsubscribe);
    unsubscribe();
  };
}
