/** Every use of pi's private or undocumented surface, and the start-up check that this pi still has it. */
import {
  type AgentSession,
  type Extension,
  type ExtensionAPI,
  type ExtensionContext,
  type ExtensionRuntime,
  type ExtensionUIContext,
  type ModelRuntime,
  type SessionManager,
  ExtensionRunner,
  ProjectTrustStore,
  VERSION,
  createCodemodeExtension,
  createExtensionRuntime,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";

/** A fresh runtime would lack extension providers, virtual models and `--api-key`. */
export const modelRuntimeOf = (ctx: ExtensionContext): ModelRuntime =>
  (ctx.modelRegistry as unknown as { runtime: ModelRuntime }).runtime;

/** The dialogs of a session's extensions still reach its UI context, but they are told that there is no UI. */
export function denyHavingUI(session: AgentSession): void {
  session.extensionRunner.hasUI = () => false;
}

/** For the remaining handlers of one event, which all get the same context. */
export function swapUI(ctx: ExtensionContext, ui: ExtensionUIContext): void {
  Object.defineProperty(ctx, "ui", { value: ui });
}

const loaded = new WeakMap<ExtensionContext, Extension[]>();

/** A session's live extensions. A context shows its runner only by asking it, on every read, if it is still active. */
export function extensionsOf(ctx: ExtensionContext): Extension[] {
  if (!loaded.has(ctx)) {
    const runner = ExtensionRunner.prototype as unknown as { assertActive: unknown };
    const { assertActive } = runner;
    runner.assertActive = function (this: { extensions: Extension[] }): void {
      loaded.set(ctx, this.extensions);
    };
    try {
      Reflect.get(ctx, "cwd");
    } finally {
      runner.assertActive = assertActive;
    }
  }
  return loaded.get(ctx) ?? [];
}

export function setFlags(runtime: ExtensionRuntime, flags: [string, string | boolean][]): void {
  for (const [name, value] of flags) runtime.flagValues.set(name, value);
}

/** A session would do this as it is made, which is too late if its own model is among them. */
export async function registerModels(extensions: ExtensionRuntime, models: ModelRuntime): Promise<void> {
  const providers = extensions.pendingProviderRegistrations.splice(0);
  const natives = extensions.pendingNativeProviderRegistrations.splice(0);
  const virtuals = extensions.pendingVirtualModelRegistrations.splice(0);
  for (const { name, config } of providers) models.registerProvider(name, config);
  for (const { provider } of natives) models.registerNativeProvider(provider);
  for (const { definition } of virtuals) models.registerVirtualModel(definition);
  if (providers.length + natives.length + virtuals.length > 0) await models.refresh({ allowNetwork: false });
}

/** `pi.sendMessage` holds a message back until the turn has ended. One written here is in the very next request. */
export const writableSession = (ctx: ExtensionContext): SessionManager => ctx.sessionManager as SessionManager;

/** pi's TUI has this method, but the type that extensions are given leaves it out. */
export const focusedIn = (tui: TUI & { getFocusedComponent?(): unknown }): unknown => tui.getFocusedComponent?.();

/** `dispose` alone tells a session's extensions nothing. */
export async function announceShutdown(session: AgentSession): Promise<void> {
  await session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
}

/** On an old pi, where wiring the features could throw and keep it from starting, only tells the user why not. */
export function refuseOldPi(pi: ExtensionAPI): boolean {
  const lack = whatPiLacks(pi);
  if (lack) pi.on("session_start", () => Promise.reject(new Error(lack)));
  return lack !== undefined;
}

/** What this pi lacks, as a sentence for the user. */
export function whatPiLacks(pi: ExtensionAPI, ctx?: ExtensionContext): string | undefined {
  const needs: Record<string, unknown> = {
    "pi.appendUsage": typeof pi.appendUsage === "function",
    "pi.getSettings": typeof pi.getSettings === "function",
    "ctx.isProjectTrusted": !ctx || typeof ctx.isProjectTrusted === "function",
    "ctx.modelRegistry.runtime": !ctx || typeof modelRuntimeOf(ctx)?.streamSimple === "function",
    "ExtensionRunner.hasUI": typeof ExtensionRunner?.prototype.hasUI === "function",
    "ExtensionRunner.extensions": !ctx || (ExtensionRunner && extensionsOf(ctx).length > 0),
    "pi.getPendingNamespaces": typeof pi.getPendingNamespaces === "function",
    "ExtensionRuntime.flagValues": createExtensionRuntime?.().flagValues,
    "ctx.sessionManager.appendCustomMessageEntry":
      !ctx || typeof writableSession(ctx).appendCustomMessageEntry === "function",
    parseArgs,
    ProjectTrustStore,
    createCodemodeExtension,
  };
  const missing = Object.keys(needs).filter((name) => !needs[name]);
  if (missing.length === 0) return undefined;
  return `pi-supervisor-tree cannot run agents on pi ${VERSION}, which lacks ${missing.join(", ")}. Update pi to 1.10 or later.`;
}
