/** Every use of pi's private or undocumented surface, and the start-up check that this pi still has it. */
import {
  type AgentSession,
  type BuildSystemPromptOptions,
  type Extension,
  type ExtensionAPI,
  type ExtensionContext,
  type ExtensionRuntime,
  type ExtensionToolContext,
  type ExtensionUIContext,
  type ModelRuntime,
  type SessionManager,
  type ToolDefinition,
  type ToolInfo,
  ExtensionRunner,
  ModelRegistry,
  ProjectTrustStore,
  VERSION,
  createCodemodeExtension,
  createExtensionRuntime,
  createSyntheticSourceInfo,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import { Agent } from "@earendil-works/pi-agent-core";
import type { TUI } from "@earendil-works/pi-tui";
import type { GetAuth } from "./process/auth.ts";

/** Intercepts credential look-ups: a runtime calls its own `getAuth` for each request. */
export function wrapGetAuth(runtime: ModelRuntime, wrap: (own: GetAuth) => GetAuth): void {
  runtime.getAuth = wrap(runtime.getAuth.bind(runtime) as GetAuth);
}

/** The session's own model runtime. A new one would lack extension providers, virtual models and `--api-key`. */
export const modelRuntimeOf = (ctx: ExtensionContext): ModelRuntime =>
  (ctx.modelRegistry as unknown as { runtime: ModelRuntime }).runtime;

/** The dialogs of a session's extensions still reach its UI context, but they are told that there is no UI. */
export function denyHavingUI(session: AgentSession): void {
  session.extensionRunner.hasUI = () => false;
}

/** pi's runner of a session's extensions, with the fields that its type hides. */
type OpenRunner = Omit<ExtensionRunner, never> & { extensions: Extension[]; runtime: ExtensionRuntime };

const runners = new WeakMap<ExtensionContext, OpenRunner>();

/**
 * Finds a context's runner. The context exposes it only by calling `assertActive` on each read, so that call is
 * trapped.
 */
function findRunner(ctx: ExtensionContext): OpenRunner | undefined {
  if (runners.has(ctx)) return runners.get(ctx);
  const prototype = ExtensionRunner.prototype as unknown as { assertActive: unknown };
  const { assertActive } = prototype;
  prototype.assertActive = function (this: OpenRunner): void {
    runners.set(ctx, this);
  };
  try {
    Reflect.get(ctx, "cwd");
  } finally {
    prototype.assertActive = assertActive;
  }
  return runners.get(ctx);
}

/** The runner is always found here, because the start-up check has passed. */
const runnerOf = (ctx: ExtensionContext): OpenRunner => findRunner(ctx) as OpenRunner;

/** A session's live extensions, in the order in which pi asks them. */
export const extensionsOf = (ctx: ExtensionContext): Extension[] => runnerOf(ctx).extensions;

/** The methods of `actionsOf` and of `ctx.ui` that are overwritten, so that an extension can act for an agent. */
export const ACTIONS = [
  "sendMessage",
  "sendUserMessage",
  "appendUsage",
  "setModel",
  "setThinkingLevel",
  "setActiveTools",
  "setSessionName",
  "setLabel",
] as const;
export const DIALOGS = ["confirm", "select", "input", "editor", "custom"] as const;

/** Calls back before any extension hears that the session shuts down. */
export function beforeShutdown(ctx: ExtensionContext, listener: () => void): void {
  const handlers = extensionsOf(ctx)[0]?.handlers;
  handlers?.set("session_shutdown", [async () => listener(), ...(handlers.get("session_shutdown") ?? [])]);
}

/** A session's UI context, which does nothing until the session is bound to a UI. */
export const uiOf = (session: AgentSession): ExtensionUIContext => session.extensionRunner.getUIContext();

/** The object that implements `pi.sendMessage` and the other actions for all of a session's extensions. */
export const actionsOf = (ctx: ExtensionContext): ExtensionRuntime => runnerOf(ctx).runtime;

/**
 * A `pi` that lists the session's tools anew only after an extension has registered one. Each spawn and each tool call
 * of an agent looks at that list several times.
 */
export function rememberingTools(pi: ExtensionAPI, ctx: ExtensionContext): ExtensionAPI {
  const runtime = actionsOf(ctx);
  const { refreshTools } = runtime;
  let known: ToolInfo[] | undefined;
  const watched = (runtime.refreshTools = (): void => {
    known = undefined;
    refreshTools();
  });
  return {
    ...pi,
    getAllTools: () => (runtime.refreshTools === watched ? (known ??= pi.getAllTools()) : pi.getAllTools()),
  };
}

/** What the system prompt is built from, before any extension has changed it. pi offers this only to commands. */
export const promptOptionsOf = (ctx: ExtensionContext): BuildSystemPromptOptions =>
  runnerOf(ctx).createCommandContext().getSystemPromptOptions();

/** The context for a tool that is run outside a turn. */
export const toolContextOf = (session: AgentSession, callId: string, signal: AbortSignal): ExtensionToolContext =>
  session.extensionRunner.createToolContext(callId, signal);

/** A new context of the session, with some of its parts replaced. */
export function contextWith<Parts extends object>(ctx: ExtensionContext, parts: Parts): ExtensionContext & Parts {
  const context = Object.defineProperties(runnerOf(ctx).createContext(), Object.getOwnPropertyDescriptors(parts));
  return context as ExtensionContext & Parts;
}

/** Emits events by pi's own rules, but only to these extensions, and with another context. */
export const emitterTo = (ctx: ExtensionContext, extensions: Extension[], context: ExtensionContext): ExtensionRunner =>
  Object.create(runnerOf(ctx), {
    extensions: { value: extensions },
    createContext: { value: () => context },
  }) as ExtensionRunner;

/** An empty extension. Filling one in directly means that an agent with no other extensions never runs pi's loader. */
export function blankExtension(path: string): Extension {
  return {
    path,
    resolvedPath: path,
    sourceInfo: createSyntheticSourceInfo(path, { source: "inline" }),
    handlers: new Map(),
    tools: new Map(),
    messageRenderers: new Map(),
    commands: new Map(),
    flags: new Map(),
    shortcuts: new Map(),
  };
}

/** Adds a handler as `pi.on` would. */
export function handle<Event>(
  { handlers }: Extension,
  type: string,
  handler: (event: Event, ctx: ExtensionContext) => unknown,
): void {
  const call = async (event: unknown, ctx: unknown): Promise<unknown> =>
    handler(event as Event, ctx as ExtensionContext);
  handlers.set(type, [...(handlers.get(type) ?? []), call]);
}

/** Adds tools as `pi.registerTool` would. A session that has started needs its `runtime` to learn of them. */
export function addTools(extension: Extension, tools: ToolDefinition[], runtime?: ExtensionRuntime): void {
  for (const definition of tools)
    extension.tools.set(definition.name, { definition, sourceInfo: extension.sourceInfo });
  runtime?.refreshTools();
}

/** Skips the extensions' `input` handlers: an agent's task comes from another agent, and is not what the user typed. */
export function skipInputHooks(session: AgentSession): void {
  session.extensionRunner.emitInput = () => Promise.resolve({ action: "continue" });
}

/** From now on the session's extensions can start no turn and no compaction. */
export function muteExtensions(session: AgentSession): void {
  const runner = session.extensionRunner as unknown as OpenRunner;
  Object.assign(runner.runtime, { sendMessage() {}, sendUserMessage() {} });
  Object.assign(runner, { compactFn() {} });
}

/**
 * Makes an extension's calls do nothing once its session is disposed. pi would throw instead, and a throw inside a
 * timer exits pi.
 */
export function forgiveLateCalls(session: AgentSession): void {
  session.extensionRunner.invalidate = () => muteExtensions(session);
}

/** Calls back before and after a session's guards look at a tool call. */
export function watchVetting({ agent }: AgentSession, onChange: (isVetting: boolean) => void): void {
  const vet = agent.beforeToolCall;
  agent.beforeToolCall = async (...args) => {
    onChange(true);
    try {
      return await vet?.(...args);
    } finally {
      onChange(false);
    }
  };
}

/** Removes pi's signal handlers. They close the model runtime first, which an agent would report as its own failure. */
export function dropSignalHandlers(): void {
  for (const signal of ["SIGTERM", "SIGHUP"]) process.removeAllListeners(signal);
}

/** Resolves once a login that was just refreshed is on disk. */
export const credentialsSaved = (runtime: ModelRuntime): Promise<void> => runtime.settleCredentialWrites();

export function setFlags(runtime: ExtensionRuntime, flags: [string, string | boolean][]): void {
  for (const [name, value] of flags) runtime.flagValues.set(name, value);
}

/** The paths of the extensions that have registered one of these providers, or a virtual model of one. */
export function suppliersOf(extensions: ExtensionRuntime, providers: string[]): string[] {
  return [
    ...extensions.pendingProviderRegistrations.filter(({ name }) => providers.includes(name)),
    ...extensions.pendingNativeProviderRegistrations.filter(({ provider }) => providers.includes(provider.id)),
    ...extensions.pendingVirtualModelRegistrations.filter(({ definition }) => providers.includes(definition.provider)),
  ].map(({ extensionPath }) => extensionPath);
}

/** Registers the extensions' providers and models now. A session does so itself, but too late for its own model. */
export async function registerModels(extensions: ExtensionRuntime, models: ModelRuntime): Promise<void> {
  const providers = extensions.pendingProviderRegistrations.splice(0);
  const natives = extensions.pendingNativeProviderRegistrations.splice(0);
  const virtuals = extensions.pendingVirtualModelRegistrations.splice(0);
  for (const { name, config } of providers) models.registerProvider(name, config);
  for (const { provider } of natives) models.registerNativeProvider(provider);
  for (const { definition } of virtuals) models.registerVirtualModel(definition);
  if (providers.length + natives.length + virtuals.length > 0) await models.refresh({ allowNetwork: false });
}

/**
 * Allows writing a message into the very next request. `pi.sendMessage` would hold it back until the turn has ended.
 */
export const writableSession = (ctx: ExtensionContext): SessionManager => ctx.sessionManager as SessionManager;

/** pi's TUI has this method, but the type that extensions are given leaves it out. */
export const focusedIn = (tui: TUI & { getFocusedComponent?(): unknown }): unknown => tui.getFocusedComponent?.();

/** Sends `session_shutdown` to a session's extensions, which `dispose` does not do. */
export async function announceShutdown(session: AgentSession): Promise<void> {
  await session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
}

/**
 * Returns true if this pi is too old, and tells the user why. Wiring the features could throw and keep pi from
 * starting.
 */
export function refuseOldPi(pi: ExtensionAPI): boolean {
  const lack = whatPiLacks(pi);
  if (lack) pi.on("session_start", () => Promise.reject(new Error(lack)));
  return lack !== undefined;
}

const OLDEST_PI = "1.10";
const NEWEST_TESTED_PI = "1.11";
const EMITTERS = [
  "Input",
  "ToolCall",
  "ToolResult",
  "MessageEnd",
  "Context",
  "BeforeAgentStart",
  "BeforeProviderRequest",
  "BeforeProviderHeaders",
];

/** What to do about a pi that lacks something. A newer pi has dropped it, so updating pi would not help. */
export const remedyFor = (version: string): string =>
  version.localeCompare(OLDEST_PI, "en", { numeric: true }) < 0
    ? `Update pi to ${OLDEST_PI} or later.`
    : `Update pi-supervisor-tree, or go back to pi ${NEWEST_TESTED_PI}.`;

const has = (owner: object | undefined, ...methods: string[]): boolean =>
  methods.every((name) => owner && typeof Reflect.get(owner, name) === "function");

const canOverwrite = (owner: object | undefined, methods: readonly string[]): boolean =>
  has(owner, ...methods) && methods.every((name) => Object.getOwnPropertyDescriptor(owner, name)?.writable);

function neededOfSession(ctx: ExtensionContext): Record<string, unknown> {
  const runner = ExtensionRunner && findRunner(ctx);
  return {
    "ctx.isProjectTrusted": has(ctx, "isProjectTrusted"),
    "ctx.modelRegistry.runtime": has(modelRuntimeOf(ctx), "streamSimple", "getAuth", "settleCredentialWrites"),
    "ctx.sessionManager.appendCustomMessageEntry": has(ctx.sessionManager, "appendCustomMessageEntry"),
    "ExtensionRunner.extensions": runner?.extensions?.[0]?.handlers instanceof Map,
    "ExtensionRunner.runtime": canOverwrite(runner?.runtime, [...ACTIONS, "refreshTools"]),
    "ctx.ui's dialogs": canOverwrite(ctx.ui, DIALOGS),
    "ExtensionRunner.compactFn": has(runner, "compactFn"),
    "Agent.beforeToolCall": Agent && "beforeToolCall" in new Agent({ streamFn: () => undefined as never }),
  };
}

/** What this pi lacks, as a sentence for the user. */
export function whatPiLacks(pi: ExtensionAPI, ctx?: ExtensionContext): string | undefined {
  const runner = ExtensionRunner?.prototype;
  const runtime = createExtensionRuntime?.();
  const needs: Record<string, unknown> = {
    "pi.appendUsage": has(pi, "appendUsage"),
    "pi.getSettings": has(pi, "getSettings"),
    "pi.getPendingNamespaces": has(pi, "getPendingNamespaces"),
    "ExtensionRunner's contexts": has(
      runner,
      "hasUI",
      "invalidate",
      "createContext",
      "createCommandContext",
      "createToolContext",
      "getUIContext",
    ),
    "ExtensionRunner's emitters": has(runner, ...EMITTERS.map((event) => `emit${event}`)),
    "ExtensionRuntime.flagValues": runtime?.flagValues,
    "ExtensionRuntime's pending registrations":
      runtime?.pendingProviderRegistrations &&
      runtime.pendingNativeProviderRegistrations &&
      runtime.pendingVirtualModelRegistrations,
    parseArgs,
    ModelRegistry,
    ProjectTrustStore,
    createCodemodeExtension,
    ...(ctx && neededOfSession(ctx)),
  };
  const missing = Object.keys(needs).filter((name) => !needs[name]);
  if (missing.length === 0) return undefined;
  return `pi-supervisor-tree cannot run agents on pi ${VERSION}, which lacks ${missing.join(", ")}. ${remedyFor(VERSION)}`;
}
