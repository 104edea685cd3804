import type { Hosting } from "../host/lifecycle.ts";
import { WORDING } from "../prompts/tools.ts";
import { lazily } from "../system/lazy.ts";
import { TOOLS, type ToolName } from "./declarations.ts";

/** Adds the tools for agents. No tool runs before the host has started. */
export function agentTools(hosting: Hosting): void {
  let code: typeof import("./runs.ts");
  hosting.onStart(async () => {
    code = await lazily(() => import("./runs.ts"));
  });
  for (const name of Object.keys(TOOLS) as ToolName[]) {
    const description = WORDING[name].tool;
    hosting.addTool({ ...TOOLS[name], name, description, run: (args, call) => code.RUNS[name](args as never, call) });
  }
}
