import { isSettled } from "../domain.ts";
import { descendantsOf, formatCost, oneLine } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Host } from "../host/host.ts";
import { hasUsedUpBudget } from "../supervisor/budget.ts";
import { counted } from "./text.ts";

/** What a person can do to agents, from whichever view. */

/** By default every paused agent. Returns what to tell the person. */
export function resume(host: Host, agents?: TreeAgent[]): string {
  const { supervisor } = host;
  const chosen = new Set(agents ?? supervisor.tree.unsettled);
  const paused = [...chosen].filter(({ status }) => status === "paused");
  if (paused.length === 0) return "Nothing to resume: only paused agents can be.";
  host.checkWritable();
  supervisor.resume(paused);
  return `Resumed ${counted(paused.length, "agent")}.`;
}

export async function split(host: Host, prompt: string): Promise<TreeAgent> {
  const taken = new Set(descendantsOf(host.root).map(({ name }) => name));
  let name = "split";
  for (let number = 2; taken.has(name); number++) name = `split-${number}`;
  host.checkWritable();
  host.supervisor.renew();
  return (await host.spawner.spawn(host.root, { prompt, name }, { held: true })).agent;
}

/** Unless the agent is on its way out, it has the message, and is open again, by the time that this returns. */
export function send(
  host: Host,
  { id }: TreeAgent,
  text: string,
  options: { followUp?: boolean; budget?: number },
): ReturnType<Host["supervisor"]["message"]> {
  host.checkWritable();
  host.supervisor.renew();
  return host.supervisor.message(id, text, { ...options, author: "person" });
}

/** What to ask before the agent can be continued, if it has used up its budget. */
export function budgetQuestion(agent: TreeAgent): string | undefined {
  if (!isSettled(agent.status) || !hasUsedUpBudget(agent)) return undefined;
  return `${agent.name} has used up its budget (${formatCost(agent.total)} spent). How many more dollars may it spend?`;
}

export function parseDollars(text: string): number {
  const dollars = Number(/^\$?\s*(\d+\.?\d*|\.\d+)$/.exec(text.trim())?.[1]);
  if (dollars > 0) return dollars;
  throw new Error(`A budget is dollars above 0, such as 0.50, and not "${oneLine(text, 40)}".`);
}
