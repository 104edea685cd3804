import { printLine } from "../system/stdout.ts";
import { type Session, WATCHED, describe } from "./requests.ts";

/** Adds the agents' events to the output of `pi --mode json`, as a watching extension gets them. */
export function printEvents({ state: { agents, results }, stale }: Session): void {
  const activities = new Map<string, string | undefined>();
  const unsubscribe = agents.subscribe(({ type, id, at }) => {
    const agent = WATCHED.has(type) && agents.tree.get(id);
    if (!agent) return;
    // Progress comes with every streamed chunk.
    if (type === "progress" && activities.get(id) === agent.progress.activity) return;
    activities.set(id, agent.progress.activity);
    const described = describe(agent);
    if (described.result) described.result.output = results.wholeText(described.result);
    printLine(JSON.stringify({ type: "agent_tree_event", event: type, at, agent: described }));
  });
  stale.addEventListener("abort", unsubscribe);
}
