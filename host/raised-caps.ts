/** Which of the agents that a cap stopped can go on. */
import { type Result, currentResult } from "../domain.ts";
import { hasUsedUpBudget } from "../supervisor/budget.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import type { AgentConfig, TreeAgent } from "./config.ts";

type State = Pick<Supervisor<AgentConfig>, "tree" | "limits">;

export const isStoppedByCap = (agent: TreeAgent): boolean => currentResult(agent)?.reason === "budget";

/** A result of version 0.1 does not say which cap it was, so only the funds that are left decide. */
export function isRaised({ tree, limits }: State, agent: TreeAgent): boolean {
  const cap = agent.result?.cap;
  if (!cap) return true;
  const limit = cap.key === "budget" ? tree.get(cap.owner)?.budget : limits[cap.key];
  return (limit ?? Infinity) > cap.limit;
}

/**
 * The agents from `top` down whose cap has been raised, parents first. Those below an agent that stays stopped are
 * left out, since their work was called off with it.
 */
export function freedAgents(state: State, top: TreeAgent): TreeAgent[] {
  const isFreed = isStoppedByCap(top) && isRaised(state, top) && !hasUsedUpBudget(top);
  if (top.status === "stopped" && !isFreed) return [];
  return [...(isFreed ? [top] : []), ...top.children.flatMap((child) => freedAgents(state, child))];
}

/** The results of a stopped agent's children that it never read, other than of those that go on with it. */
export const unreadResults = (agent: TreeAgent, goingOn: TreeAgent[]): Result[] =>
  (agent.result?.unread ?? []).filter(({ id }) =>
    agent.children.some((child) => child.id === id && !goingOn.includes(child)),
  );
