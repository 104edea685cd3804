/** What pi must know of the tools at start-up. Their code loads with the host. */
import { Type } from "typebox";
import { SPAWN_ARGUMENTS } from "../host/spawn/arguments.ts";
import type { TreeTool } from "../host/tool.ts";
import { WORDING } from "../prompts/tools.ts";

const AGENT_FIELDS = {
  id: Type.String(),
  name: Type.String(),
  status: Type.String({ description: "queued, running, waiting, idle, paused, done, failed or stopped" }),
  parent: Type.String(),
  model: Type.String(),
  cost: Type.Number({ description: "Dollars, sub-agents included" }),
  tokens: Type.Number(),
};

export const RESULTS = Type.Record(
  Type.String(),
  Type.Object({
    ...AGENT_FIELDS,
    reason: Type.Optional(Type.String()),
    cause: Type.Optional(Type.String()),
    output: Type.Optional(Type.String({ description: "Its answer, or what it had when it ended" })),
    outputPath: Type.Optional(Type.String()),
    json: Type.Optional(Type.Unknown({ description: "The parsed answer, if it had a schema" })),
    files: Type.Optional(Type.Array(Type.String())),
    branch: Type.Optional(Type.String()),
    apply: Type.Optional(Type.String({ description: "The shell command that applies its worktree" })),
    verified: Type.Optional(Type.String({ description: "The command that passed on its final files" })),
    applied: Type.Optional(Type.Array(Type.String(), { description: "The files that it landed" })),
    notes: Type.Optional(Type.Array(Type.String())),
  }),
  { description: "By agent id" },
);

const CLAIM_SCHEMA = Type.Object({ results: RESULTS });

export const TOOLS = {
  create_agent: {
    audience: "parents",
    parameters: SPAWN_ARGUMENTS,
    outputSchema: Type.Object({
      id: Type.String(),
      name: Type.String(),
      model: Type.String(),
      notes: Type.Optional(Type.Array(Type.String())),
    }),
  },
  wait_for_agent: {
    audience: "parents",
    parameters: Type.Object({
      ids: Type.Optional(Type.Array(Type.String())),
      timeout: Type.Optional(Type.Number({ description: WORDING.wait_for_agent.timeout })),
    }),
    outputSchema: CLAIM_SCHEMA,
  },
  check_agent: {
    audience: "parents",
    parameters: Type.Object({ id: Type.String() }),
    outputSchema: Type.Object({ ...AGENT_FIELDS, activity: Type.String(), output: Type.String() }),
  },
  list_agent: {
    audience: "parents",
    parameters: Type.Object({ presets: Type.Optional(Type.String({ description: WORDING.list_agent.presets })) }),
    outputSchema: Type.Object({
      agents: Type.Optional(Type.Array(Type.Object(AGENT_FIELDS))),
      presets: Type.Optional(
        Type.Array(Type.Object({ name: Type.String(), description: Type.String(), source: Type.String() })),
      ),
      problems: Type.Optional(Type.Array(Type.String())),
    }),
  },
  terminate_agent: {
    audience: "parents",
    parameters: Type.Object({ ids: Type.Array(Type.String()) }),
    outputSchema: CLAIM_SCHEMA,
  },
  message_agent: {
    audience: "parents",
    parameters: Type.Object({
      id: Type.String(),
      message: Type.String(),
      budget: Type.Optional(Type.Number({ description: WORDING.message_agent.budget })),
    }),
    outputSchema: Type.Object({
      ...AGENT_FIELDS,
      outcome: Type.String({ description: "answered, sent or continued" }),
    }),
  },
  ask_parent: {
    audience: "children",
    parameters: Type.Object({ question: Type.String() }),
    outputSchema: Type.Object({ answer: Type.String() }),
  },
} satisfies Record<string, Pick<TreeTool, "audience" | "parameters" | "outputSchema">>;

export type ToolName = keyof typeof TOOLS;

/** The code of one tool. */
export type Run<Name extends ToolName> = TreeTool<(typeof TOOLS)[Name]["parameters"]>["run"];
