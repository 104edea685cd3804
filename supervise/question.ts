import { isDeepStrictEqual } from "node:util";
import { isKeyRepeat } from "@earendil-works/pi-tui";
import { formatDuration, oneLine, plain, someOf } from "../format.ts";
import { type TreeAgent, directoryOf } from "../host/config.ts";
import type { Approval } from "../host/run/dialogs.ts";
import type { Board } from "./board.ts";
import { LabelledEditor } from "./editor.ts";
import { questionOf, trailOf } from "./looks.ts";
import { Pager } from "./pager.ts";
import {
  type Hint,
  backHint,
  clamp,
  clip,
  dotted,
  indent,
  keyOf,
  marked,
  pressed,
  pressedBack,
  rule,
  spread,
  wrap,
} from "./text.ts";

/** An Enter this soon after the question appeared, or after another such Enter, was not meant for the question. */
export const SETTLE_MS = 150;

export interface Asked {
  title: (width: number) => string;
  /** A muted line above the text: something that may be cut, and something that stays. */
  context?: [string, string];
  text: string;
  /** Without choices, the answer is typed. */
  choices?: string[];
  prefill?: string;
  /** The other approvals that one answer could settle too. */
  alike?: () => Approval[];
  /** Gets the choice as it was given, or the text, and the approvals that the person has chosen to settle with it. */
  answer: (value: string, others: Approval[]) => void;
}

export function headOf({ theme }: Board, { title, context }: Asked, width: number, height: number): string[] {
  const head = [rule(theme, theme.fg("warning", title(width)), width)];
  if (context && height > 8)
    head.push(` ${spread(theme.fg("muted", context[0]), theme.fg("muted", context[1]), width - 2)}`);
  return head;
}

/** A question in place of the drive view's editor. Its text is wrapped and scrolls: none of it is ever cut. */
export class QuestionPanel {
  readonly pager = new Pager();
  readonly editor?: LabelledEditor;
  readonly #board: Board;
  readonly #asked: Asked;
  #wrapped?: { width: number; lines: string[] };
  #chosen = 0;
  /** Fixed when the person asks for it, so that no answer reaches an agent that was not named then. */
  #others: Approval[] = [];
  #quietSince = performance.now();

  constructor(board: Board, asked: Asked) {
    this.#board = board;
    this.#asked = asked;
    if (asked.choices) return;
    const editor = (this.editor = new LabelledEditor(board, "your answer", plain(asked.prefill ?? "")));
    editor.onSubmit = (text) => (text ? asked.answer(text, this.others) : undefined);
  }

  /** The approvals that get the same answer as this one. */
  get others(): Approval[] {
    return this.#others.filter((other) => this.#board.state.approvals.pending.includes(other));
  }

