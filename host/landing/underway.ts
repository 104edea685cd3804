/** A step in git goes on after its run is stopped. Whatever touches the worktree next waits for the step. */
import type { TreeAgent } from "../config.ts";

const steps = new WeakMap<TreeAgent, Promise<unknown>>();

export function track<Value>(agent: TreeAgent, step: Promise<Value>): Promise<Value> {
  steps.set(agent, Promise.allSettled([steps.get(agent), step]));
  return step;
}

export const stepsEnded = (agent: TreeAgent): Promise<unknown> | undefined => steps.get(agent);
