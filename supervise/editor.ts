import { getSelectListTheme } from "@earendil-works/pi-coding-agent";
import { Editor } from "@earendil-works/pi-tui";
import type { Board } from "./board.ts";
import { rule } from "./text.ts";

/** pi's editor, with a word in its top border on where the text goes. */
export class LabelledEditor extends Editor {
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
    return rule(this.#board.theme, this.#label + (hiddenLines > 0 ? ` · ↑ ${hiddenLines} more` : ""), width);
  }
}
