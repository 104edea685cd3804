import { createHash } from "node:crypto";
import type { Agent } from "../domain.ts";

/**
 * Names each call to `serve` by its content, so that the call has the same id when a restarted agent makes it again.
 * A model's own tool call ids would not do: a model that repeats a call gives it a new one.
 */
export class CallIds {
  readonly #seen = new WeakMap<Agent, { attempt: string; counts: Map<string, number> }>();

  next(agent: Agent, name: string, args: unknown): string {
    const task = agent.letters.length;
    // Equal calls are numbered, from 1 again after each restart and each move to another model.
    const attempt = `${task} ${agent.currentTask.restarts} ${agent.model}`;
    let seen = this.#seen.get(agent);
    if (seen?.attempt !== attempt) this.#seen.set(agent, (seen = { attempt, counts: new Map() }));
    const digest = createHash("sha256").update(textOf(name, args)).digest("base64url").slice(0, 22);
    const count = (seen.counts.get(digest) ?? 0) + 1;
    seen.counts.set(digest, count);
    return `${agent.id}.${task}.${digest}.${count}`;
  }
}

function textOf(name: string, args: unknown): string {
  try {
    return JSON.stringify([name, args]);
  } catch {
    // Arguments that are not JSON leave only the order of the calls to tell them apart.
    return name;
  }
}
