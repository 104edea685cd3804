import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { type TSchema, Type } from "typebox";
import { HANDED_BACK } from "../../prompts/agent.ts";
import { WORDING } from "../../prompts/tools.ts";
import { refuseUnknown, translate, withUnsetValues } from "./arguments.ts";
import type { HostTool } from "../launch.ts";

/** pi compiles a validator for each schema object, so all sessions get the same object. */
const declared = new WeakMap<TSchema, TSchema>();

/**
 * Builds a pi tool from a declaration. The main conversation runs the tool directly; a child asks the host to run it.
 */
export function defineHostTool(
  { dropsFillers, ...declaration }: HostTool,
  execute: ToolDefinition["execute"],
): ToolDefinition {
  const definition = { ...declaration, label: declaration.name, execute };
  if (!dropsFillers) return definition;
  const { name, parameters } = declaration;
  const schema = declared.get(parameters) ?? withUnsetValues(parameters);
  declared.set(parameters, schema);
  return {
    ...definition,
    parameters: schema,
    prepareArguments(given) {
      const args = translate(parameters, given);
      // The spawner refuses a bad spawn itself, since it must also refuse the agents that were to run after that one.
      const isSpawn = name === "create_agent" && Object.hasOwn(args ?? {}, "prompt");
      if (!isSpawn) refuseUnknown(parameters, args);
      return args;
    },
  };
}

/** The `handoff` tool, which a held agent calls to hand its result back and settle. */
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
