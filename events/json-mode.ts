import type { TreeState } from "../host/state.ts";
import { printLine } from "../system/stdout.ts";
import { describe, watchAgents } from "./watch.ts";

/** Adds the agents' events to the output of `pi --mode json`, as a watching extension gets them. */
export function printEvents({ agents, results }: TreeState, stale: AbortSignal): void {
  const activities = new Map<string, string | undefined>();
  watchAgents(agents, stale, ({ type, id, at }, agent) => {
    // Progress comes with every streamed chunk.
    if (type === "progress" && activities.get(id) === agent.progress.activity) return;
    activities.set(id, agent.progress.activity);
    const described = describe(agent);
    if (described.result) described.result.output = results.wholeText(described.result);
    printLine(JSON.stringify({ type: "agent_tree_event", event: type, at, agent: described }));
  });
}
