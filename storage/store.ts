import {
  closeSync,
  existsSync,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { messageOf } from "../format.ts";

const NEWLINE = Buffer.from("\n");
const CHUNK_BYTES = 65_536;
const DRAFT = ".draft";

/** A folder of files, by default one session's private folder. What the disk refuses is kept in memory, after one warning, and tried again. */
export class Store {
  readonly #locate: () => string;
  readonly #warn: (message: string) => void;
  readonly #open = new Map<string, number>();
  readonly #unwritten = new Map<string, Buffer[]>();
  /** The files that this process has appended to, whose ends it therefore knows. */
  readonly #known = new Set<string>();
  #directory?: string;
  #isMade: boolean;
  #hasWarned = false;

  /** A folder that `isShared` exists already and holds other people's files, so it gets no `.gitignore`. */
  constructor(locate: () => string, warn: (message: string) => void, { isShared = false } = {}) {
    this.#isMade = isShared;
    this.#locate = locate;
    this.#warn = warn;
  }

  pathOf(name: string): string {
    return join((this.#directory ??= resolve(this.#locate())), name);
  }

  /** Creates the folder, and keeps it out of git in case the user's sessions are kept inside a repository. */
  make(): void {
    if (this.#isMade) return;
    mkdirSync(this.pathOf(""), { recursive: true, mode: 0o700 });
    writeFileSync(this.pathOf(".gitignore"), "*\n", { mode: 0o600 });
    this.#isMade = true;
  }

  read(name: string): string {
    return new TextDecoder().decode(this.#bytesOf(name));
  }

  /** The lines that are not blank, trimmed. They are decoded a chunk at a time, since a file can outgrow a string. */
  *lines(name: string): Iterable<string> {
    const bytes = this.#bytesOf(name);
    for (let start = 0, end; start < bytes.length; start = end + 1) {
      end = bytes.indexOf(NEWLINE, start + CHUNK_BYTES);
      if (end < 0) end = bytes.length;
      const lines = bytes.toString("utf8", start, end).split("\n");
      yield* lines.map((line) => line.trim()).filter(Boolean);
    }
  }

  /** A whole file, or none. Returns whether it is on disk. */
  write(name: string, text: string): boolean {
    return this.#attempt(() => {
      writeFileSync(this.pathOf(DRAFT), text, { mode: 0o600 });
      renameSync(this.pathOf(DRAFT), this.pathOf(name));
    });
  }

  /** Adds whole lines. The file stays open until `close`. */
  append(name: string, lines: string): void {
    const chunks = this.#unwritten.get(name) ?? [];
    this.#unwritten.set(name, chunks);
    chunks.push(Buffer.from(lines));
    this.#flush(name, chunks);
  }

  /** Replaces a file that is appended to. A crash or a power cut leaves the old file or the new one, whole. */
  replace(name: string, lines: string[]): void {
    const draft = this.pathOf(name + DRAFT);
    this.#attempt(() => {
      const file = openSync(draft, "w", 0o600);
      try {
        try {
          for (const line of lines) writeFileSync(file, line);
          fsyncSync(file);
        } finally {
          closeSync(file);
        }
        this.close(name);
        renameSync(draft, this.pathOf(name));
        this.#unwritten.delete(name);
      } finally {
        rmSync(draft, { force: true });
      }
    });
  }

  close(name: string): void {
    const file = this.#open.get(name);
    this.#open.delete(name);
    if (file !== undefined) this.#attempt(() => closeSync(file));
  }

  /** What the disk has refused gets a last try. */
  closeAll(): void {
    for (const [name, chunks] of this.#unwritten) this.#flush(name, chunks);
    for (const name of this.#open.keys()) this.close(name);
  }

  #bytesOf(name: string): Buffer {
    const stored = existsSync(this.pathOf(name)) ? readFileSync(this.pathOf(name)) : Buffer.alloc(0);
    const unwritten = this.#unwritten.get(name) ?? [];
    if (unwritten.length === 0) return stored;
    return Buffer.concat([stored, ...(this.#known.has(name) ? [] : [NEWLINE]), ...unwritten]);
  }

  #flush(name: string, chunks: Buffer[]): void {
    this.#attempt(() => {
      const file = this.#open.get(name) ?? openSync(this.pathOf(name), "a+", 0o600);
      this.#open.set(name, file);
      // A line that a crash tore is ended, so that it cannot take the next one with it.
      if (!this.#known.has(name) && endsMidLine(file)) chunks.unshift(NEWLINE);
      this.#known.add(name);
      for (let chunk; (chunk = chunks[0]);) {
        const written = writeSync(file, chunk);
        if (written < chunk.length) chunks[0] = chunk.subarray(written);
        else chunks.shift();
      }
      this.#unwritten.delete(name);
    });
  }

  #attempt(change: () => void): boolean {
    try {
      this.make();
      change();
      return true;
    } catch (error) {
      const message = `Agents go on, but their state cannot be saved and would not survive a restart: ${messageOf(error)}`;
      if (!this.#hasWarned) this.#warn(message);
      this.#hasWarned = true;
      return false;
    }
  }
}

function endsMidLine(file: number): boolean {
  const { size } = fstatSync(file);
  const last = Buffer.alloc(1);
  return size > 0 && readSync(file, last, 0, 1, size - 1) === 1 && !last.equals(NEWLINE);
}
