import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { type FileEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import type { Agent, AgentId } from "../../domain.ts";
import type { AgentEvent } from "../../supervisor/events.ts";
import type { Detail } from "../../session/launch.ts";
import { reportOf, wordsIn } from "../../session/report.ts";
import { TranscriptStore, transcriptFileOf } from "../../session/transcript-store.ts";
import { asInherited, ownEntries } from "../../session/transcript.ts";
import type { Store } from "../../storage/store.ts";

/** What an agent has under way that is not in its transcript yet. */
export interface Unstored {
  reply?: AgentMessage;
  tools: Map<string, Extract<Detail, { kind: "tool" }>>;
}

/** The agents' transcripts, as pi session files. Whichever runner an agent has, they are written only here. */
export class Transcripts {
  readonly #store: Store;
  readonly #stored: TranscriptStore;
  readonly #unstored = new Map<AgentId, Unstored>();
  readonly #replies = new Map<AgentId, AssistantMessage>();

  constructor(store: Store) {
    this.#store = store;
    this.#stored = new TranscriptStore(store);
  }

  observe(event: AgentEvent): void {
    if (event.type === "detail") return this.#keep(event.id, event.detail as Detail);
    if (event.type !== "settled" && event.type !== "restarted") return;
    this.#unstored.delete(event.id);
    this.#replies.delete(event.id);
    this.#store.close(transcriptFileOf(event.id));
  }

  pathOf({ id }: Agent): string {
    return this.#store.pathOf(transcriptFileOf(id));
  }

  unstoredOf({ id }: Agent): Unstored | undefined {
    return this.#unstored.get(id);
  }

  /** The latest reply of an agent that is at work. */
  openReplyOf({ id }: Agent): AssistantMessage | undefined {
    return this.#replies.get(id);
  }

  read({ id }: Agent): FileEntry[] {
    return this.#stored.read(id);
  }

  /**
   * Reads a transcript for a run that continues it. Throws rather than let an agent start over as if it had done
   * nothing.
   */
  reopen(agent: Agent): FileEntry[] {
    const entries = this.#stored.reopen(agent.id, { mayBeEmpty: agent.own.output === 0 });
    if (!entries) {
      throw new Error(`Its transcript ${this.pathOf(agent)} is missing or damaged, so it cannot go on.`);
    }
    return entries;
  }

  /** Starts a fork's transcript with its parent's conversation, less the message that made the fork. */
  seed({ id }: Agent, cwd: string, branch: FileEntry[]): void {
    const isReply = (entry: FileEntry): boolean => entry.type === "message" && entry.message.role === "assistant";
    const last = branch.findLast(isReply);
    const isOpen =
      last?.type === "message" && last.message.role === "assistant" && last.message.stopReason === "toolUse";
    const header = SessionManager.inMemory(cwd).getHeader();
    const inherited = branch
      .slice(0, isOpen ? branch.indexOf(last) : undefined)
      .filter(({ type }) => type !== "session")
      .map(asInherited);
    this.#keep(id, { kind: "entries", entries: header ? [header, ...inherited] : [] });
    this.#store.close(transcriptFileOf(id));
  }

  /** The agent's report, from what it has said since it was spawned or continued. */
  lastWords(agent: Agent): string {
    const isCurrent = ({ timestamp }: FileEntry): boolean => Date.parse(timestamp) >= agent.currentTask.startedAt;
    return reportOf(wordsIn(ownEntries(this.read(agent)).filter(isCurrent)));
  }

  #keep(id: AgentId, detail: Detail): void {
    const unstored: Unstored = this.#unstored.get(id) ?? { tools: new Map() };
    this.#unstored.set(id, unstored);
    if (detail.kind === "reply") unstored.reply = detail.message;
    else if (detail.kind === "tool") unstored.tools.set(detail.callId, detail);
    else {
      for (const entry of detail.entries) {
        if (entry.type !== "message") continue;
        if (entry.message.role === "assistant") this.#replies.set(id, entry.message);
        if (entry.message.role === "toolResult") unstored.tools.delete(entry.message.toolCallId);
        else this.#unstored.delete(id);
      }
      this.#stored.append(id, detail.entries);
    }
  }
}
