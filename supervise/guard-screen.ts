import type { KeybindingsManager } from "@earendil-works/pi-coding-agent";
import {
  CURSOR_MARKER,
  type Component,
  getKeybindings,
  isFocusable,
  isKeyRepeat,
  matchesKey,
} from "@earendil-works/pi-tui";
import { messageOf, oneLine, plain } from "../format.ts";
import type { Approval } from "../host/run/dialogs.ts";
import type { Board } from "./board.ts";
import { Pager } from "./pager.ts";
import { type Asked, SETTLE_MS, headOf } from "./question.ts";
import { type Hint, clip, keyOf } from "./text.ts";

const LATER_KEY = "alt+a";
// oxlint-disable-next-line no-control-regex -- a colour starts with the escape character
const COLOUR = /(\u001b\[[\d;]*m)/;

/** A guard draws an agent's command as it is, so only colours and the cursor are left in its lines. */
function safe(line: string): string {
  const clean = (text: string): string =>
    text
      .split(COLOUR)
      .map((part, index) => (index % 2 === 1 ? part : plain(part).replace(/[\n\t]/g, " ")))
      .join("");
  return line.split(CURSOR_MARKER).map(clean).join(CURSOR_MARKER);
}

/** An extension's own screen, in place of the drive view's editor. Escape belongs to that screen, so another key postpones it. */
export class GuardScreen {
  readonly pager = new Pager();
  readonly editor = undefined;
  readonly others: Approval[] = [];
  readonly #board: Board;
  readonly #asked: Asked;
  #component?: Component & { dispose?(): void };
  #problem?: string;
  #drawnAt = Infinity;

  constructor(board: Board, asked: Asked, approval: Approval) {
    this.#board = board;
    this.#asked = asked;
    this.#open(approval).then(
      () => board.tui.requestRender(),
      (error: unknown) => (this.#problem = oneLine(messageOf(error))),
    );
  }

  render(width: number, height: number): string[] {
    const head = headOf(this.#board, this.#asked, width, height);
    if (this.#problem) return [...head, clip(` This screen cannot be shown: ${this.#problem}`, width)];
    const lines = this.#component?.render(width) ?? [];
    if (this.#component) this.#drawnAt = Math.min(this.#drawnAt, performance.now());
    const shown = lines.map((line) => clip(safe(line), width));
    return [...head, ...this.pager.render(this.#board.theme, shown, Math.max(2, height - head.length))];
  }

  hints(): Hint[] {
    const read: Hint = [keyOf("tui.select.pageUp"), this.pager.overflows ? "scroll" : "read transcript", "minor"];
    return [read, [keyOf("app.clear"), "decline"], [LATER_KEY, "decide later"]];
  }

  putsOff(data: string): boolean {
    return matchesKey(data, LATER_KEY);
  }

  /** The screen gets every key, except keys pressed before the person could have read the screen. */
  handleInput(data: string): boolean {
    const isStray = performance.now() - this.#drawnAt < SETTLE_MS || (isKeyRepeat(data) && matchesKey(data, "enter"));
    if (!isStray) this.#component?.handleInput?.(data);
    return true;
  }

  dispose(): void {
    const component = this.#component;
    this.#component = undefined;
    component?.dispose?.();
  }

  async #open(approval: Approval): Promise<void> {
    const { tui, theme } = this.#board;
    const { dialog } = approval;
    const done = (value: unknown): void => approval.answer({ value });
    if (dialog.kind !== "custom") return;
    // oxlint-disable-next-line typescript/no-unsafe-class-instance-assignment -- pi has put its own manager there
    const component = await dialog.draw?.(tui, theme, getKeybindings() as KeybindingsManager, done);
    if (component && isFocusable(component)) component.focused = true;
    this.#component = component;
  }
}
