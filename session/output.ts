import { resolve } from "node:path";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { targetOf } from "./confinement/confinement.ts";
import { type Contract, outputStamp } from "./contract.ts";
import type { Launch } from "./launch.ts";

/** The agent's contract, with `output` as its file tools read that path: in a worktree, never the user's file. */
export function contractOf({ contract, confinement, cwd }: Launch): Contract | undefined {
  if (!contract?.output) return contract;
  const output = targetOf(confinement, cwd, contract.output);
  return output === resolve(cwd, contract.output) ? contract : { ...contract, output };
}

/** Calls back when the agent's `output` file has changed during one of its own tool calls. */
export function watchOutput(session: AgentSession, launch: Launch, onWritten: () => void): void {
  const { cwd, hostTools } = launch;
  const contract = contractOf(launch);
  if (!contract?.output) return;
  // This package's tools only wait for other agents, and a script's calls are seen one by one.
  const idle = new Set(["codemode", ...hostTools.flatMap(({ name, isBorrowed }) => (isBorrowed ? [] : name))]);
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
