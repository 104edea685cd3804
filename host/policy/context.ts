import { contentText } from "@earendil-works/pi-ai";
import {
  type ContextUsage,
  type ExtensionContext,
  type ExtensionUIContext,
  type ModelRuntime,
} from "@earendil-works/pi-coding-agent";
import { oneLine, pathOf, splitModelName } from "../../format.ts";
import { type DialogTarget, dialogsFor } from "../../session/dialogs.ts";
import type { Dialog, DialogAnswer } from "../../session/launch.ts";
import { DIALOGS, contextWith } from "../../session/pi-private.ts";
import { type TreeAgent, configOf, directoryOf } from "../config.ts";
import { type Acting, actFor, currentActing, divertActions, notActing, originalActing } from "./acting.ts";
import { watchProcesses } from "./processes.ts";
import type { HostSide } from "./side.ts";

export interface Invocation {
  ctx: ExtensionContext;
  agent: TreeAgent;
  side: HostSide;
  signal: AbortSignal;
  /** Cancels the call as `signal` does. */
  ending?: AbortSignal;
  /** The tool call concerned, if any. After a tool call the agent has another turn, in which it can read a message. */
  subject?: string;
  marks?: NodeJS.ProcessEnv;
  /** The extension is running a borrowed tool, not a hook. */
  isTool?: boolean;
  /** A directory to use in place of the agent's. */
  cwd?: string;
}

export interface AgentServices {
  models: ModelRuntime;
  ask(agent: TreeAgent, dialog: Dialog, signal: AbortSignal): Promise<DialogAnswer>;
  tell(agent: TreeAgent, text: string): void;
}

/** Runs some of the user's live extensions for an agent, with a context that describes that agent. */
export function onBehalfOf<Value>(
  invocation: Invocation,
  services: AgentServices,
  work: (context: ExtensionContext, acting: Acting) => Promise<Value>,
): Promise<Value> {
  const { ctx, agent, signal, ending, subject, marks, isTool, cwd = directoryOf(agent) } = invocation;
  divertActions(ctx);
  let either: AbortSignal | undefined;
  const acting: Acting = {
    self: { id: agent.id, name: agent.name, cwd },
    // Joining signals is slow, and few handlers look at theirs.
    get signal() {
      return ending ? (either ??= AbortSignal.any([signal, ending])) : signal;
    },
    subject,
    ask: (dialog, until) => notActing(() => services.ask(agent, dialog, until)),
    actions: actionsFor(invocation, services),
  };
  if (marks || cwd !== ctx.cwd) {
    acting.processes = { projectDir: ctx.cwd, marks, isTool };
    watchProcesses();
  }
  const context = contextFor(acting, invocation, services);
  return actFor(acting, () => work(context, acting));
}

function actionsFor({ agent, side, subject }: Invocation, services: AgentServices): Acting["actions"] {
  const ignore = (): void => {};
  const tell = (content: Parameters<typeof contentText>[0] | undefined): void => {
    const text = content && contentText(content, "\n");
    if (subject && text) services.tell(agent, text);
  };
  return {
    sendMessage: ({ content }) => tell(content),
    sendUserMessage: tell,
    appendUsage: ({ usage, provider, model }) => side.gate.charge(usage, `${provider}/${model}`),
    setModel: () => Promise.resolve(false),
    setThinkingLevel: ignore,
    setSessionName: ignore,
    setLabel: ignore,
    // During a tool call the user may have approved a switch, such as the end of plan mode.
    ...(!subject && { setActiveTools: ignore }),
  };
}

/**
 * A context that describes the agent. An extension may keep it, so after the call it describes the main conversation.
 */
function contextFor(acting: Acting, { ctx, agent, side }: Invocation, { models }: AgentServices): ExtensionContext {
  const model = (): ExtensionContext["model"] => models.getModel(...splitModelName(agent.model ?? ""));
  const usage = (): ContextUsage => {
    const contextWindow = model()?.contextWindow ?? 0;
    const percent = agent.progress.contextPercent ?? null;
    return { contextWindow, percent, tokens: percent && Math.round((percent * contextWindow) / 100) };
  };
  // Work that the call started and did not wait for is still about the agent.
  const isReleased = (): boolean => Boolean(acting.isOver) && originalActing() !== acting;
  return contextWith(ctx, {
    get ui() {
      return acting.isOver ? ctx.ui : uiFor(acting, agent, ctx.ui);
    },
    get cwd() {
      return isReleased() ? ctx.cwd : acting.self.cwd;
    },
    get signal() {
      return acting.isOver ? ctx.signal : acting.signal;
    },
    get model() {
      return acting.isOver ? ctx.model : model();
    },
    get thinkingLevel() {
      return acting.isOver ? ctx.thinkingLevel : configOf(agent).thinking;
    },
    get modelRegistry() {
      return acting.isOver ? ctx.modelRegistry : side.modelRegistry;
    },
    isIdle: () => Boolean(acting.isOver) && ctx.isIdle(),
    getContextUsage: () => (acting.isOver ? ctx.getContextUsage() : usage()),
    abort() {
      if (isReleased()) notActing(() => ctx.abort());
      else acting.aborts = true;
    },
    compact(options?: Parameters<ExtensionContext["compact"]>[0]) {
      if (isReleased()) notActing(() => ctx.compact(options));
    },
    shutdown() {
      if (isReleased()) notActing(() => ctx.shutdown());
    },
  });
}

/**
 * The UI for an agent's call. Widgets and status lines work as usual, but nothing may be typed into the user's editor.
 */
function uiFor(acting: Acting, agent: TreeAgent, main: ExtensionUIContext): ExtensionUIContext {
  const dialogs = DIALOGS.map((kind) => [
    kind,
    (...args: unknown[]): unknown =>
      Reflect.apply((acting.isOver ? main : dialogsFor(askerFor(acting)))[kind], main, args),
  ]);
  const notify: ExtensionUIContext["notify"] = (message, level) => notifyFor(main, agent, message, level);
  return { ...main, ...(Object.fromEntries(dialogs) as object), notify, setEditorText() {}, pasteToEditor() {} };
}

/**
 * A dialog target that marks both the context's call and the running call as unanswered. A guard that queues its
 * questions, or that keeps its latest context, may be asking about either, so an unanswered screen blocks both.
 */
function askerFor(acting: Acting): DialogTarget {
  const running = currentActing() ?? acting;
  return {
    ...acting,
    set isUnanswered(value: boolean) {
      acting.isUnanswered = running.isUnanswered = value;
    },
  };
}

/** Passes on only warnings and errors, since an extension's other notices would be repeated for every agent. */
export function notifyFor(ui: ExtensionUIContext, agent: TreeAgent, message: string, level?: string): void {
  if (level === "warning" || level === "error") ui.notify(`${pathOf(agent)}: ${oneLine(message, 500)}`, level);
}
