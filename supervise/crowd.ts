import { NO_USAGE, type Result, addUsage } from "../domain.ts";
import { formatCost, oneLine } from "../format.ts";
import type { Board } from "./board.ts";
import { flagsOf } from "./card-changes.ts";
import { LOOKS, causeOf, partsOf } from "./looks.ts";
import { clip, dotted, fit, keyOf, spread, widest } from "./text.ts";

/** Many results that arrive together, as a line each. If that is still too much, those that end alike share a line. */

/** The share of the terminal's rows that the lines may take before they are merged. */
const SHARE = 1 / 3;

function merged({ theme }: Board, results: Result[], flags: string, width: number): string {
  const [first] = results as [Result];
  const { glyph, word, color } = LOOKS[first.status];
  const total = results.map(({ usage }) => usage).reduce((sum, usage) => addUsage(sum, usage), NO_USAGE);
  const line = dotted(
    `${theme.fg(color, glyph)} ${theme.bold(`${results.length} agents`)} ${theme.fg(color, word)}`,
    theme.fg("muted", formatCost(total)),
    flags,
    theme.fg("muted", dotted(clip(causeOf(first), width / 2), results.map(({ name }) => oneLine(name)).join(", "))),
  );
  return clip(line, width);
}

export function crowdLines(board: Board, results: Result[], width: number): string[] {
  const { theme, tui } = board;
  const nameWidth = Math.min(widest(results.map(({ name }) => oneLine(name))), Math.floor(width / 3));
  const single = (result: Result): string => {
    const { glyph, word, color } = LOOKS[result.status];
    const title = `${theme.fg(color, glyph)} ${theme.bold(fit(oneLine(result.name), nameWidth))} ${theme.fg(color, word)}`;
    const said =
      causeOf(result) ||
      oneLine(
        partsOf(result.output)
          .join(" ")
          .replace(/^\s*#+/, ""),
        width,
      );
    const line = dotted(title, theme.fg("muted", formatCost(result.usage)), flagsOf(board, result), said);
    return clip(line, width);
  };
  const isTooMany = results.length > tui.terminal.rows * SHARE;
  const groups = Map.groupBy(results, (result, index) =>
    isTooMany ? [result.status, causeOf(result), flagsOf(board, result)].join() : index,
  );
  const lines = [...groups.values()].flatMap(([first, ...rest]) => {
    if (!first) return [];
    return rest.length > 0 ? merged(board, [first, ...rest], flagsOf(board, first), width) : single(first);
  });
  const hint = theme.fg("dim", `${keyOf("app.tools.expand")} to read them · ${keyOf("tui.editor.cursorDown")} open`);
  return [...lines, spread("", hint, width)];
}