  render(width: number, height: number): string[] {
    const { theme } = this.#board;
    if (this.#wrapped?.width !== width) this.#wrapped = { width, lines: wrap(this.#asked.text, width - 2) };
    const head = headOf(this.#board, this.#asked, width, height);
    const input = [
      ...this.#alikeLine(width),
      ...(this.editor?.render(width) ?? this.#choiceLines(width, Math.max(2, Math.floor(height / 2)))),
    ];
    const body = this.pager.render(theme, this.#wrapped.lines, Math.max(2, height - head.length - input.length));
    return [...head, ...indent(body), ...input];
  }

  hints(): Hint[] {
    const enter: Hint = this.editor ? [keyOf("tui.input.submit"), "answer"] : [keyOf("tui.select.confirm"), "choose"];
    const read: Hint = [keyOf("tui.select.pageUp"), this.pager.overflows ? "scroll" : "read transcript", "minor"];
    const alike = this.#asked.alike?.().length ?? 0;
    const all: Hint = [alike > 0 ? keyOf("tui.input.tab") : "", this.others.length > 0 ? "only this" : "answer all"];
    return [enter, all, read, [keyOf("app.clear"), "decline"], backHint("decide later")];
  }

  putsOff(data: string): boolean {
    return pressedBack(data);
  }

  /** Returns whether the question used the key. */
  handleInput(data: string): boolean {
    const { choices = [], answer } = this.#asked;
    if (pressed(data, "tui.select.confirm") && this.#isStray(data)) return true;
    if (pressed(data, "tui.input.tab")) this.#others = this.others.length > 0 ? [] : (this.#asked.alike?.() ?? []);
    else if (this.editor) this.editor.handleInput(data);
    else if (pressed(data, "tui.select.up")) this.#chosen = Math.max(0, this.#chosen - 1);
    else if (pressed(data, "tui.select.down")) this.#chosen = clamp(this.#chosen + 1, 0, choices.length - 1);
    else if (!pressed(data, "tui.select.confirm")) return false;
    else if (choices.length > 0) answer(choices[this.#chosen] ?? "", this.others);
    return true;
  }

  #isStray(data: string): boolean {
    const now = performance.now();
    const isDrawn = this.#wrapped !== undefined;
    if (isDrawn && now - this.#quietSince >= SETTLE_MS && !isKeyRepeat(data)) return false;
    this.#quietSince = now;
    return true;
  }

  #alikeLine(width: number): string[] {
    const { theme } = this.#board;
    const { others } = this;
    const alike = others.length > 0 ? others : (this.#asked.alike?.() ?? []);
    if (alike.length === 0) return [];
    const names = someOf(
      alike.map(({ agent }) => agent.name),
      8,
    );
    const line =
      others.length > 0
        ? theme.fg("warning", ` [x] Answering for all ${alike.length + 1}: also ${names}`)
        : theme.fg("muted", ` [ ] ${keyOf("tui.input.tab")} answers all ${alike.length + 1}: also asked by ${names}`);
    return [clip(line, width - 1)];
  }

  #choiceLines(width: number, height: number): string[] {
    const { theme } = this.#board;
    const choices = (this.#asked.choices ?? []).map((choice, index) =>
      wrap(marked(choice), width - 4).map((line, row) =>
        index === this.#chosen ? theme.fg("accent", ` ${row === 0 ? "→" : " "} ${line}`) : `   ${line}`,
      ),
    );
    const lines = choices.flat();
    if (lines.length <= height) return lines;
    const top = Math.min(choices.slice(0, this.#chosen).flat().length, lines.length - height + 1);
    return [...lines.slice(top, top + height - 1), theme.fg("dim", `   ${this.#chosen + 1} of ${choices.length}`)];
  }
}

function placeOf({ connection }: Board, agent: TreeAgent): string {
  if (agent.facts.worktree) return "its worktree";
  const directory = directoryOf(agent);
  return directory === connection.now.ctx.cwd ? "your checkout" : directory;
}

/** The same question about the same place. What a guard's own screen asks cannot be compared. */
function alikeTo(board: Board, approval: Approval): Approval[] {
  const { agent, dialog } = approval;
  if (dialog.kind === "custom") return [];
  return board.state.approvals.pending.filter(
    (other) =>
      other !== approval &&
      isDeepStrictEqual(other.dialog, dialog) &&
      placeOf(board, other.agent) === placeOf(board, agent),
  );
}

/** A child's dialog, labelled with who asks, what for and where. */
export function askedBy(board: Board, approval: Approval): Asked {
  const { agent, dialog, since } = approval;
  const { pending } = board.state.approvals;
  return {
    title: (width) =>
      dotted(
        `${trailOf(agent)} asks`,
        pending.length > 1 && `${pending.indexOf(approval) + 1} of ${pending.length}`,
        width >= 60 && `waiting ${formatDuration(Date.now() - since)}`,
      ),
    context: [agent.spec.prompt && `Task: ${oneLine(agent.spec.prompt)}`, `In: ${oneLine(placeOf(board, agent))}`],
    text: questionOf(approval) + (dialog.kind === "input" && dialog.placeholder ? `\n(${dialog.placeholder})` : ""),
    choices: dialog.kind === "confirm" ? ["Yes", "No"] : dialog.kind === "select" ? dialog.options : undefined,
    prefill: dialog.kind === "editor" ? dialog.prefill : undefined,
    alike: () => alikeTo(board, approval),
    answer(value, others) {
      for (const each of [approval, ...others]) each.answer(dialog.kind === "confirm" ? value === "Yes" : value);
    },
  };
}
