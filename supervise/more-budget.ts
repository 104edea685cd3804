import { isSettled } from "../domain.ts";
import { formatCost, oneLine } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { hasUsedUpBudget } from "../supervisor/budget.ts";

/** Continuing an agent that has used up its budget, from whichever view. */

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
