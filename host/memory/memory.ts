/** An agent's memory: who gets one, what the agent starts with, and the `remember` tool, which the host runs. */
import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import { Type } from "typebox";
import { messageOf, oneLine, plain } from "../../format.ts";
import type { Preset } from "../../presets/preset.ts";
import { EDITING_TOOLS } from "../../presets/tool-names.ts";
import { selectTools } from "../../presets/tools.ts";
import { bothEnds } from "../../prompts/mail.ts";
import { MEMORY, REMEMBER_WORDING, memoryInRole } from "../../prompts/memory.ts";
import type { HostTool, Launch } from "../../session/launch.ts";
import { checkString } from "../../supervisor/checks.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import { lineage } from "../../supervisor/tree.ts";
import { type AgentConfig, type TreeAgent, configOf } from "../config.ts";
import type { PiConnection } from "../connection.ts";
import type { Policy } from "../policy/policy.ts";
import { MAX_MEMORY_BYTES, type MemoryFile, addEntry, entryOf, memoryFileOf, readMemory } from "./file.ts";
import { piArguments } from "../pi-arguments.ts";

export const REMEMBER = "remember";

const DECLARATION: HostTool = {
  name: REMEMBER,
  description: REMEMBER_WORDING.tool,
  parameters: Type.Object({ note: Type.String({ description: REMEMBER_WORDING.note }) }),
  exposure: "direct",
  dropsFillers: true,
};

const isDeniedBy = (disallowedTools: string[]): boolean =>
  selectTools({ disallowedTools }, [REMEMBER]).tools.length === 0;

/** The memory of a new agent, and whether it may add to it. */
export function chooseMemory(
  preset: Preset,
  parent: TreeAgent,
  { cwd, isTrusted }: { cwd: string; isTrusted: () => boolean },
): { memory?: AgentConfig["memory"]; notes: string[] } {
  if (!preset.memory) return { notes: [] };
  if (preset.memory.scope !== "user" && !isTrusted()) return { notes: [MEMORY.untrusted] };
  const disallowedTools = [
    ...preset.disallowedTools,
    ...lineage(parent).flatMap(({ spec }) => spec.config?.toolRules.disallowedTools ?? []),
    ...(piArguments().excludeTools ?? []),
  ];
  const isWritable = !isDeniedBy(disallowedTools);
  return { memory: { file: memoryFileOf(preset.memory, cwd), isWritable }, notes: [] };
}

/** The file that an agent's `remember` adds to. A fork has its parent's system prompt, and so its parent's memory. */
function writableFileOf(agent: TreeAgent): MemoryFile | undefined {
  if (!agent.parent) return undefined;
  const { memory, fork, toolRules } = configOf(agent);
  if (memory) return memory.isWritable ? memory.file : undefined;
  return fork && !isDeniedBy(toolRules.disallowedTools) ? writableFileOf(agent.parent) : undefined;
}

/** Whether this call is ours to run. For any other agent, `remember` may be a tool of one of the user's extensions. */
export const isRemembering = (agent: TreeAgent, tool: string): boolean =>
  tool === REMEMBER && writableFileOf(agent) !== undefined;

/** Adds `remember` to the tools of an agent that has a memory, in the place of any other tool of that name. */
export function withRemember<Tools extends Pick<Launch, "tools" | "onDemand" | "hostTools">>(
  agent: TreeAgent,
  given: Tools,
): Tools {
  if (!writableFileOf(agent)) return given;
  return {
    ...given,
    tools: [...given.tools.filter((name) => name !== REMEMBER), REMEMBER],
    onDemand: given.onDemand?.filter((name) => name !== REMEMBER),
    hostTools: [...given.hostTools.filter(({ name }) => name !== REMEMBER), DECLARATION],
  };
}

/** Each agent's memory as of its first run. A later run that saw newer notes would lose the agent's prompt cache. */
const recalled = new WeakMap<TreeAgent, string>();

/** The agent's role, followed by its memory. */
export function roleOf(agent: TreeAgent, connection: PiConnection): string {
  const { role, memory } = configOf(agent);
  if (!memory) return role;
  const text = recalled.get(agent) ?? recall(memory.file, connection);
  recalled.set(agent, text);
  return `${role}\n\n${text}`;
}

function recall(file: MemoryFile, connection: PiConnection): string {
  try {
    checkTrust(file, connection);
    const notes = plain(readMemory(file)).trim();
    const shown = bothEnds(notes, MAX_MEMORY_BYTES);
    if (shown !== notes) {
      connection.warn(`${file.path} is over ${MAX_MEMORY_BYTES} bytes, so agents get only its start and its end.`);
    }
    return memoryInRole(shown);
  } catch (error) {
    connection.warn(`An agent starts without its memory. ${messageOf(error)}`);
    return MEMORY.unread(messageOf(error));
  }
}

interface Parts {
  connection: PiConnection;
  capabilities: { toolsOf(agent: TreeAgent): string[] };
  policy: Pick<Policy, "vetWrite">;
  supervisor: Pick<Supervisor<AgentConfig>, "acquireSlot">;
}

/** The `remember` tool. */
export async function remember(parts: Parts, agent: TreeAgent, input: unknown): Promise<AgentToolResult<unknown>> {
  const { connection } = parts;
  const file = writableFileOf(agent);
  if (!file) throw new Error("This agent has no memory to add to.");
  const { note = "" } = input as { note?: string };
  checkString("note", note);
  const entry = entryOf(note, oneLine(agent.name), new Date());
  try {
    checkTrust(file, connection);
    if (file.project) await checkProjectWrite(parts, agent, file, entry);
    await addEntry(file, entry);
  } catch (cause) {
    connection.warn(`A note of ${oneLine(agent.name)} was not saved. ${messageOf(cause)}`);
    throw new Error(MEMORY.unsaved(messageOf(cause)), { cause });
  }
  return { content: [{ type: "text", text: MEMORY.remembered }], details: {} };
}

/** A project's memory is one of the project's files, so a note needs what the main conversation's `write` would need. */
async function checkProjectWrite(parts: Parts, agent: TreeAgent, file: MemoryFile, entry: string): Promise<void> {
  const { capabilities, policy, supervisor } = parts;
  const root = lineage(agent).at(-1) ?? agent;
  if (!capabilities.toolsOf(root).some((name) => EDITING_TOOLS.includes(name))) {
    throw new Error("The main conversation may not change the project's files now, as in plan mode.");
  }
  const input = { path: file.path, content: readMemory(file) + entry };
  const reason = await policy.vetWrite(agent, input, file.project);
  if (reason !== undefined) throw new Error(`A guard blocked writing it: ${reason}`);
  // An agent gives up its run slot while a guard asks the person.
  if (agent.status !== "running") await supervisor.acquireSlot(agent);
}

/** The user may have withdrawn their trust before an agent of an earlier start is resumed. */
function checkTrust({ project }: MemoryFile, connection: PiConnection): void {
  if (project && !connection.now.ctx.isProjectTrusted()) throw new Error("The project is not trusted.");
}
