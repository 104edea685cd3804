/** How much mail one message to a model may hold. */
import type { AssistantMessage, ToolCall } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Agent, Letter } from "../domain.ts";
import { splitModelName } from "../format.ts";
import { MAX_MAIL_BYTES, mailSize } from "../prompts/mail.ts";
import type { PiConnection } from "./connection.ts";
import type { Results } from "./files/results.ts";
import type { Transcripts } from "./files/transcripts.ts";

/** Enough for the start and the end of a result, however full the context is. */
const MIN_BYTES = 2000;
/** The minimum for each of many waits: enough for a result's frame, and a line from each end of it. */
const MIN_WAIT_BYTES = 500;
/** At about four bytes a token, mail takes at most a quarter of the window, and half of what is free in it. */
const BYTES_PER_TOKEN = { ofWindow: 1, free: 2 };
const DELIVERING_TOOLS = new Set(["wait_for_agent", "terminate_agent", "team_delegate"]);

interface Parts {
  connection: Pick<PiConnection, "now">;
  modelRuntime: Pick<ModelRuntime, "getModel">;
  transcripts: Pick<Transcripts, "openReplyOf">;
  results: Pick<Results, "expand">;
}

interface Conversation {
  /** In tokens. */
  window?: number;
  percentUsed?: number | null;
  /** The reply that the mail will follow. */
  reply?: AssistantMessage;
}

function conversationOf({ connection, modelRuntime, transcripts }: Parts, reader: Agent): Conversation {
  if (reader.parent) {
    const window = modelRuntime.getModel(...splitModelName(reader.model ?? ""))?.contextWindow;
    return { window, percentUsed: reader.progress.contextPercent, reply: transcripts.openReplyOf(reader) };
  }
  const { ctx } = connection.now;
  const usage = ctx.getContextUsage();
  const reply = ctx.sessionManager
    .getBranch()
    .flatMap((entry) => (entry.type === "message" ? entry.message : []))
    .findLast((message) => message.role === "assistant");
  return { window: usage?.contextWindow, percentUsed: usage?.percent, reply };
}

function capOf({ window, percentUsed }: Conversation): number {
  if (!window) return MAX_MAIL_BYTES;
  const free = window * (1 - (percentUsed ?? 0) / 100);
  const fitting = Math.min(window * BYTES_PER_TOKEN.ofWindow, free * BYTES_PER_TOKEN.free);
  return Math.max(MIN_BYTES, Math.min(MAX_MAIL_BYTES, fitting));
}

/** A `create_agent` that is told not to run in the background also waits. */
const delivers = ({ name, arguments: args }: ToolCall): boolean =>
  DELIVERING_TOOLS.has(name) || (name === "create_agent" && (args.run_in_background ?? args.runInBackground) === false);

const deliveringCallsIn = (reply: AssistantMessage | undefined): number =>
  reply?.content.filter((part) => part.type === "toolCall" && delivers(part)).length ?? 0;

/** The waits of one reply, and the mail that comes after them, share one cap. */
export class MailAllowance {
  readonly #parts: Parts;
  /** What is left for the mail that follows one reply, and how many of that reply's calls have yet to deliver theirs. */
  readonly #left = new WeakMap<AssistantMessage, { bytes: number; calls: number }>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /**
   * Cuts letters to what their reader has room for. Each wait may take an equal share of what the earlier waits left.
   */
  fit(reader: Agent, letters: Letter[], via: "call" | "script" | "message" = "message"): Letter[] {
    const { results } = this.#parts;
    if (via === "script") return results.expand(letters);
    if (via === "message" && letters.every(({ kind }) => kind === "message")) return letters;
    const conversation = conversationOf(this.#parts, reader);
    const { reply } = conversation;
    const left = (reply && this.#left.get(reply)) ?? { bytes: capOf(conversation), calls: deliveringCallsIn(reply) };
    const share =
      via === "call" ? Math.max(MIN_WAIT_BYTES, left.bytes / Math.max(1, left.calls)) : Math.max(MIN_BYTES, left.bytes);
    const fitted = results.expand(letters, Math.floor(share));
    if (reply && via === "call") this.#left.set(reply, { bytes: left.bytes - mailSize(fitted), calls: left.calls - 1 });
    return fitted;
  }
}
