import type { PastAgent } from "../history/history.ts";
import type { Line } from "../history/report.ts";
import { stepOf } from "./pager.ts";
import type { Page, Screen } from "./screen.ts";
import { type Hint, backHint, clamp, clip, keyOf, pressed, pressedCancel, spread, wrap } from "./text.ts";

/** The report opens with a blank line and a heading. */
const FIRST_ROW = 2;

/** The project's history, with a cursor. Enter on an agent goes to it. */
export class HistoryPage implements Page {
  readonly #screen: Screen;
  readonly #title: string;
  readonly #report: Line[];
  /** Called with the chosen agent, if any, and then without one as the page is left. */
  readonly #choose: (agent?: PastAgent) => void;
  #laidOut?: { width: number; lines: Line[] };
  #at = FIRST_ROW;
  #top = 0;
  #page = 1;

  constructor(screen: Screen, title: string, report: Line[], choose: (agent?: PastAgent) => void) {
    this.#screen = screen;
    this.#title = title;
    this.#report = report.filter(({ kind }) => kind !== "way");
    this.#choose = choose;
  }

  get #chosen(): PastAgent | undefined {
    const line = this.#laidOut?.lines[this.#at];
    return line?.kind === "agent" ? line.agent : undefined;
  }

  render(width: number, height: number): string[] {
    const { theme } = this.#screen.board;
    const lines = this.#linesFor(width - 3);
    const page = (this.#page = Math.max(1, height - 1));
    const at = (this.#at = clamp(this.#at, Math.min(FIRST_ROW, lines.length - 1), lines.length - 1));
    const top = (this.#top = clamp(at <= FIRST_ROW ? 0 : this.#top, at - page + 1, Math.max(0, at)));
    const rows = lines.slice(top, top + page).map(({ kind, text }, row) => {
      const shown = kind === "heading" ? theme.fg("accent", text) : clip(text, width - 3);
      return top + row === at ? ` ${theme.fg("accent", "›")}${theme.bold(shown)}` : `  ${shown}`;
    });
    const below = lines.length - top - page;
    return [
      ` ${spread(theme.bold(this.#title), below > 0 ? theme.fg("muted", `↓ ${below} more`) : "", width - 2)}`,
      ...rows,
    ];
  }

  hints(): Hint[] {
    return [
      [`${keyOf("tui.select.up")} ${keyOf("tui.select.down")}`, "move"],
      [this.#chosen ? keyOf("tui.select.confirm") : "", "open its session"],
      backHint(),
    ];
  }

  handleInput(data: string): void {
    const agent = pressed(data, "tui.select.confirm") ? this.#chosen : undefined;
    if (agent) this.#choose(agent);
    if (agent || pressedCancel(data)) this.#screen.back();
    else this.scroll(stepOf(data, this.#page));
  }

  scroll(step: number): void {
    const lines = this.#laidOut?.lines ?? [];
    this.#at = clamp(this.#at + step, 0, lines.length - 1);
    const isGap = (line?: Line): boolean => line?.kind === "heading" || line?.text === "";
    while (step !== 0 && isGap(lines[this.#at])) this.#at += Math.sign(step);
  }

  leave(): void {
    this.#choose();
  }

  #linesFor(width: number): Line[] {
    if (this.#laidOut?.width !== width) {
      const lines = this.#report.flatMap((line) =>
        line.kind === "command" ? wrap(line.text, width).map((text) => ({ ...line, text })) : line,
      );
      this.#laidOut = { width, lines };
    }
    return this.#laidOut.lines;
  }
}
