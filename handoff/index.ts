import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Handoff } from "./handoff.ts";
import type { Hosting } from "../host/lifecycle.ts";
import { treeTool } from "../host/tool.ts";
import { lazily } from "../system/lazy.ts";
import { HANDOFF_WORDING } from "../prompts/handoff.ts";

/** The first entry of a session that a handoff started. */
const ENTRY_TYPE = "agent-tree-handoff";
const DESCRIPTION = "Continue in a fresh session, on a prompt written for your goal: /handoff <goal>";

/** The main conversation's `handoff` tool and `/handoff` command. */
export function sessionHandoff(pi: ExtensionAPI, hosting: Hosting): void {
  // pi numbers the commands of extensions that chose the same name.
  const command = (): string => `/${pi.getCommands().find(({ description }) => description === DESCRIPTION)?.name}`;
  let loading: Promise<Handoff> | undefined;
  const load = async (): Promise<Handoff> => {
    const services = await hosting.services();
    const { Handoff } = await lazily(() => import("./handoff.ts"));
    return new Handoff(pi, services, { entryType: ENTRY_TYPE, command });
  };
  const handoff = (): Promise<Handoff> => (loading ??= load());

  const optional = Type.Optional(Type.String());
  const tool = treeTool({
    name: "handoff",
    description: HANDOFF_WORDING.tool,
    audience: "main",
    // A script would run on after its session had ended.
    exposure: "model-only",
    parameters: Type.Object({ prompt: optional, goal: optional, model: optional }),
    outputSchema: Type.Object({ model: Type.String() }),
    async run(request, { signal }) {
      const model = await (await handoff()).request(request, signal);
      return { text: HANDOFF_WORDING.accepted(model), data: { model }, terminate: true };
    },
  });
  hosting.addTool(tool, { executionMode: "sequential" });

  pi.registerCommand("handoff", {
    description: DESCRIPTION,
    handler: async (goal, ctx) => (await handoff()).command(goal.trim(), ctx),
  });

  pi.on("session_start", async ({ reason }, { sessionManager }) => {
    for (const entry of reason === "new" ? sessionManager.getEntries() : []) {
      if (entry.type === "custom" && entry.customType === ENTRY_TYPE) await (await handoff()).arrive(entry.data);
    }
  });
}
