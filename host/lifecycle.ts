import type { AgentTool } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { watchOffers } from "../presets/offers.ts";
import { defineHostTool } from "../session/host-tools.ts";
import { whatPiLacks, writableSession } from "../session/pi-private.ts";
import { remind } from "../session/transcript.ts";
import { Host } from "./host.ts";
import { rosterOf } from "./serve.ts";
import { type TreeTool, declarationOf, runTool } from "./tool.ts";

/** If no new load takes a reloading host over by then, the package was removed, and its agents must not run unseen. */
const RELOAD_PATIENCE_MS = 30_000;

/** Hosts between two loads of this module, by session id. */
const PARKED = Symbol.for("pi-supervisor-tree.parked");
const parked = ((globalThis as Record<symbol, unknown>)[PARKED] ??= new Map()) as Map<
  string,
  { host: Host; timer: NodeJS.Timeout }
>;

/** What the package's features are wired to. It belongs to one load of the extension. */
export interface Hosting {
  /** Throws before the session has started, and on a pi that lacks something. */
  host(): Host;
  /** Runs when the session starts and after a reload. The signal aborts before `ctx` goes stale. */
  onStart(listener: (host: Host, ctx: ExtensionContext, signal: AbortSignal) => void | Promise<void>): void;
  /** Offers a tool to its audience. `extras` go into the main conversation's definition, such as its renderers. */
  addTool(tool: TreeTool, extras?: Partial<ToolDefinition>): void;
}

/** Ties a host to pi's session: made as it starts, handed on across `/reload`, and closed with it. */
export function hostSession(pi: ExtensionAPI): Hosting {
  const tools: TreeTool[] = [];
  const starters: Parameters<Hosting["onStart"]>[0][] = [];
  const offered = watchOffers(pi.events);
  let runnable: readonly AgentTool[] = [];
  let current: { host: Host; stale: AbortController } | undefined;
  let unavailable = "The session has not started yet.";

  const host = (): Host => {
    if (!current) throw new Error(unavailable);
    return current.host;
  };

  pi.on("session_start", async (_event, ctx) => {
    if (current) return;
    const lack = whatPiLacks(pi, ctx);
    if (lack) throw new Error((unavailable = lack));
    const id = ctx.sessionManager.getSessionId();
    const survivor = parked.get(id);
    parked.delete(id);
    clearTimeout(survivor?.timer);
    current = { host: survivor?.host ?? new Host(ctx), stale: new AbortController() };
    const { signal } = current.stale;
    current.host.attach({ pi, ctx, signal, tools, offered, runnable: () => runnable });
    relayRuns(pi, current.host, signal);
    for (const start of starters) await start(host(), ctx, signal);
  });

  pi.on("session_shutdown", async ({ reason }, ctx) => {
    if (!current) return;
    const { host, stale } = current;
    const id = ctx.sessionManager.getSessionId();
    current = undefined;
    unavailable = "The session has ended.";
    host.mailbox.confirm();
    if (reason === "reload") {
      const abandon = (): void => void (parked.delete(id) && host.close());
      parked.set(id, { host, timer: setTimeout(abandon, RELOAD_PATIENCE_MS).unref() });
      return stale.abort();
    }
    await host.close();
    stale.abort();
  });

  return {
    host,
    onStart: (listener) => void starters.push(listener),
    addTool(tool, extras) {
      tools.push(tool);
      if (tool.audience === "children") return;
      const definition = defineHostTool(
        declarationOf(tool),
        () => host().mailbox.receipts,
        (callId, args, signal, onUpdate) =>
          runTool(tool, args, { host: host(), caller: host().root, signal, callId, onUpdate }),
      );
      // The only public way to tools that can be run, for children that borrow them.
      pi.registerTool({ ...definition, ...extras, prepareLoadout: ({ registered }) => void (runnable = registered) });
    },
  };
}

/** Tells the host how the main conversation's runs go. */
function relayRuns(pi: ExtensionAPI, host: Host, signal: AbortSignal): void {
  const { mailbox, supervisor, billing } = host;
  const subscriptions = [
    pi.on("input", ({ source, streamingBehavior }) => {
      if (!streamingBehavior) mailbox.prompted();
      if (source !== "extension") supervisor.renew();
    }),
    pi.on("before_agent_start", ({ systemPromptOptions }) => {
      host.inheritor.notePrompt(systemPromptOptions);
      // A failure here comes again at the first spawn, which has someone to tell.
      host.inheritor.extensions().catch(() => {});
      return mailbox.runStarting();
    }),
    pi.on("turn_start", () => mailbox.confirm()),
    pi.on("turn_start", () => host.presets.warmSoon()),
    pi.on("message_end", ({ message }) => supervisor.mailroom.putBack(host.root, mailbox.receipts.stamp(message))),
    pi.on("turn_end", async (event, ctx) => {
      const boundary = await mailbox.turnEnded(event, ctx);
      billing.flush();
      return boundary;
    }),
    pi.on("agent_settled", (event) => mailbox.runSettled(event)),
    pi.on("session_compact", (_event, ctx) => remind(writableSession(ctx), rosterOf(host.root))),
  ];
  signal.addEventListener("abort", () => subscriptions.forEach((unsubscribe) => unsubscribe()));
}
