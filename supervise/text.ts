import type { Theme } from "@earendil-works/pi-coding-agent";
import {
  type KeyId,
  type Keybinding,
  getKeybindings,
  matchesKey,
  truncateToWidth,
  visibleWidth,
  wrapTextWithAnsi,
} from "@earendil-works/pi-tui";
import { counted, plain, someOf } from "../format.ts";

/** Lines of a given width, and the keys that hints name. */

/** Views are laid out at least this wide, and then cut. */
export const MIN_WIDTH = 20;

/** The ellipsis keeps the colour of what it cuts. */
export const clip = (line: string, width: number): string =>
  visibleWidth(line) <= width ? line : truncateToWidth(line, width, "…").replace("\u001B[0m…", "…");

const spaces = (count: number): string => " ".repeat(Math.max(0, count));

/** Exactly `width` columns. */
export function fit(line: string, width: number): string {
  const clipped = clip(line, width);
  return clipped + spaces(width - visibleWidth(clipped));
}

/** A line with a text at each end. The left text is cut first. */
export const spread = (left: string, right: string, width: number): string =>
  right ? `${fit(left, width - visibleWidth(right) - 2)}  ${right}` : clip(left, width);

/** The hint ends the last line if there is room, and otherwise has a line of its own. */
export function withHint(lines: string[], hint: string, width: number): string[] {
  const last = lines.at(-1);
  if (!last || visibleWidth(last + hint) + 2 > width) return [...lines, hint];
  return [...lines.slice(0, -1), spread(last, hint, width)];
}

/** Someone else's text, cleaned and wrapped. */
export const wrap = (text: string, width: number): string[] =>
  wrapTextWithAnsi(plain(text).replaceAll("\t", "   "), Math.max(2, width));

/** For text that a person decides on: what cleaning would drop unseen is marked instead. */
export const marked = (text: string): string => text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "�");

export const indent = (lines: readonly string[], depth = 1): string[] => lines.map((line) => spaces(depth) + line);

/** Exactly `height` lines. */
export const fill = (lines: readonly string[], height: number): string[] =>
  Array.from({ length: height }, (_, row) => lines[row] ?? "");

export const widest = (texts: readonly string[]): number =>
  texts.reduce((most, text) => Math.max(most, visibleWidth(text)), 0);

export const dotted = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" · ");

export const clamp = (value: number, least: number, most: number): number => Math.max(least, Math.min(most, value));

export function rule(theme: Theme, title: string, width: number): string {
  const label = clip(title, width - 6);
  return `${theme.fg("border", "──")} ${label} ${theme.fg("border", "─".repeat(Math.max(0, width - 4 - visibleWidth(label))))}`;
}

export const pressed = (data: string, action: Keybinding): boolean => getKeybindings().matches(data, action);

const KEY_NAMES: Record<string, string> = { escape: "esc", up: "↑", down: "↓", pageUp: "pgup", pageDown: "pgdn" };

const nameOf = (key = ""): string => key.replace(/\w+$/, (last) => KEY_NAMES[last] ?? last);

/** The first key that is bound to an action. */
export const keyOf = (action: Keybinding): string => nameOf(getKeybindings().getKeys(action)[0]);

/** Beside an editor, a letter is typed and the key that clears interrupts. Some way out is always left. */
function backKeys(): KeyId[] {
  const bound = getKeybindings();
  const keys = bound
    .getKeys("tui.select.cancel")
    .filter((key) => key.length > 1 && !bound.getKeys("app.clear").includes(key));
  return keys.length > 0 ? keys : ["escape"];
}

export const pressedBack = (data: string): boolean => backKeys().some((key) => matchesKey(data, key));

/** Where nothing is typed, every key that cancels goes back. */
export const pressedCancel = (data: string): boolean => pressedBack(data) || pressed(data, "tui.select.cancel");

export type Hint = [key: string, does: string, rank?: "minor"];

export const backHint = (does = "back"): Hint => [nameOf(backKeys()[0]), does];

/** The last hint is the way out, and always stays. Other hints are dropped from the right, minor ones first. */
export function hintLine(theme: Theme, hints: Hint[], width: number): string {
  const kept = hints.filter(([key]) => key);
  const length = (): number => visibleWidth(kept.map(([key, does]) => `${key} ${does}`).join(" · "));
  while (kept.length > 1 && length() >= width) {
    const minor = kept.findLastIndex(([, , rank]) => rank);
    kept.splice(minor >= 0 ? minor : -2, 1);
  }
  return ` ${kept.map(([key, does]) => `${theme.fg("dim", key)} ${theme.fg("muted", does)}`).join(theme.fg("dim", " · "))}`;
}

export const moreHint = (theme: Theme, lines: number): string =>
  theme.fg("dim", `+${counted(lines, "line")}, ${keyOf("app.tools.expand")}`);

export const namesOf = (agents: readonly { name: string }[], most: number): string =>
  someOf(
    agents.map(({ name }) => name),
    most,
  );

/** Rows of cells as plain lines, with the columns aligned. */
export function columns(rows: string[][]): string {
  const widthOf = (column: number): number => widest(rows.map((cells) => cells[column] ?? ""));
  const widths = (rows[0] ?? []).map((_, column) => widthOf(column));
  const lineOf = (cells: string[]): string => cells.map((cell, column) => fit(cell, widths[column] ?? 0)).join("  ");
  return rows.map((cells) => lineOf(cells).trimEnd()).join("\n");
}
