/** Keeps the journal in step with git about an agent's landing, across a crash at any moment. */
import type { Supervisor } from "../../supervisor/supervisor.ts";
import type { Span } from "../../workspace/branch.ts";
import type { Worktree } from "../../workspace/record.ts";
import { findTarget, withTarget } from "../../workspace/target.ts";
import { differences, pathOf } from "../../workspace/trees.ts";
import { branchOf } from "../../workspace/worktree.ts";
import type { AgentConfig, TreeAgent } from "../config.ts";
import { type DeliveryFacts, deliveryOf } from "./facts.ts";

type Core = Pick<Supervisor<AgentConfig>, "note">;

export function noteDelivery(supervisor: Core, agent: TreeAgent, facts: DeliveryFacts): void {
  supervisor.note(agent, { delivery: { ...deliveryOf(agent), ...facts } });
}

export function noteLanded(supervisor: Core, agent: TreeAgent, tip: string, paths: string[]): void {
  const earlier = deliveryOf(agent);
  const applied = [...new Set([...(earlier.applied ?? []), ...paths])];
  supervisor.note(agent, { landing: { tip, isDone: true }, delivery: { ...earlier, applied } });
}

export async function pathsOf({ gitDir }: Worktree, { base, tip }: Span): Promise<string[]> {
  return (await differences(gitDir, base, tip)).map(({ name }) => pathOf(name));
}

/** If a landing began and the journal lacks its end, finds out from git how it ended. */
export async function reconcile(supervisor: Core, agent: TreeAgent): Promise<void> {
  const { landing, worktree } = agent.facts;
  if (!landing || landing.isDone || !worktree || !findTarget(worktree)) return;
  // Taking the lock on the checkout finishes an apply that was killed.
  const span = await withTarget(worktree, () => branchOf(worktree));
  if (span?.applied === landing.tip) noteLanded(supervisor, agent, landing.tip, await pathsOf(worktree, span));
  else supervisor.note(agent, { landing: undefined });
}
