import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import {
  type BeforeAgentStartEvent,
  type BeforeAgentStartEventResult,
  estimateTokens,
} from "@earendil-works/pi-coding-agent";
import { writableSession } from "../../session/pi-private.ts";
import { remind } from "../../session/transcript.ts";
import { warmIfCheaper } from "../../session/requests/warming.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import type { Billing } from "./billing.ts";
import type { AgentConfig } from "../config.ts";
import type { Attachment } from "../connection.ts";
import type { SessionPresets } from "../spawn/presets.ts";
import type { RootMailbox } from "./mailbox.ts";
import { rosterOf } from "../roster.ts";
import type { Pacer } from "../run/pacer.ts";
import type { UserSetup } from "../setup.ts";

interface Parts {
  supervisor: Pick<Supervisor<AgentConfig>, "tree" | "renew" | "rootMail" | "noteHiddenReasoning">;
  setup: UserSetup;
  mailbox: RootMailbox;
  billing: Pick<Billing, "flush">;
  presets: Pick<SessionPresets, "warmSoon">;
  launches: Pick<Pacer, "drained">;
}

/** Tells the host's parts how the main conversation's runs go. */
export class MainConversation {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  follow({ pi, signal }: Attachment): void {
    const { mailbox, supervisor, billing, presets, launches } = this.#parts;
    const { root } = supervisor.tree;
    const subscriptions = [
      pi.on("input", ({ source, streamingBehavior }) => {
        if (!streamingBehavior) mailbox.prompted();
        if (source !== "extension") supervisor.renew();
      }),
      pi.on("turn_start", () => mailbox.confirm()),
      pi.on("turn_start", () => presets.warmSoon()),
      // The agents that the last turn started have the work to do, so their requests leave before this turn's.
      pi.on("turn_start", () => launches.drained()),
      pi.on("message_end", ({ message }) => supervisor.rootMail.putBack(mailbox.receipts.stamp(message))),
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
      pi.on("cache_warming_decision", (event) => (root.liveBelow > 0 ? warmIfCheaper(event) : undefined)),
      pi.on("session_compact", (_event, ctx) => remind(writableSession(ctx), rosterOf(root))),
    ];
    signal.addEventListener("abort", () => subscriptions.forEach((unsubscribe) => unsubscribe()));
  }

  runStarting(event: BeforeAgentStartEvent): BeforeAgentStartEventResult | undefined {
    this.#parts.setup.inheritor.notePrompt(event.systemPromptOptions);
    return this.#parts.mailbox.runStarting(event);
  }

  /** One of this package's tools has answered the main conversation, maybe with mail. */
  toolAnswered(callId: string, result: AgentToolResult<unknown>): AgentToolResult<unknown> {
    return this.#parts.mailbox.receipts.note(callId, result);
  }

  /** pi is about to reload or close the session. */
  leaving(): void {
    this.#parts.mailbox.confirm();
  }
}
