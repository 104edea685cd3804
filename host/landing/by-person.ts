/** A person lands the work of an agent that has ended, through the same queue and check. */
import { type Result, isSettled } from "../../domain.ts";
import type { Worktree } from "../../workspace/record.ts";
import { branchOf, conflictsOf } from "../../workspace/worktree.ts";
import { type TreeAgent, configOf } from "../config.ts";
import { reopenAbove } from "../run/worktrees.ts";
import { checkoutOf } from "./checkout.ts";
import type { DeliveryParts } from "./delivery.ts";
import { deliveryOf } from "./facts.ts";
import { noteDelivery } from "./record.ts";
import { nextResult } from "./settled.ts";

/** With `failed`, the result says why. */
export type Landed = { kind: "applied" | "conflict"; paths: string[] } | { kind: "failed"; result: Result };

function endedWork(agent: TreeAgent): Worktree {
  const { worktree } = agent.facts;
  if (!worktree) throw new Error(`${agent.name} has no worktree.`);
  if (!isSettled(agent.status)) throw new Error(`${agent.name} has not ended.`);
  return worktree;
}

export function landByPerson(parts: DeliveryParts, agent: TreeAgent): Promise<Landed> {
  return configOf(agent).contract?.verify ? landChecked(parts, agent) : landUnchecked(parts, agent);
}

async function landUnchecked({ queue, backends }: DeliveryParts, agent: TreeAgent): Promise<Landed> {
  const checkout = checkoutOf(agent, endedWork(agent), backends);
  const turn = queue.join(checkout.top);
  try {
    await turn.ready;
    const span = await branchOf(endedWork(agent));
    if (!span) throw new Error(`${agent.name} has no work left to land.`);
    await reopenAbove(agent);
    const result = await checkout.apply(span);
    if (!result.applied) return { kind: "conflict", paths: result.conflicts };
    turn.landed();
    return { kind: "applied", paths: result.files };
  } finally {
    turn.leave();
  }
}

/** The check needs a run: the run has the agent's machine, confinement and guards, and can be watched and stopped. */
async function landChecked({ supervisor }: DeliveryParts, agent: TreeAgent): Promise<Landed> {
  const paths = await conflictsOf(endedWork(agent));
  if (paths.length > 0) return { kind: "conflict", paths };
  supervisor.reopen(agent, "landing");
  noteDelivery(supervisor, agent, { isOrdered: true });
  // The main conversation hears of it with its next turn.
  const result = await nextResult(supervisor, agent, (letter) => supervisor.rootMail.mute([letter]));
  if (!result) throw new Error(`${agent.name} was paused before its work had landed.`);
  const { applied } = deliveryOf(agent);
  return applied ? { kind: "applied", paths: applied } : { kind: "failed", result };
}
