import { existsSync } from "node:fs";
import { basename } from "node:path";
import { nanoid } from "nanoid";
import type { Agent, Letter, Outcome, Result } from "../../domain.ts";
import { head } from "../../format.ts";
import { MAX_MAIL_BYTES, bothEnds, fitMail, mapResults } from "../../prompts/mail.ts";
import type { Store } from "../../storage/store.ts";

/** How much of a result stays in memory and in the journal. */
const INLINE_BYTES = 4000;

/** Keeps long results in files, and brings them back for whoever reads them. */
export class Results {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Moves a long output to a file. If the file cannot be written, the outcome keeps all of its text. */
  shorten({ id }: Agent, outcome: Outcome): Outcome {
    const output = head(outcome.output, INLINE_BYTES);
    const outputPath = output === outcome.output ? undefined : this.#write(`${id}.${nanoid(6)}.md`, outcome.output);
    return outputPath ? { ...outcome, output, outputPath } : outcome;
  }

  /** The path of the file with a result's whole text. A short result gets its file only now. */
  pathOf({ id, letter, output, outputPath }: Result): string | undefined {
    const name = `${id}.${letter.slice(0, 6)}.md`;
    return outputPath ?? (existsSync(this.#store.pathOf(name)) ? this.#store.pathOf(name) : this.#write(name, output));
  }

  wholeText({ output, outputPath }: Result): string {
    // By name, so that a session's folder can be moved.
    return (outputPath && this.#store.read(basename(outputPath))) || output;
  }

  /** The letters with all the text that fits in `maxBytes`. A result has a path only if it is cut. */
  expand(letters: Letter[], maxBytes = MAX_MAIL_BYTES): Letter[] {
    const paths = new Map<string, string | undefined>();
    const loaded = mapResults(letters, (result) => {
      if (!result.outputPath) return result;
      paths.set(result.letter, result.outputPath);
      const whole = this.wholeText(result);
      const output = bothEnds(whole, maxBytes);
      const isWhole = output === whole && whole !== result.output;
      return { ...result, output, outputPath: isWhole ? undefined : result.outputPath };
    });
    return fitMail(loaded, maxBytes, (result) => paths.get(result.letter) ?? this.pathOf(result));
  }

  #write(name: string, text: string): string | undefined {
    return this.#store.write(name, text) ? this.#store.pathOf(name) : undefined;
  }
}
