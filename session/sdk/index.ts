/** `pi-supervisor-tree/pi`: pi as a Runner, for programs with no extension or terminal. See docs/library.md. */
import { resolve } from "node:path";
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { ModelRuntime, SettingsManager, getAgentDir, loadProjectContextFiles } from "@earendil-works/pi-coding-agent";
import type { Runner, Start, Up } from "../../supervisor/runner.ts";
import { modelName, someOf, splitModelName } from "../../format.ts";
import { DISCOVERY_TOOLS, READING_TOOLS, WRITING_TOOLS } from "../../presets/tool-names.ts";
import { roleWith } from "../../prompts/agent.ts";
import { childRunner } from "../child.ts";
import { parseAnswer } from "../contract.ts";
import { checkSchema } from "../schema.ts";
import { type HostTool, type Launch, detailIn } from "../launch.ts";
import { Reaper } from "../../system/reaper.ts";
import { withoutHost } from "./calls.ts";
import { TranscriptShelf } from "./transcripts.ts";

const PI_TOOLS = [...READING_TOOLS, ...WRITING_TOOLS, ...DISCOVERY_TOOLS];

const reaper = new Reaper();

/** An agent's `config`. What it leaves out comes from the runner's options. */
export interface PiConfig {
  /** The working directory, by default the process's. An agent's `cwd` is relative to the runner's. */
  cwd?: string;
  /** By default the served tools, and those of pi that only read. */
  tools?: string[];
  thinking?: ThinkingLevel;
  /** Appended to the system prompt. */
  instructions?: string;
  /** The JSON Schema that the answer must match. */
  schema?: object;
}

/** A tool that the supervisor's `serve` option runs. `parameters` is a JSON Schema. */
export type ServedTool = Pick<HostTool, "name" | "description" | "parameters">;

export interface PiRunnerOptions extends PiConfig {
  /** `provider/id`, for agents that name none. By default the user's default in pi. */
  model?: string;
  /** By default the user's providers and credentials in pi. */
  modelRuntime?: ModelRuntime;
  servedTools?: ServedTool[];
  /** Paths of pi extensions, such as guards. No others are loaded. */
  extensions?: string[];
  /** A folder for this supervisor's transcripts, which a journal needs. By default they stay in memory. */
  transcripts?: string;
}

/** The runner of one supervisor. It loads no code, settings or prompts from `.pi/` in any working directory. */
export async function piRunner<Value = unknown>(
  options: PiRunnerOptions = {},
): Promise<Runner<PiConfig | undefined, Value>> {
  const { modelRuntime = await ModelRuntime.create(), servedTools = [] } = options;
  const home = resolve(options.cwd ?? ".");
  const agentDir = getAgentDir();
  const settings = SettingsManager.create(home, agentDir, { projectTrusted: false }).getGlobalSettings();
  const extensions = options.extensions?.map((path) => resolve(path)) ?? [];
  const inherited = { projectDir: home, trusted: false, hasUI: false, settings, flags: [] };
  const served = servedTools.map(({ name }) => name);
  const shelf = new TranscriptShelf(options.transcripts);
  const child = withoutHost(childRunner({ modelRuntime, reaper, isShared: true }));
  const { defaultProvider, defaultModel } = settings;
  const usualModel = options.model ?? (defaultModel && `${defaultProvider}/${defaultModel}`);

  function launchOf(start: Start<PiConfig | undefined>): Launch {
    const own = start.config ?? {};
    const cwd = resolve(home, own.cwd ?? ".");
    const tools = own.tools ?? options.tools ?? [...READING_TOOLS, ...served];
    const schema = own.schema ?? options.schema;
    // Which tools an extension brings is known only once it has loaded.
    if (extensions.length === 0) checkTools(tools, [...PI_TOOLS, ...served]);
    if (schema) checkSchema(schema);
    return {
      cwd,
      thinking: own.thinking ?? options.thinking,
      role: roleWith(own.instructions ?? options.instructions),
      tools,
      hostTools: servedTools.flatMap((tool) => (tools.includes(tool.name) ? { ...tool, exposure: "direct" } : [])),
      extensions,
      hooks: [],
      sections: {},
      contract: schema && { schema },
      inherited: { ...inherited, contextFiles: loadProjectContextFiles({ cwd, agentDir }) },
      entries: start.resume ? shelf.reopen(start.id) : [],
    };
  }

  return (start, send) => {
    if (!start.resume) shelf.begin(start.id);
    const model = checkModel(start.model ?? usualModel, modelRuntime);
    const launch = launchOf(start);
    return child({ ...start, model, config: launch }, (message) => {
      const detail = detailIn(message);
      if (detail?.kind === "entries") shelf.append(start.id, detail.entries);
      send((launch.contract ? withValue(message) : message) as Up<Value>);
    });
  };
}

/** An agent with a schema finishes only once its answer is JSON that matches. */
function withValue(message: Up): Up {
  if (message.type !== "exit" || message.exit.kind !== "finished" || !message.exit.output) return message;
  return { ...message, exit: { ...message.exit, value: parseAnswer(message.exit.output) } };
}

function checkTools(tools: string[], known: string[]): void {
  const unknown = tools.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`There is no tool "${unknown}". Choose from: ${known.join(", ")}.`);
}

function checkModel(name: string | undefined, runtime: ModelRuntime): string {
  if (name && runtime.getModel(...splitModelName(name))) return name;
  const usable = runtime.getAvailableSnapshot().map(modelName);
  const problem = name ? `pi knows no model "${name}".` : "No model is named, and pi has no default.";
  throw new Error(`${problem} ${usable.length > 0 ? `Choose from: ${someOf(usable)}.` : "No provider is signed in."}`);
}
