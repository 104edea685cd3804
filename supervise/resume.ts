import { counted, descendantsOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { freedAgents, isRaised, isStoppedByCap } from "../host/raised-caps.ts";
import type { Services } from "../host/services.ts";
import type { TreeState } from "../host/state.ts";
import { hasUsedUpBudget } from "../supervisor/budget.ts";
import { namesOf } from "./text.ts";

type Parts = Pick<Services, "state" | "commands">;

/** Resumes the paused agents, and continues those whose cap has been raised: all of them, or one with its own. */
export async function resumeAgents(parts: Parts, only?: TreeAgent): Promise<{ resumed: TreeAgent[]; text: string }> {
  const { state, commands } = parts;
  const paused = (only ? [only] : [...state.agents.tree.unsettled]).filter(({ status }) => status === "paused");
  const freed = freedAgents(state.agents, only ?? state.root);
  if (freed.length > 0) await commands.continueFreed(freed);
  if (paused.length > 0) commands.resume(paused);
  const resumed = [...freed, ...paused];
  const advice = howToFree(parts, (only ? [only] : descendantsOf(state.root)).filter(isStoppedByCap));
  const nothing =
    advice.length > 0 ? "Nothing to resume." : "Nothing to resume: no agent is paused, or stopped by a cap.";
  const done = resumed.length > 0 ? `Resumed ${counted(resumed.length, "agent")}.` : nothing;
  return { resumed, text: [done, ...advice].join("\n") };
}

/** What would let these agents go on. */
function howToFree({ state }: Parts, stopped: TreeAgent[]): string[] {
  return [...Map.groupBy(stopped, (agent) => remedyFor(state, agent))].flatMap(([remedy, agents]) => {
    return remedy ? `Still stopped: ${namesOf(agents, 5)}. ${remedy}` : [];
  });
}

function remedyFor(state: TreeState, agent: TreeAgent): string | undefined {
  const { key, limit } = { ...agent.result?.cap };
  if (hasUsedUpBudget(agent)) return "An agent whose own budget is used up needs a message with more dollars.";
  if (isRaised(state.agents, agent)) return "An agent below a stopped one goes on with /agents resume <name>.";
  return key === "budget" ? undefined : `Raise the cap above ${limit} with /agents limit ${key} <value>.`;
}
