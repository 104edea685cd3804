import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { FileEntry } from "@earendil-works/pi-coding-agent";
import type { AgentId } from "../../domain.ts";
import { type TextFiles, TranscriptStore, transcriptFileOf } from "../transcript-store.ts";

type Files = TextFiles & { has(name: string): boolean };

/** Unlike the extension's transcript folder, this one throws when a write fails, since there is no person to warn. */
function filesIn(folder: string): Files {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const has = (name: string): boolean => existsSync(join(folder, name));
  return {
    has,
    read: (name) => (has(name) ? readFileSync(join(folder, name), "utf8") : ""),
    append: (name, lines) => appendFileSync(join(folder, name), lines, { mode: 0o600 }),
  };
}

function filesInMemory(): Files {
  const texts = new Map<string, string>();
  const read = (name: string): string => texts.get(name) ?? "";
  return { has: (name) => texts.has(name), read, append: (name, lines) => texts.set(name, read(name) + lines) };
}

/** One supervisor's transcripts: private pi session files in a folder or, without one, their text in memory. */
export class TranscriptShelf {
  readonly #folder?: string;
  readonly #files: Files;
  readonly #store: TranscriptStore;

  constructor(folder: string | undefined) {
    this.#folder = folder && resolve(folder);
    this.#files = this.#folder ? filesIn(this.#folder) : filesInMemory();
    this.#store = new TranscriptStore(this.#files);
  }

  /** Starts a transcript. Every supervisor has an `agent-1`, so refuse to read or replace another supervisor's. */
  begin(id: AgentId): void {
    if (this.#files.has(transcriptFileOf(id))) {
      const remedy = this.#folder ? `Pass its journal, or another folder than ${this.#folder}` : "Call piRunner again";
      throw new Error(`Another supervisor's ${id} has a transcript here. ${remedy}.`);
    }
    this.#store.append(id, []);
  }

  /** Throws rather than let an agent start over as if it had done nothing. */
  reopen(id: AgentId): FileEntry[] {
    const file = transcriptFileOf(id);
    const entries = this.#store.reopen(id, { mayBeEmpty: this.#files.has(file) });
    if (!entries) {
      throw new Error(`The transcript of ${id} is missing or damaged. Pass the "transcripts" folder that it ran with.`);
    }
    // End a line that a crash tore.
    this.#files.append(file, "\n");
    return entries;
  }

  append(id: AgentId, entries: FileEntry[]): void {
    this.#store.append(id, entries);
  }
}
