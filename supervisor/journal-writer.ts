import type { Journal, StoredEvent } from "./events.ts";

/** Writes to a journal that may throw. A refused event is kept and offered again, so the journal gets no gap. */
export class JournalWriter<Config> {
  readonly #journal: Journal<Config>;
  readonly #onError?: (error: unknown) => void;
  #unwritten: StoredEvent<Config>[] = [];
  /** Errors in a row are reported once. */
  #isFailing = false;

  constructor(journal: Journal<Config>, onError?: (error: unknown) => void) {
    this.#journal = journal;
    this.#onError = onError;
  }

  append(event: StoredEvent<Config>): void {
    this.#unwritten.push(event);
    this.flush();
  }

  flush(): void {
    let written = 0;
    for (const next of this.#unwritten) {
      // An event that JSON cannot hold would be refused for ever, and hold up all that follow.
      if (!this.#attempt(() => this.#journal.append(next)) && isJson(next)) break;
      written++;
    }
    this.#unwritten.splice(0, written);
  }

  compact(checkpoint: () => StoredEvent<Config>[]): void {
    if (this.#journal.compact && this.#attempt(() => this.#journal.compact?.(checkpoint()))) this.#unwritten = [];
  }

  #attempt(write: () => unknown): boolean {
    try {
      const returned = write();
      // A journal should write at once. If it does not, its rejection must still not end the process.
      if (returned instanceof Promise) returned.catch((error: unknown) => this.#report(error));
      this.#isFailing = false;
      return true;
    } catch (error) {
      if (!this.#isFailing) this.#report(error);
      this.#isFailing = true;
      return false;
    }
  }

  /** Later, so that a handler that commands the supervisor does not do so in the middle of an event. */
  #report(error: unknown): void {
    Promise.resolve(error)
      .then(this.#onError)
      .catch(() => {});
  }
}

function isJson(event: object): boolean {
  try {
    return Boolean(JSON.stringify(event));
  } catch {
    return false;
  }
}
