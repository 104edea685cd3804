import type { Component, Focusable, TuiMouseEvent, TuiMouseEventResult } from "@earendil-works/pi-tui";
import type { AgentEvent } from "../supervisor/events.ts";
import { messageOf, oneLine } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { withoutAdvice } from "../prompts/advice.ts";
import { detailIn } from "../session/launch.ts";
import type { Display } from "./blocks.ts";
import type { Board } from "./board.ts";
import { type Hint, MIN_WIDTH, clip, fill, hintLine, indent, wrap } from "./text.ts";
import { TranscriptView } from "./transcript.ts";

const KEPT_TRANSCRIPTS = 8;
const NOTICE_LINES = 8;

export interface Page {
  /** At most `height` lines. */
  render(width: number, height: number): string[];
  hints(): Hint[];
  handleInput(data: string): void;
  scroll(lines: number): void;
  /** Called when the page is taken off the screen for good. */
  leave?(): void;
  invalidate?(): void;
}

/** The full-screen overlay: a stack of pages, with a line of hints under the top one. */
export class Screen implements Component, Focusable {
  focused = false;
  readonly board: Board;
  readonly display: Display;
  readonly close: () => void;
  readonly #pages: Page[] = [];
  /** The most recently viewed, the latest last. */
  readonly #transcripts = new Map<string, TranscriptView>();
  #isDisposed = false;
  #notice?: { text: string; color: "success" | "warning" | "error" };

  constructor(board: Board, display: Display, close: () => void) {
    this.board = board;
    this.display = display;
    this.close = close;
  }

  push(page: Page): void {
    this.#pages.push(page);
  }

  replace(page: Page): void {
    this.#pages.pop()?.leave?.();
    this.push(page);
  }

  back(): void {
    if (this.#pages.length > 1) this.#pages.pop()?.leave?.();
    else this.close();
  }

  /** Shows until the next key. What comes after the views have closed, as the end of a landing may, goes to pi. */
  say(text: string, color: "success" | "warning" | "error" = "warning"): void {
    const lines = text
      .split("\n")
      .slice(0, NOTICE_LINES)
      .map((line) => oneLine(line, 400))
      .join("\n");
    if (this.#isDisposed) this.board.connection.current?.ctx.ui.notify(lines, color === "success" ? "info" : "warning");
    this.#notice = { text: lines, color };
    this.board.tui.requestRender();
  }

  /** Shows an error on the screen, because a thrown error would end pi. */
  attempt(work: () => unknown): void {
    new Promise((resolve) => resolve(work())).then(
      () => this.board.tui.requestRender(),
      (error: unknown) => this.say(withoutAdvice(messageOf(error)), "error"),
    );
  }

  transcriptOf(agent: TreeAgent): TranscriptView {
    const transcripts = this.#transcripts;
    const view = transcripts.get(agent.id) ?? new TranscriptView(this.board, agent, this.display);
    transcripts.delete(agent.id);
    transcripts.set(agent.id, view);
    for (const id of [...transcripts.keys()].slice(0, -KEPT_TRANSCRIPTS)) transcripts.delete(id);
    return view;
  }

  observe(event: AgentEvent): void {
    const detail = detailIn(event);
    if (detail?.kind === "entries") this.#transcripts.get(event.id)?.append(detail.entries);
  }

  render(columns: number): string[] {
    const page = this.#pages.at(-1);
    // A dialog of pi's that has taken the focus is underneath, and must be seen before it is answered.
    if (!this.focused || !page) return [];
    const { theme, tui } = this.board;
    const width = Math.max(columns, MIN_WIDTH);
    const { text = "", color = "warning" } = this.#notice ?? {};
    const notice = text ? indent(wrap(text, width - 2)).map((line) => theme.fg(color, line)) : [];
    const height = Math.max(1, tui.terminal.rows - 1 - notice.length);
    const lines = [...fill(this.#draw(page, width, height), height), ...notice, hintLine(theme, page.hints(), width)];
    return lines.slice(-tui.terminal.rows).map((line) => clip(line, columns));
  }

  handleInput(data: string): void {
    this.#notice = undefined;
    this.attempt(() => this.#pages.at(-1)?.handleInput(data));
  }

  handleMouse({ type, wheelDelta = 0 }: TuiMouseEvent): TuiMouseEventResult | undefined {
    if (type !== "wheel") return undefined;
    this.attempt(() => this.#pages.at(-1)?.scroll(wheelDelta));
    return { handled: true };
  }

  invalidate(): void {
    for (const part of [...this.#pages, ...this.#transcripts.values()]) part.invalidate?.();
  }

  dispose(): void {
    this.#isDisposed = true;
    for (const page of this.#pages.splice(0)) page.leave?.();
    // pi may have taken the overlay away itself.
    this.close();
  }

  /** A damaged transcript must not take pi, and with it every agent, down. */
  #draw(page: Page, width: number, height: number): string[] {
    try {
      return page.render(width, height);
    } catch (error) {
      return indent(wrap(`This cannot be shown: ${messageOf(error)}`, width - 2));
    }
  }
}
