import { existsSync } from "node:fs";
import type { Journal, StoredEvent } from "../supervisor/events.ts";
import { messageOf } from "../format.ts";
import { Lock } from "./lock.ts";
import type { Store } from "./store.ts";

export const SESSION_FILE = "journal.jsonl";
export const SESSION_LOCK = "lock";
export const HEADER = { format: "pi-supervisor-tree/journal", version: 1 };

const lineOf = (record: object): string => `${JSON.stringify(record)}\n`;

/** Why a journal may not be written. */
export type Obstacle =
  | { kind: "locked"; pid: number }
  /** Another process wrote it between this one's opening and its first write. */
  | { kind: "overtaken" }
  | { kind: "unreadable"; cause: string }
  | { kind: "newer"; version: unknown }
  | { kind: "closed" };

/** Events in a file, one JSON object a line. docs/storage.md gives the format. */
export class FileJournal<Config> implements Journal<Config> {
  obstacle?: Obstacle;
  readonly #store: Store;
  readonly #file: string;
  #lock?: Lock;
  #preface = lineOf(HEADER);
  #hasHistory: boolean;
  #isClaimed = false;

  /** By default it is the journal of a session, whose lock covers the store's whole folder. */
  constructor(store: Store, file = SESSION_FILE, lock?: Lock) {
    this.#store = store;
    this.#file = file;
    this.#lock = lock;
    this.#hasHistory = existsSync(store.pathOf(file));
    if (this.#hasHistory) this.claim();
  }

  /** Why this pi may only look at the session's agents, if so. */
  get readOnly(): string | undefined {
    return this.obstacle && forSession(this.obstacle);
  }

  /** Becomes the one writer, or sets `obstacle`. A session without agents never has to. */
  claim(): void {
    if (this.#isClaimed) return;
    this.#isClaimed = true;
    try {
      if (!this.#hasHistory) this.#store.make();
      const pid = (this.#lock ??= new Lock(this.#store.pathOf(SESSION_LOCK), { perProcess: true })).take();
      if (pid) this.obstacle = { kind: "locked", pid };
    } catch {
      // A disk that takes no lock takes no journal either, and the first append reports that.
    }
    if (!this.#hasHistory && existsSync(this.#store.pathOf(this.#file))) this.obstacle ??= { kind: "overtaken" };
  }

  *read(): Iterable<StoredEvent<Config>> {
    if (!this.#hasHistory) return;
    try {
      for (const line of this.#store.lines(this.#file)) {
        this.#preface = "";
        const record = parse(line) as (StoredEvent<Config> & Partial<typeof HEADER>) | undefined;
        if (record?.format && record.version !== HEADER.version) {
          this.obstacle = { kind: "newer", version: record.version };
          return;
        }
        if (record?.type) yield record;
      }
    } catch (error) {
      this.obstacle = { kind: "unreadable", cause: messageOf(error) };
    }
  }

  append(event: StoredEvent<Config>): void {
    this.claim();
    if (this.obstacle) return;
    this.#store.append(this.#file, this.#preface + lineOf(event));
    this.#preface = "";
    this.#hasHistory = true;
  }

  compact(events: StoredEvent<Config>[]): void {
    if (!this.obstacle) this.#store.replace(this.#file, [HEADER, ...events].map(lineOf));
  }

  /** Whether the file is empty, or starts as a journal does. A crash may have torn the first line. */
  isJournal(): boolean {
    const [first = ""] = this.#store.lines(this.#file);
    const record = parse(first) as Partial<typeof HEADER> | undefined;
    return record?.format === HEADER.format || lineOf(HEADER).startsWith(first);
  }

  close(): void {
    this.obstacle ??= { kind: "closed" };
    this.#isClaimed = true;
    this.#lock?.release();
  }
}

/** Undefined for a torn or garbled line. */
export function parse(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

function forSession(obstacle: Obstacle): string {
  switch (obstacle.kind) {
    case "locked":
      return `Another pi (process ${obstacle.pid}) runs this session's agents, so this one can only look.`;
    case "overtaken":
      return "Another pi has run agents in this session since it was opened here. Reopen it to use agents.";
    case "unreadable":
      return `This session's agents cannot be read: ${obstacle.cause}`;
    case "newer":
      return `This session's agents were stored by a newer pi-supervisor-tree (format ${String(obstacle.version)}). Update it.`;
    case "closed":
      return "This session has been closed.";
  }
}
