import { existsSync } from "node:fs";
import type { Journal, StoredEvent } from "../domain.ts";
import { messageOf } from "../format.ts";
import { releaseLock, takeLock } from "./lock.ts";
import type { Store } from "./store.ts";

const FILE = "journal.jsonl";
const HEADER = { format: "pi-supervisor-tree/journal", version: 1 };

/** A session's events, one JSON object a line. docs/storage.md gives the format. */
export class FileJournal<Config> implements Journal<Config> {
  /** Why this process may only look, if so. */
  readOnly?: string;
  readonly #store: Store;
  /** It keeps nothing. */
  readonly #isEphemeral: boolean;
  #preface = `${JSON.stringify(HEADER)}\n`;
  #hasHistory: boolean;
  #isClaimed = false;
  #isLocked = false;

  constructor(store: Store, isEphemeral: boolean) {
    this.#store = store;
    this.#isEphemeral = isEphemeral;
    this.#hasHistory = !isEphemeral && existsSync(store.pathOf(FILE));
    if (this.#hasHistory) this.claim();
  }

  /** Becomes the one writer, or sets `readOnly`. A session without agents never has to. */
  claim(): void {
    if (this.#isClaimed || this.#isEphemeral) return;
    this.#isClaimed = true;
    try {
      if (!this.#hasHistory) this.#store.make();
      const owner = takeLock(this.#store.pathOf(""));
      this.#isLocked = owner === undefined;
      if (owner) this.readOnly = `Another pi (process ${owner}) runs this session's agents, so this one can only look.`;
    } catch {
      // There is no folder to lock, which the first append reports.
    }
    if (this.#hasHistory || !existsSync(this.#store.pathOf(FILE))) return;
    this.readOnly ??= "Another pi has run agents in this session since it was opened here. Reopen it to use agents.";
  }

  *read(): Iterable<StoredEvent<Config>> {
    if (!this.#hasHistory) return;
    let text: string;
    try {
      text = this.#store.read(FILE);
    } catch (error) {
      this.readOnly = `This session's agents cannot be read: ${messageOf(error)}`;
      return;
    }
    if (text) this.#preface = "";
    for (const line of text.split("\n")) {
      const record = parse(line) as (StoredEvent<Config> & Partial<typeof HEADER>) | undefined;
      if (record?.format && record.version !== HEADER.version) {
        this.readOnly = `This session's agents were stored by a newer pi-supervisor-tree (format ${record.version}). Update it.`;
        return;
      }
      if (record?.type) yield record;
    }
  }

  append(event: StoredEvent<Config>): void {
    this.claim();
    if (this.readOnly || this.#isEphemeral) return;
    this.#store.append(FILE, `${this.#preface}${JSON.stringify(event)}\n`);
    this.#preface = "";
  }

  close(): void {
    this.readOnly ??= "This session has been closed.";
    this.#isClaimed = true;
    if (this.#isLocked) releaseLock(this.#store.pathOf(""));
  }
}

function parse(line: string): unknown {
  try {
    return line ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}
