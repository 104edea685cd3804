import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { FileEntry } from "@earendil-works/pi-coding-agent";
import type { AgentId } from "../../domain.ts";
import { parseTranscript, transcriptLines } from "../transcript.ts";

/** One supervisor's transcripts: private pi session files in a folder or, without one, their text in memory. */
export class TranscriptShelf {
  readonly #folder?: string;
  readonly #texts = new Map<AgentId, string>();

  constructor(folder: string | undefined) {
    this.#folder = folder && resolve(folder);
    if (this.#folder) mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
  }

  /** Starts a transcript. Every supervisor has an `agent-1`, so refuse to read or replace another supervisor's. */
  begin(id: AgentId): void {
    if (this.#read(id) !== undefined) {
      const remedy = this.#folder ? `Pass its journal, or another folder than ${this.#folder}` : "Call piRunner again";
      throw new Error(`Another supervisor's ${id} has a transcript here. ${remedy}.`);
    }
    this.#write(id, "");
  }

  /** Throws rather than let an agent start over as if it had done nothing. */
  reopen(id: AgentId): FileEntry[] {
    const text = this.#read(id);
    const entries = parseTranscript(text ?? "");
    if (text === undefined || (entries.length > 0 && entries[0]?.type !== "session")) {
      throw new Error(`The transcript of ${id} is missing or damaged. Pass the "transcripts" folder that it ran with.`);
    }
    // A crash may have left half a line, so start a new one.
    this.#write(id, "\n");
    return entries;
  }

  append(id: AgentId, entries: FileEntry[]): void {
    this.#write(id, transcriptLines(entries));
  }

  #fileOf(id: AgentId): string | undefined {
    return this.#folder && join(this.#folder, `${id}.jsonl`);
  }

  #read(id: AgentId): string | undefined {
    const file = this.#fileOf(id);
    return file && existsSync(file) ? readFileSync(file, "utf8") : this.#texts.get(id);
  }

  #write(id: AgentId, text: string): void {
    const file = this.#fileOf(id);
    if (file) appendFileSync(file, text, { mode: 0o600 });
    else this.#texts.set(id, (this.#texts.get(id) ?? "") + text);
  }
}
