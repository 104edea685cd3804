import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";

/** Up to this many calls of one message keep a line each. */
const FEW = 3;

/** The `create_agent` calls of one message. */
export interface FanOut {
  /** The message's, which tells it from another message. */
  timestamp: number;
  calls: ToolCall[];
  /** Some providers use an id again. Calls that cannot be told apart keep their own lines, so that none is hidden. */
  sharesIds: boolean;
  /** Which call shows each note, since the same preset gives all of them the same notes. */
  noteOwners: Map<string, string>;
}

/** pi draws each tool call by itself. This finds a call's siblings, so that a fan-out can be drawn as one. */
export class FanOuts {
  readonly #byCall = new Map<string, FanOut>();

  /** Takes a message, whole or still streaming. Returns whether calls that are drawn already may now look different. */
  note(message: AgentMessage): boolean {
    if (message.role !== "assistant") return false;
    const calls = message.content.filter(
      (part): part is ToolCall => part.type === "toolCall" && part.name === "create_agent",
    );
    if (calls.length === 0) return false;
    const { timestamp } = message;
    const known = calls.flatMap(({ id }) => this.#byCall.get(id) ?? []);
    const fanOut = known.find((each) => each.timestamp === timestamp) ?? {
      timestamp,
      calls: [],
      sharesIds: false,
      noteOwners: new Map(),
    };
    const hasGrown = calls.length > fanOut.calls.length;
    for (const other of known) if (other !== fanOut) other.sharesIds = fanOut.sharesIds = true;
    fanOut.calls = calls;
    for (const { id } of calls) this.#byCall.set(id, fanOut);
    return hasGrown && (calls.length > FEW || fanOut.sharesIds);
  }

  of(callId = ""): FanOut | undefined {
    const fanOut = this.#byCall.get(callId);
    return fanOut && fanOut.calls.length > FEW && !fanOut.sharesIds ? fanOut : undefined;
  }

  /** Whether this call is the one of its fan-out that shows the note. */
  claims(callId: string, note: string): boolean {
    const owners = this.of(callId)?.noteOwners;
    if (owners && !owners.has(note)) owners.set(note, callId);
    return (owners?.get(note) ?? callId) === callId;
  }
}
