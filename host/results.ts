import { existsSync } from "node:fs";
import { basename } from "node:path";
import { nanoid } from "nanoid";
import type { Agent, Letter, Outcome, Result } from "../domain.ts";
import { head } from "../format.ts";
import { MAX_OUTPUT_BYTES, fairShare, outputsOf, quotedSize } from "../prompts/mail.ts";
import type { Store } from "./store.ts";

/** How much of a result stays in memory and in the journal. */
const INLINE_BYTES = 4000;

/** Keeps long results in files, and brings them back for whoever reads them. */
export class Results {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** If the disk takes no file, the outcome keeps all of its text. */
  shorten({ id }: Agent, outcome: Outcome): Outcome {
    const output = head(outcome.output, INLINE_BYTES);
    const outputPath = output === outcome.output ? undefined : this.#write(`${id}.${nanoid(6)}.md`, outcome.output);
    return outputPath ? { ...outcome, output, outputPath } : outcome;
  }

  /** The file with the whole text, which a short result gets only when someone asks. */
  pathOf({ id, letter, output, outputPath }: Result): string | undefined {
    const name = `${id}.${letter.slice(0, 6)}.md`;
    return outputPath ?? (existsSync(this.#store.pathOf(name)) ? this.#store.pathOf(name) : this.#write(name, output));
  }

  wholeText({ output, outputPath }: Result): string {
    // By name, so that a session's folder can be moved.
    return (outputPath && this.#store.read(basename(outputPath))) || output;
  }

  /** The letters with all the text that one message could show, and a path for each result that it will cut. */
  expand(letters: Letter[]): Letter[] {
    // A few bytes more than will be shown are how the message knows that there is more.
    const texts = new Map<Result, string>();
    const within = (maxBytes: number, result: Result): Result => {
      const output = head(texts.get(result) ?? this.wholeText(result), maxBytes + 8);
      texts.set(result, output);
      return { ...result, output };
    };
    const loaded = mapResults(letters, (result) => within(MAX_OUTPUT_BYTES, result));
    const share = fairShare(outputsOf(loaded));
    if (share === Infinity) return loaded;
    return mapResults(letters, (result) => {
      const shown = within(share, result);
      // The frames may take half of the share.
      return quotedSize(shown.output) > share / 2 ? { ...shown, outputPath: this.pathOf(result) } : shown;
    });
  }

  #write(name: string, text: string): string | undefined {
    return this.#store.write(name, text) ? this.#store.pathOf(name) : undefined;
  }
}

function mapResults(letters: Letter[], change: (result: Result) => Result): Letter[] {
  return letters.map((letter) => {
    if (letter.kind !== "result") return letter;
    return { ...letter, result: { ...change(letter.result), unread: letter.result.unread?.map(change) } };
  });
}
