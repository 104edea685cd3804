import { isDeepStrictEqual } from "node:util";
import type { AssistantMessage, ToolResultMessage } from "@earendil-works/pi-ai";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";

/** A cycle of turns counts as a loop once it has given the same results this many times. */
const REPEATS = 10;
/** The longest cycle that is detected, in turns. */
const LONGEST_CYCLE = 6;
/** A call that takes a second counts as waiting. The figure is a little less, since timers can fire early. */
const WAIT_MS = 980;
/** Text that pi varies in otherwise equal results: a script's running time, and the file that holds a long output. */
const INCIDENTAL = /^Wall time [\d.]+ seconds$|Full output: \S+/gm;

interface Call {
  name: string;
  args: unknown;
  result: string[];
}

export interface Loop {
  /** The tools called in one cycle. */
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
  /** At index n: how many turns in a row equalled the turn n + 1 before them. */
  #streaks: number[] = [];
  #reported: Call[][] = [];

  observe(event: AgentSessionEvent): void {
    if (event.type === "tool_execution_start") this.#startedAt.set(event.toolCallId, performance.now());
    if (event.type !== "tool_execution_end") return;
    const startedAt = this.#startedAt.get(event.toolCallId) ?? Infinity;
    this.#startedAt.delete(event.toolCallId);
    if (performance.now() - startedAt >= WAIT_MS) this.#slow.add(event.toolCallId);
  }

  /** Forgets the history when mail arrives, since new instructions may rightly lead to the same calls again. */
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
    // Only time in tools counts as waiting, since real models are always slow. A slow call that fails counts too: that
    // is how a poll says "not yet".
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
