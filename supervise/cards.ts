import { getMarkdownTheme } from "@earendil-works/pi-coding-agent";
import { type Component, Markdown, visibleWidth } from "@earendil-works/pi-tui";
import type { Letter, Result } from "../domain.ts";
import { formatCost, formatDuration, oneLine, plain } from "../format.ts";
import type { Board } from "./board.ts";
import { changeLines } from "./card-changes.ts";
import { crowdLines } from "./crowd.ts";
import { LOOKS, causeOf, partsOf, wholeCauseOf } from "./looks.ts";
import { cardNotes, checkOutput, noteOf } from "./notes.ts";
import { type Told, toldIn } from "./notices.ts";
import { withFacts } from "./old-results.ts";
import { MIN_WIDTH, clip, dotted, indent, moreHint, withHint, wrap } from "./text.ts";

/** Mail as a person reads it: a card for each result, question or message. */

const OPENING_LINES = 2;
const OPENING_CHARS = 600;
const FEW = 4;
/** Markdown can take quadratic time, so a longer text is only wrapped. */
const MAX_MARKDOWN_CHARS = 20_000;

export interface CardOptions {
  expanded: boolean;
  outputPad?: number;
}

/** A component that draws again only when its width, the theme or the board has changed. */
export function drawn(board: Board, { outputPad = 1 }: CardOptions, draw: (width: number) => string[]): Component {
  let last: { key: string; lines: string[] } | undefined;
  return {
    invalidate: () => (last = undefined),
    render(width) {
      const key = [width, board.tui.terminal.rows, board.revision].join();
      if (last?.key === key) return last.lines;
      const lines = indent(draw(Math.max(width, MIN_WIDTH) - outputPad - 1), outputPad);
      last = { key, lines: lines.map((line) => clip(line, width)) };
      return last.lines;
    },
  };
}

/** Whether a line can stand for the result's card. Only a card has room for notes, and for the results inside it. */
const fitsALine = (result: Result): boolean =>
  !result.unread?.length && !noteOf(result, "checkFailed") && cardNotes(withFacts(result), false).length === 0;

export function cardLines(board: Board, mail: Letter[], options: CardOptions, width: number): string[] {
  const brief = mail.flatMap((letter) => (letter.kind === "result" && fitsALine(letter.result) ? letter.result : []));
  const crowd = new Set(options.expanded || brief.length <= FEW ? [] : brief);
  const cards = mail
    .filter((letter) => letter.kind !== "result" || !crowd.has(letter.result))
    .map((letter) => card(board, letter, options, width));
  if (crowd.size > 0) cards.unshift(crowdLines(board, [...crowd], width));
  return cards.flatMap((lines) => ["", ...lines]).slice(1);
}

export const mailCards = (board: Board, mail: Letter[], options: CardOptions): Component =>
  drawn(board, options, (width) => cardLines(board, mail, options, width));

function card(board: Board, letter: Letter, { expanded }: CardOptions, width: number): string[] {
  const { theme } = board;
  if (letter.kind === "result") return resultCard(board, letter.result, expanded, width);
  const told = letter.kind === "message" && toldIn(letter);
  if (told) return toldCard(board, told, expanded, width);
  const body = indent(prose(board, letter.text, expanded, width - 2), 2);
  if (letter.kind === "question")
    return [`${theme.fg("warning", "?")} ${theme.bold(oneLine(letter.name))} asks`, ...body];
  const author = { parent: "From its parent", person: "From you", supervisor: "Notice" }[letter.author];
  return [theme.fg("muted", `› ${author}`), ...body];
}

function toldCard({ theme }: Board, { headline, details = "" }: Told, expanded: boolean, width: number): string[] {
  const lines = details.trim() ? wrap(details.trimEnd(), width - 2) : [];
  const shown = expanded ? lines : lines.slice(-FEW);
  const more = lines.length - shown.length;
  const hint = more > 0 ? [moreHint(theme, more)] : [];
  const muted = (line: string): string => theme.fg("muted", line);
  return [...wrap(`› ${headline}`, width).map(muted), ...indent([...hint, ...shown.map(muted)], 2)];
}

function resultCard(board: Board, result: Result, expanded: boolean, width: number): string[] {
  const { theme, state } = board;
  const { status, steering, unread = [] } = result;
  const { glyph, color } = LOOKS[status];
  const inner = width - 2;
  const figures = dotted(formatDuration(result.durationMs), formatCost(result.usage));
  const title = `${theme.fg(color, glyph)} ${theme.bold(clip(oneLine(result.name), Math.max(8, width - 28)))} ${theme.fg(color, status)}`;
  const remark = dotted(causeOf(result), steering.length > 0 && "steered by you");
  const heading = dotted(title, theme.fg("muted", figures));
  const isInline = !(expanded && result.cause) && visibleWidth(dotted(heading, remark)) <= width;
  const muted = (text: string): string[] => wrap(text, inner).map((line) => theme.fg("muted", line));
  const output = expanded && board.authorOf(result) ? state.results.wholeText(result) : result.output;
  const body = [
    ...(isInline || !remark ? [] : muted(expanded ? wholeCauseOf(result) || remark : remark)),
    ...checkOutput(result, expanded).flatMap(muted),
    ...prose(board, partsOf(output).join("\n\n"), expanded, inner, longestOf(partsOf(output))),
    ...changeLines(board, result, expanded, inner),
    ...(expanded ? steering.map((said) => `You said: ${said}`) : []).flatMap(muted),
    ...cardNotes(withFacts(result), expanded).flatMap(muted),
    ...unread.flatMap((below) => resultCard(board, below, expanded, Math.max(inner, MIN_WIDTH))),
  ];
  return [dotted(heading, isInline && remark && theme.fg("muted", remark)), ...indent(body, 2)];
}

/** A reply to the person, or a sign-off, is shorter than the report beside it. */
const longestOf = (parts: string[]): string => parts.reduce((best, part) => (part.length > best.length ? part : best));

/** The whole text as Markdown when expanded, and otherwise the opening lines of its `main` part. */
function prose({ theme }: Board, text: string, expanded: boolean, width: number, main = text): string[] {
  if (!text.trim()) return [];
  if (expanded && text.length > MAX_MARKDOWN_CHARS) return wrap(text, width);
  if (expanded) return [...new Markdown(plain(text), 0, 0, getMarkdownTheme()).render(width)];
  const lines = text.split("\n").filter((line) => line.trim());
  const opening =
    main.split("\n").find((line) => line.trim() && !/^\s*(#|```|---|\||\*\*[^*]*\*\*:?\s*$)/.test(line)) ??
    lines[0] ??
    "";
  const wrapped = new Markdown(oneLine(opening, OPENING_CHARS), 0, 0, getMarkdownTheme()).render(width);
  const shown = wrapped.slice(0, OPENING_LINES).map((line) => line.trimEnd());
  const more = lines.length - 1 + wrapped.length - shown.length;
  return more > 0 ? withHint(shown, moreHint(theme, more), width) : shown;
}
