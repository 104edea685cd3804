import { getSelectListTheme } from "@earendil-works/pi-coding-agent";
import { Editor } from "@earendil-works/pi-tui";
import type { Board } from "./board.ts";
import { rule } from "./text.ts";

/** pi's editor, with a word in its top border on where the text goes. */
export class LabelledEditor extends Editor {
  /** In place of the label, while the text is a `!command`. */
  shellLabel?: string;
  readonly #board: Board;
  readonly #label: string;

  constructor(board: Board, label: string, text = "") {
    const borderColor = (line: string): string => board.theme.fg("border", line);
    super(board.tui, { borderColor, selectList: getSelectListTheme() }, { paddingX: 1 });
    this.#board = board;
    this.#label = label;
    this.focused = true;
    this.setText(text);
  }

  get isShellMode(): boolean {
    return this.getText().trimStart().startsWith("!");
  }

  protected override renderTopBorder(width: number, hiddenLines: number): string {
    const { theme } = this.#board;
    const label = this.isShellMode && this.shellLabel ? theme.fg("bashMode", this.shellLabel) : this.#label;
    return rule(theme, label + (hiddenLines > 0 ? ` · ↑ ${hiddenLines} more` : ""), width);
  }
}
