import type { Theme } from "@earendil-works/pi-coding-agent";
import { matchesKey } from "@earendil-works/pi-tui";
import { counted } from "../format.ts";
import type { Page, Screen } from "./screen.ts";
import { type Hint, backHint, clamp, indent, keyOf, pressed, pressedCancel, spread } from "./text.ts";

/** How far a key moves through a list of which `page` items show. */
export function stepOf(data: string, page: number): number {
  if (pressed(data, "tui.select.up")) return -1;
  if (pressed(data, "tui.select.down")) return 1;
  if (pressed(data, "tui.select.pageUp")) return -page;
  if (pressed(data, "tui.select.pageDown")) return page;
  if (matchesKey(data, "home") || pressed(data, "tui.altScreen.top")) return -Infinity;
  return matchesKey(data, "end") || pressed(data, "tui.altScreen.bottom") ? Infinity : 0;
}

/** A window on some lines, which says how many more there are. */
export class Pager {
  /** Whether the last frame left lines out. */
  overflows = false;
  /** How many lines a page key moves. */
  page = 1;
  #top = 0;

  scroll(lines: number): void {
    this.#top += lines;
  }

  render(theme: Theme, lines: string[], height: number): string[] {
    this.overflows = lines.length > height;
    this.page = this.overflows ? Math.max(1, height - 1) : height;
    const top = (this.#top = clamp(this.#top, 0, lines.length - this.page));
    if (!this.overflows) return lines;
    const below = lines.length - top - this.page;
    const more =
      below > 0
        ? `↓ ${counted(below, "more line")}, ${keyOf("tui.select.pageDown")}`
        : `↑ ${counted(top, "line")} above`;
    return [...lines.slice(top, top + this.page), theme.fg("warning", more)];
  }
}

/** A page to read. Its lines are made once for each width. */
export class TextPage implements Page {
  readonly #screen: Screen;
  readonly #title: string;
  readonly #draw: (width: number) => string[];
  readonly #pager = new Pager();
  #drawn?: { width: number; lines: string[] };

  constructor(screen: Screen, title: string, draw: (width: number) => string[]) {
    this.#screen = screen;
    this.#title = title;
    this.#draw = draw;
  }

  render(width: number, height: number, aside = ""): string[] {
    const { theme } = this.#screen.board;
    if (this.#drawn?.width !== width) this.#drawn = { width, lines: this.#draw(width - 2) };
    const title = spread(theme.bold(this.#title), aside, width - 2);
    return indent([title, "", ...this.#pager.render(theme, this.#drawn.lines, height - 2)]);
  }

  hints(): Hint[] {
    const scroll: Hint = [`${keyOf("tui.select.up")} ${keyOf("tui.select.down")}`, "scroll"];
    return [...(this.#pager.overflows ? [scroll] : []), backHint()];
  }

  handleInput(data: string): void {
    if (pressedCancel(data)) this.#screen.back();
    else this.scroll(stepOf(data, this.#pager.page));
  }

  scroll(lines: number): void {
    this.#pager.scroll(lines);
  }

  invalidate(): void {
    this.#drawn = undefined;
  }
}
