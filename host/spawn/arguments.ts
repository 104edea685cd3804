import { type Static, type TUnsafe, Type } from "typebox";
import { WORDING } from "../../prompts/tools.ts";
import { RUNNER_NAMES } from "../../session/runners.ts";

const words = WORDING.create_agent;

/** A plain `enum`, which every provider takes. */
const oneOf = <const Value extends string>(values: Value[], description?: string): TUnsafe<Value> =>
  Type.Unsafe<Value>({ type: "string", enum: values, description });

/** The arguments of `create_agent`, and of a spawn by another extension. */
export const SPAWN_ARGUMENTS = Type.Object({
  prompt: Type.String({ description: words.prompt }),
  name: Type.Optional(Type.String({ description: words.name })),
  agent: Type.Optional(Type.String({ description: words.agent })),
  model: Type.Optional(Type.String({ description: words.model })),
  reasoning_effort: Type.Optional(oneOf(["off", "minimal", "low", "medium", "high", "xhigh", "max"])),
  working_dir: Type.Optional(Type.String()),
  budget: Type.Optional(Type.Number({ description: words.budget })),
  timeout: Type.Optional(Type.Number({ description: words.timeout })),
  spawning: Type.Optional(Type.Boolean({ description: words.spawning })),
  after: Type.Optional(Type.Array(Type.String(), { description: words.after })),
  group: Type.Optional(Type.String({ description: words.group })),
  strategy: Type.Optional(oneOf(["race", "one_for_all"], words.strategy)),
  output: Type.Optional(Type.String({ description: words.output })),
  // A provider that makes tools strict closes every object that does not say it is open, and this one would be empty.
  schema: Type.Optional(Type.Unsafe<object>({ type: "object", additionalProperties: true, description: words.schema })),
  fork: Type.Optional(Type.Boolean({ description: words.fork })),
  worktree: Type.Optional(Type.Boolean({ description: words.worktree })),
  verify: Type.Optional(Type.String({ description: words.verify })),
  apply: Type.Optional(Type.Boolean({ description: words.apply })),
  runner: Type.Optional(oneOf(RUNNER_NAMES, words.runner)),
});

export type SpawnRequest = Static<typeof SPAWN_ARGUMENTS>;
