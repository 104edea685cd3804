import { matchesKey } from "@earendil-works/pi-tui";
import type { Decision, Report } from "./landing.ts";
import type { Screen } from "./screen.ts";
import { type Hint, backHint, indent, keyOf, pressed, wrap } from "./text.ts";

interface Intent extends Pick<Decision, "verb" | "question"> {
  act(): Promise<Report | void>;
}

export const hintOf = ({ key, verb }: Decision): Hint => [key === "shift+a" ? "A" : key, verb];

export const chosenBy = (data: string, decisions: Decision[]): Decision | undefined =>
  decisions.find(({ key }) => matchesKey(data, key));

/** A question at the foot of a page. Enter confirms it, and any other key cancels it. */
export class Confirmation {
  readonly #screen: Screen;
  #intent?: Intent;

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  ask(intent: Intent): void {
    this.#intent = intent;
  }

  lines(width: number): string[] | undefined {
    const { theme } = this.#screen.board;
    return this.#intent && indent(wrap(this.#intent.question, width - 2)).map((line) => theme.fg("warning", line));
  }

  hints(): Hint[] | undefined {
    return this.#intent && [[keyOf("tui.select.confirm"), this.#intent.verb], backHint("cancel")];
  }

  /** Returns whether a question was open, and so took the key. */
  takes(data: string): boolean {
    const intent = this.#intent;
    this.#intent = undefined;
    if (intent && pressed(data, "tui.select.confirm")) {
      this.#screen.attempt(async () => {
        const report = await intent.act();
        if (report) this.#screen.say(report.text, report.isGood ? "success" : "error");
      });
    }
    return intent !== undefined;
  }
}
