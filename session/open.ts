import { statSync } from "node:fs";
import {
  type AgentSession,
  type BashSpawnHook,
  type BeforeAgentStartEvent,
  type Extension,
  type ExtensionError,
  type LoadExtensionsResult,
  type ModelRuntime,
  type ResourceLoader,
  type SessionManager,
  SettingsManager,
  type ToolDefinition,
  createAgentSession,
} from "@earendil-works/pi-coding-agent";
import type { Start } from "../supervisor/runner.ts";
import { borrowTools } from "./tools/borrowed.ts";
import { type PromptParts, confinedPrompt } from "./confinement/confinement.ts";
import { type DialogTarget, dialogsFor } from "./dialogs.ts";
import { isGuard, loadExtensions, loadExtensionsWithModels } from "./extensions.ts";
import { findModel } from "./find-model.ts";
import { relayHooks } from "./hook-relay.ts";
import { defineHostTool } from "./tools/host.ts";
import type { CallHost, Inheritance, Launch } from "./launch.ts";
import { lockingTools, ownBash } from "./tools/own.ts";
import {
  addTools,
  blankExtension,
  denyHavingUI,
  forgiveLateCalls,
  handle,
  skipInputHooks,
  uiOf,
} from "./pi-private.ts";
import type { ToolReceipts } from "./receipts.ts";
import { ToolCalls, screenCheck } from "./tools/calls.ts";
import { remind } from "./transcript.ts";

export interface SessionParts {
  launch: Launch;
  agent: Pick<Start, "id" | "name">;
  /** `provider/id`. */
  model?: string;
  modelRuntime: ModelRuntime;
  /** The runtime has the providers of the user's extensions already. */
  isShared: boolean;
  sessionManager: SessionManager;
  call: CallHost;
  receipts: ToolReceipts;
  spawnHook?: BashSpawnHook;
  /** Further extensions, which come after the agent's own. */
  extensions?: Extension[];
}

export interface OpenSession {
  session: AgentSession;
  /** The instances that were loaded for this agent. */
  ownExtensions: Extension[];
  toolCalls: ToolCalls;
  /** pi's `bash` for this agent, whether or not the agent may call it. */
  bash: ToolDefinition;
  /** Starts `ownExtensions`. */
  bind(): Promise<void>;
  addTool(tool: ToolDefinition): void;
}

/** Sibling agents share one settings manager, since no child writes to it. */
const sharedSettings = new WeakMap<Inheritance, SettingsManager>();

function settingsOf(inherited: Inheritance): SettingsManager {
  const settings =
    sharedSettings.get(inherited) ??
    SettingsManager.inMemory(inherited.settings, { projectTrusted: inherited.trusted });
  sharedSettings.set(inherited, settings);
  return settings;
}

/**
 * Builds a pi session from a launch alone. Nothing is discovered on disk, so no code loads from the agent's directory.
 */
export async function openSession(parts: SessionParts): Promise<OpenSession> {
  const { launch, modelRuntime, sessionManager, call } = parts;
  const { cwd, inherited } = launch;
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`The directory ${cwd} is gone.`);
  const settingsManager = settingsOf(inherited);
  const self = { id: parts.agent.id, name: parts.agent.name, cwd };
  const loaded = await (parts.isShared
    ? loadExtensions(launch, self)
    : loadExtensionsWithModels(launch, self, modelRuntime, parts.model));
  const ownExtensions = loaded.extensions.filter(({ path }) => !path.startsWith("<"));
  const ownTools = ownExtensions.flatMap(({ tools }) =>
    [...tools.values()].map(({ definition: { name, description } }) => ({ name, description })),
  );
  const admitted = ownTools.length > 0 ? await call("admit", ownTools) : [];
  const dialogs: DialogTarget = {
    ask: (dialog, signal) => call("dialog", dialog, signal),
    get signal() {
      return session.agent.signal;
    },
  };
  const prompt = promptOf(launch);
  const { first, last, toolCalls, bash } = surround(ownExtensions, { ...parts, settingsManager, dialogs, prompt });
  const checked = loaded.extensions.flatMap((each) =>
    ownExtensions.includes(each) ? [each, screenCheck(dialogs)] : each,
  );
  loaded.extensions = [first, ...checked, ...(parts.extensions ?? []), last];

  const { session }: { session: AgentSession } = await createAgentSession({
    cwd,
    model: findModel(modelRuntime, parts.model),
    thinkingLevel: launch.thinking,
    // A name that is allowed here is active as soon as its tool is added.
    tools: [...launch.tools, ...admitted, "handoff"],
    modelRuntime,
    settingsManager,
    sessionManager,
    resourceLoader: resourcesOf(prompt, loaded),
  });
  skipInputHooks(session);
  forgiveLateCalls(session);
  if (!inherited.hasUI) denyHavingUI(session);
  const onDemand = new Set(launch.onDemand);
  if (onDemand.size > 0)
    session.setActiveToolsByName(session.getActiveToolNames().filter((name) => !onDemand.has(name)));
  return {
    session,
    ownExtensions,
    toolCalls,
    bash,
    bind: () => startExtensions(session, ownExtensions, dialogs, parts),
    addTool(tool) {
      if (first.tools.get(tool.name)?.definition !== tool) addTools(first, [tool], loaded.runtime);
    },
  };
}

