import { isDeepStrictEqual } from "node:util";
import type { AssistantMessage, ToolResultMessage } from "@earendil-works/pi-ai";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";

/** A cycle is a loop once it has given the same results this often. */
const REPEATS = 10;
/** In turns. */
const LONGEST_CYCLE = 6;
/** A second, less what a timer may be early by. */
const WAIT_MS = 980;
/** What pi adds to a result anew each time: a script's running time, and the file that holds a long output. */
const INCIDENTAL = /^Wall time [\d.]+ seconds$|Full output: \S+/gm;

interface Call {
  name: string;
  args: unknown;
  result: string[];
}

export interface Loop {
  /** The tools of one round. */
  tools: string[];
  /** The agent has been told of this loop before. */
  isKnown: boolean;
}

/** Notices when an agent makes the same calls, with the same results, turn after turn. */
export class LoopWatch {
  readonly #startedAt = new Map<string, number>();
  /** The calls of this turn that took a second or more. */
  readonly #slow = new Set<string>();
  /** The latest turns, newest first. */
  #turns: { calls: Call[]; hasWaited: boolean }[] = [];
  /** For each length of cycle, from 1: how many turns in a row were the same as the one that much earlier. */
  #streaks: number[] = [];
  #reported: Call[][] = [];

  observe(event: AgentSessionEvent): void {
    if (event.type === "tool_execution_start") this.#startedAt.set(event.toolCallId, performance.now());
    if (event.type !== "tool_execution_end") return;
    const startedAt = this.#startedAt.get(event.toolCallId) ?? Infinity;
    this.#startedAt.delete(event.toolCallId);
    if (performance.now() - startedAt >= WAIT_MS) this.#slow.add(event.toolCallId);
  }

  /** Whoever gives the agent something new to do may well want the same call again. */
  reset(): void {
    this.#turns = [];
    this.#streaks = [];
    this.#reported = [];
  }

  /** The loop that this turn completes, if any. */
  turnEnded(reply: AssistantMessage, results: ToolResultMessage[]): Loop | undefined {
    const inputs = new Map(
      reply.content.flatMap((part) => (part.type === "toolCall" ? [[part.id, part.arguments]] : [])),
    );
    const calls = results.map(({ toolCallId, toolName, content }) => ({
      name: toolName,
      args: inputs.get(toolCallId),
      result: content.map((part) => (part.type === "text" ? part.text.replace(INCIDENTAL, "") : part.data)),
    }));
    // Time in the model does not count, or no real model would ever loop. A slow failure does: it is how a poll says "not yet".
    const hasWaited = results.some(({ toolCallId }) => this.#slow.has(toolCallId));
    this.#slow.clear();
    const before = this.#turns;
    this.#turns = [{ calls, hasWaited }, ...before].slice(0, LONGEST_CYCLE);
    this.#streaks = before.map((turn, index) => {
      if (!isDeepStrictEqual(turn.calls, calls)) return 0;
      const isPolling = this.#turns.slice(0, index + 1).some((each) => each.hasWaited);
      return (this.#streaks[index] ?? 0) + (isPolling ? 0 : 1);
    });
    const length = 1 + this.#streaks.findIndex((streak, index) => streak >= (REPEATS - 1) * (index + 1));
    return length > 0 ? this.#report(this.#turns.slice(0, length).map((turn) => turn.calls)) : undefined;
  }

  #report(cycle: Call[][]): Loop {
    const isKnown = cycle.every((turn) => this.#reported.some((known) => isDeepStrictEqual(known, turn)));
    this.#reported.push(...cycle);
    this.#turns = [];
    this.#streaks = [];
    return { tools: [...new Set(cycle.toReversed().flatMap((turn) => turn.map(({ name }) => name)))], isKnown };
  }
}
