/** Runs an agent's `verify` command as a `bash` call of its session: guarded, confined and filtered like any other. */
import { type AgentTool, type AgentToolResult, runToolCall } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import { type AgentSessionEvent, type ToolDefinition, truncateTail } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";
import { plain } from "../format.ts";
import { CHECK_END_UNKNOWN } from "../prompts/landing.ts";
import { CHECK_END_TYPE, CHECK_TYPE, type CheckReport } from "./delivery.ts";
import type { OpenSession } from "./open.ts";
import { toolContextOf } from "./pi-private.ts";
import type { Reporter } from "./reporter.ts";
import type { Transcript } from "./transcript.ts";

/** How much of the end of a check's output is kept. */
const TAIL = { maxBytes: 6000, maxLines: 150 };

export type CheckParts = Pick<OpenSession, "session" | "toolCalls" | "bash"> & {
  transcript: Transcript;
  reporter: Reporter;
};
type Execute = AgentTool["execute"];

export async function runCheck(parts: CheckParts, command: string, signal: AbortSignal): Promise<CheckReport> {
  const { session, toolCalls, bash, transcript, reporter } = parts;
  const { agent, extensionRunner } = session;
  const about = { toolCallId: `check-${nanoid(10)}`, toolName: "bash" };
  const callId = about.toolCallId;
  const emit = async (event: Extract<AgentSessionEvent, { type: `tool_execution_${string}` }>): Promise<void> => {
    reporter.observe(event);
    await extensionRunner.emit(event);
  };

  const context = toolContextOf(session, callId, signal);
  const executeOf =
    (tool: ToolDefinition): Execute =>
    (id, input, ...[, onUpdate]) =>
      tool.execute(id, input, signal, onUpdate, context);
  const replacement = toolCalls.replacedBash;
  const run = replacement ? withProofOfSuccess(executeOf(replacement)) : executeOf(bash);
  // Judged before the user's filters, which may rewrite a result. It stays `blocked` unless the command starts.
  let kind: CheckReport["kind"] = "blocked";
  const execute: Execute = async (...args) => {
    kind = "failed";
    const result = await run(...args);
    if (!result.isError) kind = "passed";
    return result;
  };

  transcript.append(CHECK_TYPE, { callId, command });
  toolCalls.expectCheck(callId, signal);
  const args = { command };
  await emit({ type: "tool_execution_start", ...about, args });
  const { result, isError } = await runToolCall(
    { type: "toolCall", id: callId, name: "bash", arguments: args },
    {
      tools: [{ name: "bash", label: "bash", description: "", parameters: bash.parameters, execute }],
      assistantMessage: transcript.newestReply as AssistantMessage,
      context: { messages: agent.state.messages, tools: agent.state.tools },
      beforeToolCall: agent.beforeToolCall,
      afterToolCall: agent.afterToolCall,
      onUpdate: (partialResult) => emit({ type: "tool_execution_update", ...about, args, partialResult }),
      signal,
    },
  );
  await emit({ type: "tool_execution_end", ...about, result, isError });
  const output = truncateTail(plain(contentText(result.content)).trim(), TAIL).content;
  transcript.append(CHECK_END_TYPE, { callId, output, isError });
  return { kind: signal.aborted ? "interrupted" : kind, output };
}

/** Another extension's `bash` may not flag a failure, or may return while the command runs on. So the shell says it. */
function withProofOfSuccess(execute: Execute): Execute {
  return async (id, input, ...rest): Promise<AgentToolResult<unknown>> => {
    const word = `status-${nanoid(10)}`;
    const command = `(\n${(input as { command: string }).command}\n); printf '\\n%s %s\\n' '${word}' $?`;
    const result = await execute(id, { ...(input as object), command }, ...rest);
    const text = contentText(result.content);
    const [line, code] = new RegExp(`${word} (\\d+)`).exec(text) ?? [];
    const output = line ? text.replace(line, code === "0" ? "" : `Exit code ${code}`) : `${text}\n${CHECK_END_UNKNOWN}`;
    return { ...result, content: [{ type: "text", text: output }], isError: code !== "0" };
  };
}
