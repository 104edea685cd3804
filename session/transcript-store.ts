import { type FileEntry, parseSessionEntries } from "@earendil-works/pi-coding-agent";
import type { AgentId } from "../domain.ts";

/** Where a store's text goes. A file that is not there reads as "". */
export interface TextFiles {
  read(name: string): string;
  append(name: string, lines: string): void;
}

export const transcriptFileOf = (id: AgentId): string => `${id}.jsonl`;

/** The agents' transcripts as pi session files, for the extension and for `piRunner` alike. */
export class TranscriptStore {
  readonly #files: TextFiles;

  constructor(files: TextFiles) {
    this.#files = files;
  }

  read(id: AgentId): FileEntry[] {
    const entries = parseTranscript(this.#files.read(transcriptFileOf(id)));
    // If the journal lost an agent, a later agent reuses its id and file, so read from the last header on.
    const header = entries.findLastIndex(({ type }) => type === "session");
    return entries.slice(Math.max(0, header));
  }

  /** The entries for a run to go on from. Undefined if they are missing or damaged: the agent must not start over. */
  reopen(id: AgentId, { mayBeEmpty }: { mayBeEmpty: boolean }): FileEntry[] | undefined {
    const entries = this.read(id);
    const isSound = entries.length > 0 ? entries[0]?.type === "session" : mayBeEmpty;
    return isSound ? entries : undefined;
  }

  append(id: AgentId, entries: FileEntry[]): void {
    this.#files.append(transcriptFileOf(id), transcriptLines(entries));
  }
}

const transcriptLines = (entries: FileEntry[]): string => entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");

/** Damaged lines are left out, and the entries around them are linked up again. */
function parseTranscript(text: string): FileEntry[] {
  let parentId: string | null = null;
  return parseSessionEntries(text).filter((entry) => {
    if (typeof entry?.id !== "string") return false;
    if (entry.type !== "session") {
      entry.parentId = parentId;
      parentId = entry.id;
    }
    return true;
  });
}
