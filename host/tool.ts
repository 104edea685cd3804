import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { JsonValue } from "@earendil-works/pi-ai";
import type { Static, TSchema } from "typebox";
import type { Letter } from "../domain.ts";
import type { HostTool } from "../session/launch.ts";
import { isScriptCall } from "../session/receipts.ts";
import type { TreeAgent } from "./config.ts";
import type { Audience, OwnToolCall } from "./connection.ts";
import type { Services } from "./services.ts";

export interface ToolCall extends Services {
  /** The calling agent. For the main conversation, this is the root. */
  caller: TreeAgent;
  signal?: AbortSignal;
  /** A script made the call, so no model is there to read mail. */
  inScript: boolean;
  /** Shows progress in the main conversation. */
  update?: (answer: ToolAnswer) => void;
}

export interface ToolAnswer {
  /** For a model. */
  text: string;
  /** For a script. It matches the tool's `outputSchema`. */
  data: object;
  /** For the terminal. It is stored with the session. */
  details?: object;
  /** The mail that `text` delivers. */
  letters?: Letter[];
  terminate?: boolean;
}

/** A tool of this package. It is written once, and runs the same for a caller at any depth. */
export interface TreeTool<Parameters extends TSchema = TSchema> {
  name: string;
  description: string;
  parameters: Parameters;
  outputSchema: TSchema;
  audience: Audience;
  /** `model-only` keeps it from scripts. */
  exposure?: "model-only";
  run(args: Static<Parameters>, call: ToolCall): ToolAnswer | Promise<ToolAnswer>;
}

export const treeTool = <Parameters extends TSchema>(tool: TreeTool<Parameters>): TreeTool => tool;

export const declarationOf = ({ name, description, parameters, outputSchema, exposure }: TreeTool): HostTool => ({
  name,
  description,
  parameters,
  outputSchema,
  exposure: exposure ?? "direct",
  dropsFillers: true,
});

const toResult = ({ text, data, details, letters = [], terminate }: ToolAnswer): AgentToolResult<unknown> => ({
  content: [{ type: "text", text }],
  structuredContent: data as JsonValue,
  details: { ...details, ...(letters.length > 0 && { agentLetters: letters.map(({ id }) => id), mail: letters }) },
  terminate,
});

export async function runTool(
  tool: TreeTool,
  args: unknown,
  services: Services,
  { caller, signal, callId, onUpdate }: OwnToolCall,
): Promise<AgentToolResult<unknown>> {
  // A call may name an agent that an earlier call of the same message is still registering.
  if (tool.name !== "create_agent") await services.commands.spawnsSettled(caller);
  const update = onUpdate && ((answer: ToolAnswer): void => onUpdate(toResult(answer)));
  return toResult(await tool.run(args, { ...services, caller, signal, inScript: isScriptCall(callId), update }));
}
