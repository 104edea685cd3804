import { existsSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Reaper } from "../../system/reaper.ts";
import { FileJournal } from "../../storage/journal.ts";
import { Store } from "../../storage/store.ts";
import type { AgentConfig } from "../config.ts";
import { MemoryJournal } from "./memory-journal.ts";
import { Results } from "./results.ts";
import { Transcripts } from "./transcripts.ts";

/**
 * The agents of an unsaved session, as handed to an updated package. Later versions must be able to read this shape.
 */
export interface CarriedFiles {
  journal: string[];
  /** A temporary folder, whose `session` holds the transcripts and results, if there are any. */
  folder: string;
}

interface Options {
  /** Undefined for a session that is not saved, whose files are deleted when pi exits. */
  folder: string | undefined;
  reaper: Pick<Reaper, "scratch">;
  warn: (message: string) => void;
  carried?: CarriedFiles;
}

/** All that is stored of one session's agents. */
export class SessionFiles {
  readonly journal: FileJournal<AgentConfig> | MemoryJournal<AgentConfig>;
  readonly transcripts: Transcripts;
  readonly results: Results;
  readonly #store: Store;

  constructor({ folder, reaper, warn, carried }: Options) {
    const store = (this.#store = new Store(() => folder || join(reaper.scratch, "session"), warn));
    if (carried) {
      moveIfThere(join(carried.folder, "session"), store.pathOf(""));
      rmSync(carried.folder, { recursive: true, force: true });
    }
    this.journal = folder ? new FileJournal(store) : new MemoryJournal(carried?.journal);
    this.transcripts = new Transcripts(store);
    this.results = new Results(store);
  }

  get isKept(): boolean {
    return this.journal instanceof FileJournal;
  }

  close(): void {
    this.#store.closeAll();
    this.journal.close();
  }

  /** After `close`, moves an unsaved session's files out of the scratch folder, which is deleted with this host. */
  carry(): CarriedFiles | undefined {
    if (this.journal instanceof FileJournal || this.journal.lines.length === 0) return undefined;
    const folder = mkdtempSync(join(tmpdir(), "pi-agents-"));
    moveIfThere(this.#store.pathOf(""), join(folder, "session"));
    return { journal: this.journal.lines, folder };
  }
}

function moveIfThere(from: string, to: string): void {
  if (existsSync(from)) renameSync(from, to);
}
