import type { AssistantMessage } from "@earendil-works/pi-ai";
import { type FileEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { INTERRUPTED_CALL } from "../prompts/agent.ts";
import { notice } from "../prompts/frames.ts";
import type { Link } from "../supervisor/link.ts";
import { MISS_TYPE, missesIn } from "./delivery.ts";
import type { Detail, Launch } from "./launch.ts";
import { lettersIn } from "./receipts.ts";
import { REPORT_START_TYPE, TOOL_ANSWER_TYPE, type Words, wordsIn } from "./report.ts";

/** The entry that an agent's own conversation starts at. What a fork inherited comes before it. */
const TASK_TYPE = "agent-task";

/** The `output` file changed during one of the agent's own tool calls. */
const OUTPUT_TYPE = "agent-output-written";
export const ROSTER_TYPE = "agent-roster";

/** Tells a conversation that was just compacted which of its agents are at work, if any are. */
export function remind(manager: SessionManager, roster: string | undefined): void {
  if (roster) manager.appendCustomMessageEntry(ROSTER_TYPE, notice(roster), false);
}

const isTask = (entry: FileEntry): boolean => entry.type === "custom" && entry.customType === TASK_TYPE;

/** Renames the parent's task marker in a fork's copy, so that it is not taken for the fork's own. */
export const asInherited = (entry: FileEntry): FileEntry =>
  entry.type === "custom" && isTask(entry) ? { ...entry, customType: "agent-parent-task" } : entry;

/** The agent's own entries, without those that a fork inherited. */
export function ownEntries(entries: FileEntry[]): FileEntry[] {
  const task = entries.findLastIndex(isTask);
  return task < 0 ? [] : entries.slice(task + 1);
}

/** A child's session, kept in memory. Its entries go up to the host, which stores them. */
export class Transcript {
  readonly manager: SessionManager;
  readonly #link: Link;
  #isHeaderSent: boolean;
  #lastSent: string | null;

  constructor(link: Link<Launch>) {
    const { cwd, entries } = link.start.config;
    this.#link = link;
    this.manager = SessionManager.inMemory(cwd, undefined, entries);
    this.#isHeaderSent = entries.length > 0;
    this.#lastSent = this.manager.getLeafId();
    this.#answerDanglingCalls();
  }

  /** Whether the agent's task is in the transcript yet. */
  get hasTask(): boolean {
    return this.#own.some((entry) => entry.type === "message" && entry.message.role === "user");
  }

  get hasWrittenOutput(): boolean {
    return this.#own.some((entry) => entry.type === "custom" && entry.customType === OUTPUT_TYPE);
  }

  /** The last entry, if that entry is a reply. */
  get lastReply(): AssistantMessage | undefined {
    const last = this.#last;
    return last?.type === "message" && last.message.role === "assistant" ? last.message : undefined;
  }

  /**
   * The newest reply, whatever followed it. Unlike the session's messages, the transcript keeps it after a compaction.
   */
  get newestReply(): AssistantMessage | undefined {
    const messages = this.#own.flatMap((entry) => (entry.type === "message" ? entry.message : []));
    return messages.findLast((message) => message.role === "assistant");
  }

  /** The shell commands that the newest reply asks for. */
  get newestCommands(): string[] {
    return (this.newestReply?.content ?? []).flatMap((part) =>
      part.type === "toolCall" && typeof part.arguments.command === "string" ? part.arguments.command : [],
    );
  }

  /** Whether the transcript ends with an answer, from the model or from a tool. */
  get isAnswered(): boolean {
    return this.#last?.type === "custom" || this.lastReply?.stopReason === "stop";
  }

  get words(): Words[] {
    return wordsIn(this.#own);
  }

  get #own(): FileEntry[] {
    return ownEntries(this.manager.getEntries());
  }

  get #last(): FileEntry | undefined {
    return this.#own.findLast((entry) => {
      if (entry.type === "message") return entry.message.role !== "system";
      if (entry.type === "custom") return entry.customType === TOOL_ANSWER_TYPE;
      return entry.type === "custom_message" && entry.customType !== ROSTER_TYPE;
    });
  }

  markReportStart(): void {
    this.manager.appendCustomEntry(REPORT_START_TYPE);
  }

  markToolAnswer(answer: string): void {
    this.manager.appendCustomEntry(TOOL_ANSWER_TYPE, answer);
  }

  markTask(): void {
    this.manager.appendCustomEntry(TASK_TYPE);
  }

  markOutputWritten(): void {
    this.manager.appendCustomEntry(OUTPUT_TYPE);
  }

  get misses(): number {
    return missesIn(this.#own);
  }

  /** Stored with the letter that sends the answer back. */
  markMiss(): void {
    this.manager.appendCustomEntry(MISS_TYPE);
    this.markReportStart();
  }

  /** Stores an entry for the views, which no model reads. */
  append(type: string, data: object): void {
    this.manager.appendCustomEntry(type, data);
    this.flush();
  }

  /** Sends new entries to the host, and only then confirms the letters in them, so that a crash loses no mail. */
  flush(): void {
    const entries: FileEntry[] = [];
    for (let entry = this.manager.getLeafEntry(); entry && entry.id !== this.#lastSent;) {
      // Drop a compaction after a stop: pi treats a cut-off summary as whole, and it would replace the conversation.
      if (entry.type !== "compaction" || !this.#link.signal.aborted) entries.push(entry);
      entry = entry.parentId ? this.manager.getEntry(entry.parentId) : undefined;
    }
    if (entries.length === 0) return;
    const header = this.#isHeaderSent ? null : this.manager.getHeader();
    if (header) entries.push(header);
    this.#isHeaderSent = true;
    this.#lastSent = this.manager.getLeafId();
    this.#link.send({ type: "detail", detail: { kind: "entries", entries: entries.toReversed() } satisfies Detail });
    const letters = lettersIn(entries);
    if (letters.length > 0) this.#link.send({ type: "received", letters });
  }

  #answerDanglingCalls(): void {
    const messages = this.manager.getEntries().flatMap((entry) => (entry.type === "message" ? entry.message : []));
    const index = messages.findLastIndex(({ role }) => role === "assistant");
    const reply = messages[index];
    if (reply?.role !== "assistant" || reply.stopReason === "error" || reply.stopReason === "aborted") return;
    const answered = new Set(
      messages.slice(index).map((message) => message.role === "toolResult" && message.toolCallId),
    );
    for (const call of reply.content) {
      if (call.type !== "toolCall" || answered.has(call.id)) continue;
      const content = [{ type: "text" as const, text: INTERRUPTED_CALL }];
      this.manager.appendMessage({
        role: "toolResult",
        toolCallId: call.id,
        toolName: call.name,
        content,
        details: { wasInterrupted: true },
        isError: true,
        timestamp: Date.now(),
      });
    }
  }
}
