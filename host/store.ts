import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../format.ts";

/** One session's private folder. What the disk refuses is kept in memory, after one warning, and tried again. */
export class Store {
  readonly #locate: () => string;
  readonly #warn: (message: string) => void;
  readonly #open = new Map<string, number>();
  readonly #unwritten = new Map<string, Buffer[]>();
  #directory?: string;
  #isMade = false;
  #hasWarned = false;

  constructor(locate: () => string, warn: (message: string) => void) {
    this.#locate = locate;
    this.#warn = warn;
  }

  pathOf(name: string): string {
    return join((this.#directory ??= this.#locate()), name);
  }

  /** Creates the folder, and keeps it out of git in case the user's sessions are kept inside a repository. */
  make(): void {
    if (this.#isMade) return;
    mkdirSync(this.pathOf(""), { recursive: true, mode: 0o700 });
    writeFileSync(this.pathOf(".gitignore"), "*\n", { mode: 0o600 });
    this.#isMade = true;
  }

  read(name: string): string {
    const stored = existsSync(this.pathOf(name)) ? [readFileSync(this.pathOf(name))] : [];
    return Buffer.concat([...stored, ...(this.#unwritten.get(name) ?? [])]).toString();
  }

  /** Whether it is all on disk now. The file stays open until `close`. */
  append(name: string, text: string): boolean {
    const chunks = this.#unwritten.get(name) ?? [];
    this.#unwritten.set(name, chunks);
    chunks.push(Buffer.from(text));
    try {
      this.make();
      const file = this.#open.get(name) ?? openSync(this.pathOf(name), "a", 0o600);
      this.#open.set(name, file);
      for (let chunk; (chunk = chunks[0]);) {
        const written = writeSync(file, chunk);
        if (written < chunk.length) chunks[0] = chunk.subarray(written);
        else chunks.shift();
      }
      return this.#unwritten.delete(name);
    } catch (error) {
      if (!this.#hasWarned)
        this.#warn(
          `Agents go on, but their state cannot be saved and would not survive a restart: ${messageOf(error)}`,
        );
      this.#hasWarned = true;
      return false;
    }
  }

  close(name: string): void {
    const file = this.#open.get(name);
    this.#open.delete(name);
    if (file !== undefined) closeSync(file);
  }

  closeAll(): void {
    for (const name of this.#open.keys()) this.close(name);
  }
}
