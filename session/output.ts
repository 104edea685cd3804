import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { outputStamp } from "./contract.ts";
import type { Launch } from "./launch.ts";

/** Calls back when the agent's `output` file has changed during one of its own tool calls. */
export function watchOutput(session: AgentSession, { contract, cwd, hostTools }: Launch, onWritten: () => void): void {
  if (!contract?.output) return;
  // These only wait for others, and a script's calls are seen one by one.
  const idle = new Set(["codemode", ...hostTools.flatMap(({ name, dropsFillers }) => (dropsFillers ? name : []))]);
  const before = new Map<string, string | undefined>();
  session.subscribe((event) => {
    if (event.type === "tool_execution_start" && !idle.has(event.toolName)) {
      before.set(event.toolCallId, outputStamp(contract, cwd));
    } else if (event.type === "tool_execution_end" && before.has(event.toolCallId)) {
      if (outputStamp(contract, cwd) !== before.get(event.toolCallId)) onWritten();
      before.delete(event.toolCallId);
    }
  });
}
