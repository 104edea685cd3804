import { type TUnsafe, Type } from "typebox";
import { treeTool } from "../host/tool.ts";
import { NOTES } from "../prompts/spawn.ts";
import { WORDING } from "../prompts/tools.ts";

const words = WORDING.create_agent;

/** A plain `enum`, which every provider takes. */
const oneOf = <const Value extends string>(values: Value[], description?: string): TUnsafe<Value> =>
  Type.Unsafe<Value>({ type: "string", enum: values, description });

export const createAgent = treeTool({
  name: "create_agent",
  description: words.tool,
  audience: "parents",
  parameters: Type.Object({
    prompt: Type.String({ description: words.prompt }),
    name: Type.Optional(Type.String({ description: words.name })),
    agent: Type.Optional(Type.String({ description: words.agent })),
    model: Type.Optional(Type.String({ description: words.model })),
    reasoning_effort: Type.Optional(oneOf(["off", "minimal", "low", "medium", "high", "xhigh"])),
    working_dir: Type.Optional(Type.String()),
    budget: Type.Optional(Type.Number({ description: words.budget })),
    timeout: Type.Optional(Type.Number({ description: words.timeout })),
    spawning: Type.Optional(Type.Boolean({ description: words.spawning })),
    after: Type.Optional(Type.Array(Type.String(), { description: words.after })),
    group: Type.Optional(Type.String({ description: words.group })),
    output: Type.Optional(Type.String({ description: words.output })),
    schema: Type.Optional(Type.Unsafe<object>({ type: "object", description: words.schema })),
    fork: Type.Optional(Type.Boolean({ description: words.fork })),
    worktree: Type.Optional(Type.Boolean({ description: words.worktree })),
    runner: Type.Optional(oneOf(["local", "process", "remote"], words.runner)),
  }),
  outputSchema: Type.Object({
    id: Type.String(),
    name: Type.String(),
    model: Type.String(),
    notes: Type.Optional(Type.Array(Type.String())),
  }),
  async run(request, { host, caller, signal }) {
    const { agent, notes } = await host.spawner.spawn(caller, request, { signal });
    const unknown = Object.keys(request).filter((key) => !Object.hasOwn(this.parameters.properties, key));
    if (unknown.length > 0) notes.push(NOTES.unknownOptions(unknown));
    const data = { id: agent.id, name: agent.name, model: agent.model, ...(notes.length > 0 && { notes }) };
    return { text: JSON.stringify(data), data, details: data };
  },
});
