import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { HANDED_BACK } from "../prompts/agent.ts";
import { WORDING } from "../prompts/tools.ts";
import type { HostTool } from "./launch.ts";

const isFiller = (key: string, value: unknown): boolean =>
  value === null ||
  (typeof value === "string" && value.trim() === "") ||
  (typeof value === "object" && Object.values(value).every((item) => item === "")) ||
  (value === 0 && (key === "budget" || key === "timeout"));

/** `""` would fail an enum before the tool could ignore it. */
function dropFillers(args: unknown): unknown {
  if (typeof args !== "object" || args === null) return args;
  return Object.fromEntries(Object.entries(args).filter(([key, value]) => !isFiller(key, value)));
}

/** A pi tool for a declaration. The main conversation runs it itself, and a child asks the host to. */
export function defineHostTool(
  { dropsFillers, ...declaration }: HostTool,
  execute: ToolDefinition["execute"],
): ToolDefinition {
  return {
    ...declaration,
    label: declaration.name,
    prepareArguments: dropsFillers ? dropFillers : undefined,
    execute,
  };
}

/** What a held agent calls to settle. */
export function defineHandBack(handBack: (result: string) => void): ToolDefinition {
  return {
    name: "handoff",
    label: "handoff",
    description: WORDING.handBack.tool,
    parameters: Type.Object({ result: Type.String({ description: WORDING.handBack.result, minLength: 1 }) }),
    execute(_callId, args): Promise<AgentToolResult<undefined>> {
      handBack((args as { result: string }).result);
      return Promise.resolve({ content: [{ type: "text", text: HANDED_BACK }], details: undefined, terminate: true });
    },
  };
}
