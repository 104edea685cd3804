import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";

/** Up to this many calls of one message keep a line each. */
const FEW = 3;

/** The `create_agent` calls of one message. */
export interface FanOut {
  calls: ToolCall[];
  /** Which call shows each note, since the same preset gives all of them the same notes. */
  noteOwners: Map<string, string>;
}

/** pi draws each tool call by itself. This finds a call's siblings, so that a fan-out can be drawn as one. */
export class FanOuts {
  readonly #byCall = new Map<string, FanOut>();

  /** Takes a message, whole or still streaming. Returns whether it holds a fan-out. */
  note(message: AgentMessage): boolean {
    if (message.role !== "assistant") return false;
    const calls = message.content.filter(
      (part): part is ToolCall => part.type === "toolCall" && part.name === "create_agent",
    );
    if (calls.length <= FEW) return false;
    const fanOut = this.of(calls[0]?.id) ?? { calls: [], noteOwners: new Map<string, string>() };
    fanOut.calls = calls;
    for (const { id } of calls) this.#byCall.set(id, fanOut);
    return true;
  }

  of(callId = ""): FanOut | undefined {
    return this.#byCall.get(callId);
  }

  /** Whether this call is the one of its fan-out that shows the note. */
  claims(callId: string, note: string): boolean {
    const owners = this.of(callId)?.noteOwners;
    if (owners && !owners.has(note)) owners.set(note, callId);
    return (owners?.get(note) ?? callId) === callId;
  }
}
