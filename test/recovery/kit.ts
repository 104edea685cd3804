import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Call, ModelRequest } from "../../rig/model.ts";
import { type Scene, until } from "../../rig/scene.ts";

export const HANG = { text: "partial", hang: true };
export const list: Call = ["list_agent", {}];

/** Commands that RPC mode lacks. */
export const COMMANDS = {
  ".pi/agent/extensions/commands.ts": `export default (pi) => {
    pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
    pi.registerCommand("back", { handler: (_, ctx) =>
      ctx.navigateTree(ctx.sessionManager.getEntries().find(({ message }) => message?.role === "assistant").id) });
  };`,
};

/** A main conversation that makes the calls of the first word that it has just been told, and otherwise says "ok". */
export const obeying =
  (orders: Record<string, Call[]>) =>
  ({ fresh }: ModelRequest) => {
    const word = Object.keys(orders).find((each) => fresh.includes(each));
    return word ? { calls: orders[word] } : "ok";
  };

export const idle = (s: Scene) =>
  until("pi to be idle", async () => !(await s.pi.send({ type: "get_state" })).data.isStreaming);

/** Prompts, and returns all that the main conversation was told from there to the end of the run. */
export async function say(s: Scene, text: string) {
  const before = s.of("root").length;
  await s.pi.prompt(text);
  await s.asked("root", before + 1);
  await idle(s);
  return s
    .of("root")
    .slice(before)
    .map(({ fresh }) => fresh)
    .join("\n");
}

export async function reopen(s: Scene, ...args: string[]) {
  await s.launch({ args: ["--mode", "rpc", ...(args.length > 0 ? args : ["-c"])] }).send({ type: "get_state" });
}

export const sessionFile = async (s: Scene) => String((await s.pi.send({ type: "get_state" })).data.sessionFile);
export const folderOf = async (s: Scene) => (await sessionFile(s)).replace(/\.jsonl$/, ".agents");

export const filesUnder = (folder: string) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

export const warnings = (s: Scene) =>
  s.pi.events.filter(({ notifyType }) => notifyType === "warning").map(({ message }) => String(message));

export const errors = (s: Scene) => s.pi.events.filter(({ type }) => type === "extension_error");

export const sleeps = (s: Scene) => s.running("sleep").filter(({ command }) => command.startsWith("sleep"));
