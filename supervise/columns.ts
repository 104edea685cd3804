import { fit, widest } from "./text.ts";

/** Rows of cells as plain lines, with the columns aligned. */
export function columns(rows: string[][]): string {
  const widthOf = (column: number): number => widest(rows.map((cells) => cells[column] ?? ""));
  const widths = (rows[0] ?? []).map((_, column) => widthOf(column));
  const lineOf = (cells: string[]): string => cells.map((cell, column) => fit(cell, widths[column] ?? 0)).join("  ");
  return rows.map((cells) => lineOf(cells).trimEnd()).join("\n");
}
