import { statSync } from "node:fs";
import {
  type AgentSession,
  type BashSpawnHook,
  type BeforeAgentStartEvent,
  type Extension,
  type ExtensionContext,
  type LoadExtensionsResult,
  type ModelRuntime,
  type ResourceLoader,
  type SessionManager,
  SettingsManager,
  type ToolCallEvent,
  type ToolCallEventResult,
  type ToolDefinition,
  createAgentSession,
  createBashToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { splitModelName } from "../format.ts";
import { childUI, watchApprovals } from "./dialogs.ts";
import { blankExtension, loadExtensions } from "./extensions.ts";
import { defineHostTool } from "./host-tools.ts";
import type { CallHost, Inheritance, Launch } from "./launch.ts";
import { denyHavingUI, registerModels, swapUI } from "./pi-private.ts";
import type { ToolReceipts } from "./receipts.ts";
import { remind } from "./transcript.ts";

export interface SessionParts {
  launch: Launch;
  /** `provider/id`. */
  model?: string;
  modelRuntime: ModelRuntime;
  /** The runtime has the providers of the inherited extensions already. */
  isShared: boolean;
  sessionManager: SessionManager;
  call: CallHost;
  receipts: ToolReceipts;
  spawnHook?: BashSpawnHook;
  /** They come after the user's. */
  extensions?: Extension[];
}

export interface OpenSession {
  session: AgentSession;
  /** Lets the user's extensions start. */
  bind(): Promise<void>;
  addTool(tool: ToolDefinition): void;
}

/** Siblings share one, as nothing in a child writes to it. */
const sharedSettings = new WeakMap<Inheritance, SettingsManager>();

function settingsOf(inherited: Inheritance): SettingsManager {
  const settings =
    sharedSettings.get(inherited) ??
    SettingsManager.inMemory({ ...inherited.settings, cacheWarming: "off" }, { projectTrusted: inherited.trusted });
  sharedSettings.set(inherited, settings);
  return settings;
}

/** Builds a pi session from a launch alone. It discovers nothing on disk, so nothing loads from its directory. */
export async function openSession(parts: SessionParts): Promise<OpenSession> {
  const { launch, modelRuntime, sessionManager } = parts;
  const { call, regainSlot } = watchApprovals(parts.call);
  const { cwd, inherited } = launch;
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`The directory ${cwd} is gone.`);
  const settingsManager = settingsOf(inherited);
  const loaded = await loadExtensions(launch);
  if (!parts.isShared) await registerModels(loaded.runtime, modelRuntime);
  const added = loaded.extensions
    .filter(({ path }) => launch.extensions.includes(path))
    .flatMap(({ tools }) => [...tools.keys()]);
  const admitted = added.length > 0 ? await call("admit", added) : [];
  const hostTools = launch.hostTools.map((tool) =>
    defineHostTool(tool, async (callId, input, signal) =>
      parts.receipts.note(callId, await call("tool", { name: tool.name, input, callId }, signal)),
    ),
  );
  const bash = createBashToolDefinition(cwd, {
    commandPrefix: settingsManager.getShellCommandPrefix(),
    shellPath: settingsManager.getShellPath(),
    spawnHook: parts.spawnHook,
  }) as ToolDefinition;
  // The first extension to name a tool wins it: the host's tools are its own, but a user's sandboxed bash beats ours.
  const first = withTools(blankExtension("<agent-tree>"), hostTools);
  const last = withTools(blankExtension("<agent-tree-shell>"), [bash]);
  listen(first, { ...parts, call });
  last.handlers.set("tool_call", [(_event, ctx) => regainSlot((ctx as ExtensionContext).signal)]);
  loaded.extensions = [first, ...loaded.extensions, ...(parts.extensions ?? []), last];

  const { session } = await createAgentSession({
    cwd,
    model: findModel(modelRuntime, parts.model),
    thinkingLevel: launch.thinking,
    // A name that is allowed here is active as soon as its tool is added.
    tools: [...launch.tools, ...admitted, "handoff"],
    modelRuntime,
    settingsManager,
    sessionManager,
    resourceLoader: resourcesOf(launch, loaded),
  });
  const onDemand = new Set(launch.onDemand);
  if (onDemand.size > 0)
    session.setActiveToolsByName(session.getActiveToolNames().filter((name) => !onDemand.has(name)));
  return {
    session,
    async bind() {
      const failures: string[] = [];
      if (!inherited.hasUI) denyHavingUI(session);
      await session.bindExtensions({
        uiContext: childUI(session.extensionRunner.getUIContext(), call, () => session.agent.signal),
        mode: inherited.hasUI ? "rpc" : "print",
        onError: ({ event, extensionPath, error }) =>
          event === "session_start" && failures.push(`${extensionPath}: ${error}`),
      });
      if (failures.length > 0)
        throw new Error(`An extension failed as it started, so the agent did not. ${failures[0]}`);
    },
    addTool(tool) {
      if (first.tools.get(tool.name)?.definition === tool) return;
      withTools(first, [tool]);
      loaded.runtime.refreshTools();
    },
  };
}

export function findModel(
  runtime: Pick<ModelRuntime, "getModel">,
  name = "",
): NonNullable<ReturnType<ModelRuntime["getModel"]>> {
  const model = runtime.getModel(...splitModelName(name));
  if (!model) throw new Error(`pi knows no model "${name}".`);
  return model;
}

function withTools(extension: Extension, tools: ToolDefinition[]): Extension {
  for (const definition of tools)
    extension.tools.set(definition.name, { definition, sourceInfo: extension.sourceInfo });
  return extension;
}

function listen({ handlers }: Extension, { launch: { sections }, call, sessionManager }: SessionParts): void {
  const vet = async (event: unknown, context: unknown): Promise<ToolCallEventResult | undefined> => {
    const { toolName: name, input, toolCallId: callId } = event as ToolCallEvent;
    const ctx = context as ExtensionContext;
    const { reason, answered } = await call("vet", { name, input, callId }, ctx.signal);
    if (answered.length > 0)
      swapUI(
        ctx,
        childUI(ctx.ui, call, () => ctx.signal, answered),
      );
    return reason ? { block: true, reason } : undefined;
  };
  const addSections = (event: unknown): Promise<void> => {
    Object.assign((event as BeforeAgentStartEvent).systemPromptOptions.sections, sections);
    return Promise.resolve();
  };
  handlers.set("tool_call", [vet]);
  handlers.set("session_compact", [async () => remind(sessionManager, await call("roster", null))]);
  if (Object.keys(sections).length > 0) handlers.set("before_agent_start", [addSections]);
}

function resourcesOf({ inherited, role, skills }: Launch, extensions: LoadExtensionsResult): ResourceLoader {
  const { customPrompt, appendSystemPrompt = "", contextFiles = [] } = inherited;
  const ownSkills = (inherited.skills ?? []).filter(({ name }) => skills?.includes(name) ?? true);
  return {
    getExtensions: () => extensions,
    getSkills: () => ({ skills: ownSkills, diagnostics: [] }),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles: contextFiles }),
    getSystemPrompt: () => customPrompt,
    getSystemPromptSource: () => undefined,
    getAppendSystemPrompt: () => [appendSystemPrompt, role].filter(Boolean),
    getAppendSystemPromptSources: () => [],
    extendResources: () => {},
    reload: () => Promise.resolve(),
  };
}
