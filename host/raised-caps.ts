/** Which of the agents that a cap stopped can go on. */
import { type Result, currentResult, isSettled } from "../domain.ts";
import { descendantsOf } from "../format.ts";
import { hasUsedUpBudget } from "../supervisor/budget.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import type { AgentConfig, TreeAgent } from "./config.ts";

type State = Pick<Supervisor<AgentConfig>, "tree" | "limits">;

export const isStoppedByCap = (agent: TreeAgent): boolean => currentResult(agent)?.reason === "budget";

/** A result of version 0.1 does not say which cap it was, so only the funds that are left decide. */
function isRaised({ tree, limits }: State, { cap }: Partial<Result>): boolean {
  if (!cap) return true;
  const limit = cap.key === "budget" ? tree.get(cap.owner)?.budget : limits[cap.key];
  return (limit ?? Infinity) > cap.limit;
}

/**
 * The agents from `top` down whose cap has been raised, parents first. An agent whose parent has ended for another
 * reason is left out unless it is `top`, since nobody waits for its result.
 */
export function freedAgents(state: State, top: TreeAgent): TreeAgent[] {
  const freed = new Set<TreeAgent>();
  for (const agent of [top, ...descendantsOf(top)]) {
    const { parent, result } = agent;
    if (!parent || !result || !isStoppedByCap(agent)) continue;
    const isAwaited = agent === top || freed.has(parent) || !isSettled(parent.status);
    if (isAwaited && isRaised(state, result) && !hasUsedUpBudget(agent)) freed.add(agent);
  }
  return [...freed];
}

/** The results of a stopped agent's children that it never read, other than of those that go on with it. */
export const unreadResults = (agent: TreeAgent, goingOn: TreeAgent[]): Result[] =>
  (agent.result?.unread ?? []).filter(({ id }) =>
    agent.children.some((child) => child.id === id && !goingOn.includes(child)),
  );
