import { type ExtensionAPI, estimateTokens } from "@earendil-works/pi-coding-agent";
import { writableSession } from "../session/pi-private.ts";
import { remind } from "../session/transcript.ts";
import { warmIfCheaper } from "../session/warming.ts";
import type { Attachment } from "./attachment.ts";
import { Host } from "./host.ts";
import { rosterOf } from "./serve.ts";

/** Makes the session's host, or takes over the one that a reload left. */
export function startHost(attachment: Attachment, survivor: Host | undefined): Host {
  const host = survivor ?? new Host(attachment.ctx);
  host.attach(attachment);
  relayRuns(attachment.pi, host, attachment.signal);
  return host;
}

/** Tells the host how the main conversation's runs go. */
function relayRuns(pi: ExtensionAPI, host: Host, signal: AbortSignal): void {
  const { mailbox, supervisor, billing } = host;
  const subscriptions = [
    pi.on("input", ({ source, streamingBehavior }) => {
      if (!streamingBehavior) mailbox.prompted();
      if (source !== "extension") supervisor.renew();
    }),
    pi.on("turn_start", () => mailbox.confirm()),
    pi.on("turn_start", () => host.presets.warmSoon()),
    pi.on("message_end", ({ message }) => supervisor.mailroom.putBack(host.root, mailbox.receipts.stamp(message))),
    pi.on("message_end", ({ message }) => {
      if (message.role !== "assistant" || message.usage.output === 0) return;
      const hidden = Math.max(0, message.usage.output - estimateTokens(message));
      supervisor.noteHiddenReasoning(`${message.provider}/${message.model}`, hidden);
    }),
    pi.on("turn_end", async (event, ctx) => {
      const boundary = await mailbox.turnEnded(event, ctx);
      billing.flush();
      return boundary;
    }),
    pi.on("agent_settled", (event) => mailbox.runSettled(event)),
    // The result of a live agent will start a turn.
    pi.on("cache_warming_decision", (event) => (host.root.liveBelow > 0 ? warmIfCheaper(event) : undefined)),
    pi.on("session_compact", (_event, ctx) => remind(writableSession(ctx), rosterOf(host.root))),
  ];
  signal.addEventListener("abort", () => subscriptions.forEach((unsubscribe) => unsubscribe()));
}
