import { isSettled } from "../domain.ts";
import { descendantsOf, formatCost, oneLine } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { hasUsedUpBudget } from "../supervisor/budget.ts";
import type { ViewServices } from "./board.ts";
import { counted } from "./text.ts";

/** What a person can do to agents, from whichever view. */

/** Resumes agents, by default every paused one. Returns what to tell the person. */
export function resume({ state, commands }: ViewServices, agents?: TreeAgent[]): string {
  const chosen = new Set(agents ?? state.agents.tree.unsettled);
  const paused = [...chosen].filter(({ status }) => status === "paused");
  if (paused.length === 0) return "Nothing to resume: only paused agents can be.";
  commands.resume(paused);
  return `Resumed ${counted(paused.length, "agent")}.`;
}

export async function split({ state, commands }: ViewServices, prompt: string): Promise<TreeAgent> {
  const taken = new Set(descendantsOf(state.root).map(({ name }) => name));
  let name = "split";
  for (let number = 2; taken.has(name); number++) name = `split-${number}`;
  return (await commands.spawn(state.root, { prompt, name }, { held: true, author: "person" })).agent;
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