/**
 * Builds the two internal extensions that go before and after an agent's own. In pi, the first extension to register a
 * tool name wins, and the last to handle an event decides the outcome.
 */
function surround(
  ownExtensions: Extension[],
  parts: SessionParts & { settingsManager: SettingsManager; dialogs: DialogTarget; prompt: PromptParts },
): { first: Extension; last: Extension } & Pick<OpenSession, "toolCalls" | "bash"> {
  const { launch, call, dialogs, sessionManager, spawnHook } = parts;
  const first = blankExtension("<agent-tree>");
  const last = blankExtension("<agent-tree-policy>");
  const toolIn = (extensions: Extension[], name: string): ToolDefinition | undefined =>
    extensions.find(({ tools }) => tools.has(name))?.tools.get(name)?.definition;

  const served = launch.hostTools.filter(({ isBorrowed }) => !isBorrowed);
  const borrowed = launch.hostTools.filter(({ isBorrowed }) => isBorrowed);
  const borrows = (tool: string): boolean => borrowed.some(({ name }) => name === tool);
  const replacementOf = (tool: string): ToolDefinition | undefined =>
    toolIn(borrows(tool) ? [first] : ownExtensions, tool);
  const servedTools = served.map((tool) =>
    defineHostTool(tool, async (callId, input, signal) =>
      parts.receipts.note(callId, await call("tool", { name: tool.name, input, callId }, signal)),
    ),
  );
  addTools(first, servedTools);
  relayHooks(last, launch, call);
  borrowTools({ first, last }, borrowed, call, spawnHook);
  if (launch.locksFiles) {
    addTools(
      first,
      lockingTools(launch, call, replacementOf).filter(({ name }) => !borrows(name)),
    );
  }

  const toolCalls = new ToolCalls(first, last, { launch, call, dialogs, replacementOf });
  const bash = ownBash(launch, parts.settingsManager, spawnHook);
  addTools(last, launch.readsGit ? [bash, toolCalls.gitTool(bash)] : [bash]);

  handle<BeforeAgentStartEvent>(first, "before_agent_start", ({ systemPromptOptions }) => {
    Object.assign(systemPromptOptions.sections, parts.prompt.sections);
  });
  handle(first, "session_compact", async () => remind(sessionManager, await call("roster", null)));
  return { first, last, toolCalls, bash };
}

/** A guard that fails to start may guard nothing, so the agent fails with it. Any other failure is only reported. */
async function startExtensions(
  session: AgentSession,
  ownExtensions: Extension[],
  dialogs: DialogTarget,
  { launch, call }: SessionParts,
): Promise<void> {
  const notify = (message: string, level?: "info" | "warning" | "error"): void =>
    void call("notify", { message, level }).catch(() => {});
  const failures: ExtensionError[] = [];
  await session.bindExtensions({
    uiContext: { ...uiOf(session), ...dialogsFor(dialogs), notify },
    mode: launch.inherited.hasUI ? "rpc" : "print",
    onError: (failure) => failure.event === "session_start" && failures.push(failure),
  });
  for (const { extensionPath, error } of failures) {
    if (ownExtensions.some((extension) => extension.path === extensionPath && isGuard(extension)))
      throw new Error(`A guard failed as it started, so the agent did not. ${extensionPath}: ${error}`);
    notify(`${extensionPath} failed as it started: ${error}`, "warning");
  }
}

function promptOf({ inherited, role, skills: wanted, sections, confinement, cwd }: Launch): PromptParts {
  const { customPrompt, appendSystemPrompt, contextFiles } = inherited;
  const skills = inherited.skills?.filter(({ name }) => wanted?.includes(name) ?? true);
  const prompt = { role, customPrompt, appendSystemPrompt, contextFiles, skills, sections };
  // The host has confined the role already.
  return confinement ? { ...confinedPrompt(confinement, cwd, prompt), role } : prompt;
}

function resourcesOf(prompt: PromptParts, extensions: LoadExtensionsResult): ResourceLoader {
  const { role, customPrompt, appendSystemPrompt = "", contextFiles = [], skills = [] } = prompt;
  return {
    getExtensions: () => extensions,
    getSkills: () => ({ skills, diagnostics: [] }),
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
