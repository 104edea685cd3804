import { existsSync } from "node:fs";
import type { AgentTool } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { lazily } from "../system/lazy.ts";
import { watchOffers } from "../presets/offers.ts";
import { defineHostTool } from "../session/tools/host.ts";
import { beforeShutdown, whatPiLacks } from "../session/pi-private.ts";
import { folderOf } from "./config.ts";
import type { OwnTool } from "./connection.ts";
import type { Host } from "./host.ts";
import { isParked, park, unpark } from "./parking.ts";
import type { Services } from "./services.ts";
import { type TreeTool, declarationOf, runTool } from "./tool.ts";

/**
 * A session without agents does not need the host at start-up, so the host loads after this delay, or at the first
 * prompt.
 */
const START_DELAY_MS = 50;

interface Session {
  ctx: ExtensionContext;
  stale: AbortController;
  ending: AbortSignal;
  started: PromiseWithResolvers<void>;
  timer: NodeJS.Timeout;
  host?: Promise<Host>;
}

/** What the package's features are wired to. Each load of the extension has its own. */
export interface Hosting {
  /** Starts the host if need be. Rejects outside a session, and on a pi that lacks something. */
  services(): Promise<Services>;
  /** Runs once the host has started, also after a reload. The signal aborts before `ctx` goes stale. */
  onStart(listener: (services: Services, ctx: ExtensionContext, signal: AbortSignal) => void | Promise<void>): void;
  /** Offers a tool to its audience. `extras` go into the main conversation's definition. */
  addTool(tool: TreeTool, extras?: Partial<ToolDefinition>): void;
}

/** Ties a host to pi's session: made once it has started, handed on across `/reload`, and closed with it. */
export function hostSession(pi: ExtensionAPI): Hosting {
  const tools: OwnTool[] = [];
  const starters: Parameters<Hosting["onStart"]>[0][] = [];
  const offered = watchOffers(pi.events);
  let runnable: readonly AgentTool[] = [];
  let session: Session | undefined;
  let unavailable = "The session has not started yet.";

  async function start({ ctx, stale: { signal }, ending, started }: Session): Promise<Host> {
    const { startHost } = await lazily(() => import("./start.ts"));
    const survivor = unpark(ctx.sessionManager.getSessionId());
    const attachment = { pi, ctx, signal, ending, started: started.promise, tools, offered, runnable: () => runnable };
    const host = await startHost(attachment, survivor);
    for (const starter of starters) await starter(host.services, ctx, signal);
    return host;
  }

  const host = (): Promise<Host> =>
    session ? (session.host ??= start(session)) : Promise.reject(new Error(unavailable));

  pi.on("session_start", async (_event, ctx) => {
    if (session) return;
    const lack = whatPiLacks(pi, ctx);
    if (lack) throw new Error((unavailable = lack));
    // A failure is reported to whoever asks for the host next.
    const timer = setTimeout(() => void host().catch(() => {}), START_DELAY_MS).unref();
    const ending = new AbortController();
    beforeShutdown(ctx, () => ending.abort());
    session = { ctx, timer, stale: new AbortController(), ending: ending.signal, started: Promise.withResolvers() };
    const folder = folderOf(ctx);
    if (isParked(ctx.sessionManager.getSessionId()) || (folder && existsSync(folder))) await host();
  });

  // pi emits this once all `session_start` handlers are through.
  pi.on("resources_discover", () => session?.started.resolve());

  pi.on("before_agent_start", async (event) => {
    if (!session) return undefined;
    return (await host()).conversation.runStarting(event);
  });

  pi.on("session_shutdown", async ({ reason }) => {
    if (!session) return;
    const { ctx, timer, stale, host: starting } = session;
    clearTimeout(timer);
    const host = await starting?.catch(() => undefined);
    session = undefined;
    unavailable = "The session has ended.";
    host?.conversation.leaving();
    if (host && reason === "reload") park(ctx.sessionManager.getSessionId(), host);
    else await host?.close();
    stale.abort();
  });

  const services = async (): Promise<Services> => (await host()).services;

  return {
    services,
    onStart: (listener) => void starters.push(listener),
    addTool(tool, extras) {
      const { name, audience } = tool;
      const declaration = declarationOf(tool);
      tools.push({
        name,
        audience,
        declaration,
        run: async (args, call) => runTool(tool, args, await services(), call),
      });
      if (audience === "children") return;
      const definition = defineHostTool(declaration, async (callId, args, signal, onUpdate) => {
        const { services, conversation, root } = await host();
        const result = await runTool(tool, args, services, { caller: root, signal, callId, onUpdate });
        return conversation.toolAnswered(callId, result);
      });
      // `prepareLoadout` is pi's only public way to get runnable tools, which children need in order to borrow them.
      pi.registerTool({ ...definition, ...extras, prepareLoadout: ({ registered }) => void (runnable = registered) });
    },
  };
}
