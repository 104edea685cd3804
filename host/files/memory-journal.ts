import type { Journal, StoredEvent } from "../../supervisor/events.ts";

/** The journal of a session that is not saved. It is read only when an updated package takes the session over. */
export class MemoryJournal<Config> implements Journal<Config> {
  readOnly?: string;
  /** One event each, as JSON. */
  readonly lines: string[];

  constructor(lines: string[] = []) {
    this.lines = lines;
  }

  read(): StoredEvent<Config>[] {
    return this.lines.map((line) => JSON.parse(line) as StoredEvent<Config>);
  }

  append(event: StoredEvent<Config>): void {
    if (!this.readOnly) this.lines.push(JSON.stringify(event));
  }

  /** No other process can have this journal. */
  claim(): void {}

  close(): void {
    this.readOnly = "This session has been closed.";
  }
}
