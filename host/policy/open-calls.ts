import type { Extension, ToolExecutionEndEvent } from "@earendil-works/pi-coding-agent";
import { CALL_CUT_SHORT } from "../../prompts/policy.ts";
import type { Hook, HostCalls, Verdict } from "../../session/launch.ts";

type Call = Parameters<HostCalls["vet"]>[0];

interface OpenCall {
  call: Call;
  verdict: Promise<Verdict>;
  tellGuards(event: { type: Hook; [field: string]: unknown }): Promise<unknown>;
  hasResult?: boolean;
}

/** Whether an extension may take something in `tool_call`, such as a lock, that it gives back as the call ends. */
export const followsCalls = ({ handlers }: Extension): boolean =>
  handlers.has("tool_call") && (handlers.has("tool_result") || handlers.has("tool_execution_end"));

/**
 * The calls of one run whose start the guards have seen. The guards hear each one end, whatever becomes of the agent.
 */
export class OpenCalls {
  readonly #calls = new Map<string, OpenCall>();

  add(open: OpenCall): void {
    this.#calls.set(open.call.callId, open);
  }

  noteResult(callId: string): void {
    const open = this.#calls.get(callId);
    if (open) open.hasResult = true;
  }

  /** Without `end`, the run was over before the call. */
  async end(toolCallId: string, end?: ToolExecutionEndEvent): Promise<void> {
    const open = this.#calls.get(toolCallId);
    if (!open) return;
    this.#calls.delete(toolCallId);
    // A guard that still waits for its lock has nothing to give back yet.
    const isBlocked = await open.verdict.then(
      ({ block }) => block !== undefined,
      () => true,
    );
    const { shownAs: toolName, input, parentCallId: parentToolCallId } = open.call;
    const about = { toolName, toolCallId, parentToolCallId, isError: end?.isError ?? true };
    const result = { content: [{ type: "text", text: CALL_CUT_SHORT }], details: {} };
    // As in pi, a call that a guard has blocked has no result.
    if (!open.hasResult && !(isBlocked && end))
      await open.tellGuards({ ...about, ...result, input, type: "tool_result" });
    await open.tellGuards({ result, ...end, ...about, type: "tool_execution_end" });
  }

  endAll(): void {
    for (const callId of this.#calls.keys()) this.end(callId).catch(() => {});
  }
}
