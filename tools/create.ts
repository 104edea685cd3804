import { Type } from "typebox";
import { SPAWN_ARGUMENTS } from "../host/spawn/arguments.ts";
import { treeTool } from "../host/tool.ts";
import { WORDING } from "../prompts/tools.ts";
import { waitForAgent } from "./wait.ts";

export const createAgent = treeTool({
  name: "create_agent",
  description: WORDING.create_agent.tool,
  audience: "parents",
  parameters: SPAWN_ARGUMENTS,
  outputSchema: Type.Object({
    id: Type.String(),
    name: Type.String(),
    model: Type.String(),
    notes: Type.Optional(Type.Array(Type.String())),
  }),
  async run(args, call) {
    // This option is not declared to the model, but many models know it from other tools.
    const { run_in_background: inBackground, ...request } = args as typeof args & { run_in_background?: unknown };
    const { agent, notes } = await call.commands.spawn(call.caller, request, { signal: call.signal });
    const data = { id: agent.id, name: agent.name, model: agent.model, ...(notes.length > 0 && { notes }) };
    const text = JSON.stringify(data);
    if (inBackground !== false) return { text, data, details: data };
    const waited = await waitForAgent.run({ ids: [agent.id] }, call);
    return { ...waited, text: `${text}\n${waited.text}`, data: { ...data, ...waited.data }, details: data };
  },
});
