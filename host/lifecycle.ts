import { existsSync } from "node:fs";
import type { AgentTool } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { lazily } from "../lazy.ts";
import { watchOffers } from "../presets/offers.ts";
import { defineHostTool } from "../session/host-tools.ts";
import { whatPiLacks } from "../session/pi-private.ts";
import { folderOf } from "./config.ts";
import type { Host } from "./host.ts";
import { type TreeTool, declarationOf, runTool } from "./tool.ts";

/** A session without agents needs no host to come up, so that is loaded this much later, or at the first prompt. */
const START_DELAY_MS = 50;
/** If no new load takes a reloading host over by then, the package was removed, and its agents must not run unseen. */
const RELOAD_PATIENCE_MS = 30_000;

/** Hosts between two loads of this module, by session id. */
const PARKED = Symbol.for("pi-supervisor-tree.parked");
const parked = ((globalThis as Record<symbol, unknown>)[PARKED] ??= new Map()) as Map<
  string,
  { host: Host; timer: NodeJS.Timeout }
>;

function park(sessionId: string, host: Host): void {
  const abandon = (): void => void (parked.delete(sessionId) && host.close());
  parked.set(sessionId, { host, timer: setTimeout(abandon, RELOAD_PATIENCE_MS).unref() });
}

interface Session {
  ctx: ExtensionContext;
  stale: AbortController;
  timer: NodeJS.Timeout;
  host?: Promise<Host>;
}

/** What the package's features are wired to. It belongs to one load of the extension. */
export interface Hosting {
  /** Starts the host if need be. Rejects outside a session, and on a pi that lacks something. */
  host(): Promise<Host>;
  /** Runs once the host has started, also after a reload. The signal aborts before `ctx` goes stale. */
  onStart(listener: (host: Host, ctx: ExtensionContext, signal: AbortSignal) => void | Promise<void>): void;
  /** Offers a tool to its audience. `extras` go into the main conversation's definition. */
  addTool(tool: TreeTool, extras?: Partial<ToolDefinition>): void;
}

/** Ties a host to pi's session: made once it has started, handed on across `/reload`, and closed with it. */
export function hostSession(pi: ExtensionAPI): Hosting {
  const tools: TreeTool[] = [];
  const starters: Parameters<Hosting["onStart"]>[0][] = [];
  const offered = watchOffers(pi.events);
  let runnable: readonly AgentTool[] = [];
  let session: Session | undefined;
  let unavailable = "The session has not started yet.";

  async function start({ ctx, stale: { signal } }: Session): Promise<Host> {
    const { startHost } = await lazily(() => import("./start.ts"));
    const id = ctx.sessionManager.getSessionId();
    const survivor = parked.get(id);
    parked.delete(id);
    clearTimeout(survivor?.timer);
    const host = startHost({ pi, ctx, signal, tools, offered, runnable: () => runnable }, survivor?.host);
    for (const starter of starters) await starter(host, ctx, signal);
    return host;
  }

  const host = (): Promise<Host> =>
    session ? (session.host ??= start(session)) : Promise.reject(new Error(unavailable));

  pi.on("session_start", async (_event, ctx) => {
    if (session) return;
    const lack = whatPiLacks(pi, ctx);
    if (lack) throw new Error((unavailable = lack));
    // Whoever asks for it next is told of a failure.
    const timer = setTimeout(() => void host().catch(() => {}), START_DELAY_MS).unref();
    session = { ctx, timer, stale: new AbortController() };
    const folder = folderOf(ctx);
    if (parked.has(ctx.sessionManager.getSessionId()) || (folder && existsSync(folder))) await host();
  });

  pi.on("before_agent_start", async (event) => {
    if (!session) return undefined;
    const { inheritor, mailbox } = await host();
    inheritor.notePrompt(event.systemPromptOptions);
    return mailbox.runStarting(event);
  });

  pi.on("session_shutdown", async ({ reason }) => {
    if (!session) return;
    const { ctx, timer, stale, host: starting } = session;
    clearTimeout(timer);
    const host = await starting?.catch(() => undefined);
    session = undefined;
    unavailable = "The session has ended.";
    host?.mailbox.confirm();
    if (host && reason === "reload") park(ctx.sessionManager.getSessionId(), host);
    else await host?.close();
    stale.abort();
  });

  return {
    host,
    onStart: (listener) => void starters.push(listener),
    addTool(tool, extras) {
      tools.push(tool);
      if (tool.audience === "children") return;
      const definition = defineHostTool(declarationOf(tool), async (callId, args, signal, onUpdate) => {
        const started = await host();
        const result = await runTool(tool, args, { host: started, caller: started.root, signal, callId, onUpdate });
        return started.mailbox.receipts.note(callId, result);
      });
      // The only public way to tools that can be run, for children that borrow them.
      pi.registerTool({ ...definition, ...extras, prepareLoadout: ({ registered }) => void (runnable = registered) });
    },
  };
}
