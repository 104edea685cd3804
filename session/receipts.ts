import type { AgentMessage, AgentToolResult } from "@earendil-works/pi-agent-core";
import type { FileEntry } from "@earendil-works/pi-coding-agent";
import type { Letter } from "../domain.ts";

/**
 * A transcript entry that carries mail lists the ids of its letters. The transcript is therefore the proof of delivery,
 * for the main conversation and for children alike, and it survives a crash.
 */

export const MAIL_TYPE = "agent-mail";

export interface Receipt {
  agentLetters?: string[];
}

/** The `details` of a mail message. */
export interface MailDetails extends Receipt {
  mail: Letter[];
}

export const lettersOf = (details: unknown): string[] => (details as Receipt | undefined)?.agentLetters ?? [];

function detailsOf(entry: FileEntry): unknown {
  if (entry.type === "custom_message") return entry.details;
  return entry.type === "message" && entry.message.role === "toolResult" ? entry.message.details : undefined;
}

export const lettersIn = (entries: readonly FileEntry[]): string[] => entries.map(detailsOf).flatMap(lettersOf);

/** The mail that an entry shows to the model. Letters that a script took are left out. */
export function mailIn(entry: FileEntry): Letter[] {
  const details = detailsOf(entry);
  return lettersOf(details).length > 0 ? ((details as Partial<MailDetails>).mail ?? []) : [];
}

/** pi gives a call that a script makes the id `<the script's id>/<n>`. */
export const isScriptCall = (callId: string): boolean => /\/\d+$/.test(callId);

/** The letters that tool calls have taken, until the results of those calls reach the transcript. */
export class ToolReceipts {
  readonly #byCall = new Map<string, string[]>();

  note(callId: string, result: AgentToolResult<unknown>): AgentToolResult<unknown> {
    const letters = lettersOf(result.details);
    if (letters.length > 0) this.#byCall.set(callId, [...(this.#byCall.get(callId) ?? []), ...letters]);
    return result;
  }

  /**
   * Before a tool result is stored, records in it the letters that the call and its nested calls took. If the call
   * failed, returns the letters instead, so that they are delivered again.
   */
  stamp(message: AgentMessage): string[] {
    if (message.role !== "toolResult") return [];
    const letters: string[] = [];
    for (const [callId, taken] of this.#byCall) {
      if (callId !== message.toolCallId && !callId.startsWith(`${message.toolCallId}/`)) continue;
      this.#byCall.delete(callId);
      letters.push(...taken);
    }
    if (letters.length === 0) return [];
    message.details = { ...(message.details as object), agentLetters: message.isError ? [] : letters };
    return message.isError ? letters : [];
  }
}
