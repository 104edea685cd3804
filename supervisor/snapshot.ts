import type { Agent, Result } from "../domain.ts";

/** An agent at one moment, as plain data. `total` is the rollup of `own` over it and its descendants. */
export interface Snapshot<Value = unknown> extends Pick<
  Agent,
  "id" | "name" | "status" | "on" | "model" | "budget" | "own" | "total"
> {
  result?: Result<Value>;
  children: Snapshot<Value>[];
}

export function snapshotOf(agent: Agent): Snapshot {
  const { id, name, status, on, model, budget, own, total, result } = agent;
  const copy = structuredClone({ own, total, result });
  return { id, name, status, on, model, budget, ...copy, children: agent.children.map(snapshotOf) };
}
