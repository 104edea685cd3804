import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Scene } from "../../rig/scene.ts";

export const RUNNERS = ["local", "process"];

export const extension = (name: string, source: string) => ({ [`.pi/agent/extensions/${name}.ts`]: source });

/** Source text: `log(line)` appends to a file in the home, and `tool(name, execute, more)` registers a tool. */
export const PRELUDE = `
import { appendFileSync } from "node:fs";
const log = (line) => appendFileSync(process.env.HOME + "/log", line + "\\n");`;
export const TOOL = `
const tool = (name, run, more) => pi.registerTool({
  name, label: name, description: name, parameters: { type: "object", properties: {} }, ...more,
  execute: async (id, args, signal, update, ctx) => ({ content: [{ type: "text", text: String(await run(args, ctx)) }] }),
});`;

export function logOf(s: Scene) {
  const path = join(s.home.root, "log");
  return existsSync(path) ? readFileSync(path, "utf8").trim().split("\n") : [];
}

export const contentOf = (s: Scene, name: string) =>
  existsSync(s.path(name)) ? readFileSync(s.path(name), "utf8") : undefined;
