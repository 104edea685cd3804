// Draws screens, as `tmux capture-pane -e` prints them in true colour, as one SVG.
import { visibleWidth } from "@earendil-works/pi-tui";

const CELL = { width: 8.4, height: 17 };
const MARGIN = 12;
const INK = "#d4d4d4";
const PAPER = "#18181e";
const FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace";

interface Style {
  ink?: string;
  paper?: string;
  bold?: boolean;
  inverse?: boolean;
}

const CODES: Record<number, Style> = {
  0: { ink: undefined, paper: undefined, bold: false, inverse: false },
  1: { bold: true },
  7: { inverse: true },
  22: { bold: false },
  27: { inverse: false },
  39: { ink: undefined },
  49: { paper: undefined },
};

function restyle(style: Style, codes: number[]): void {
  for (let code; (code = codes.shift()) !== undefined;) {
    if (code === 38 || code === 48) style[code === 38 ? "ink" : "paper"] = `rgb(${codes.splice(0, 4).slice(1).join()})`;
    else Object.assign(style, CODES[code]);
  }
}

const escaped = (text: string): string => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);
const across = (columns: number): string => (columns * CELL.width).toFixed(1);

/** Each word is placed by itself, so that columns line up in any font. */
function drawRun(text: string, column: number, row: number, style: Style): string[] {
  const [ink, paper] = style.inverse ? [style.paper ?? PAPER, style.ink ?? INK] : [style.ink, style.paper];
  const y = row * CELL.height;
  const look = `${ink ? ` fill="${ink}"` : ""}${style.bold ? ' font-weight="bold"' : ""}`;
  const box = `x="${across(column)}" y="${y}" width="${across(visibleWidth(text))}" height="${CELL.height}"`;
  const words = [...text.matchAll(/\S+/g)].map(({ 0: word, index }) => {
    const x = across(column + visibleWidth(text.slice(0, index)));
    return `<text x="${x}" y="${y + 13}" textLength="${across(visibleWidth(word))}"${look}>${escaped(word)}</text>`;
  });
  return [...(paper && text ? [`<rect ${box} fill="${paper}" shape-rendering="crispEdges"/>`] : []), ...words];
}

function drawScreen(screen: string): string[] {
  const style: Style = {};
  // oxlint-disable-next-line no-control-regex
  const lines = screen.replace(/\u001B\].*?(\u0007|\u001B\\)/g, "").split("\n");
  return lines.map((line, row) => {
    let column = 0;
    const parts = line.split("\u001B[").flatMap((piece, index) => {
      const end = index === 0 ? -1 : piece.indexOf("m");
      if (index > 0) restyle(style, piece.slice(0, end).split(";").map(Number));
      const text = piece.slice(end + 1);
      const start = column;
      column += visibleWidth(text);
      return drawRun(text, start, row, style);
    });
    return parts.join("");
  });
}

export function toSvg(title: string, screens: string[], columns: number, rows: number): string {
  const width = Math.ceil(columns * CELL.width) + 2 * MARGIN;
  const height = rows * CELL.height + 2 * MARGIN;
  const windows = screens.flatMap((screen, index) => [
    `<g transform="translate(${MARGIN} ${index * (height + MARGIN) + MARGIN})">`,
    `<rect x="${-MARGIN}" y="${-MARGIN}" width="${width}" height="${height}" rx="8" fill="${PAPER}"/>`,
    ...drawScreen(screen).filter(Boolean),
    "</g>",
  ]);
  const size = `width="${width}" height="${screens.length * (height + MARGIN) - MARGIN}"`;
  const open = `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="${FONTS}" font-size="14" fill="${INK}">`;
  return [open, `<title>${escaped(title)}</title>`, ...windows, "</svg>\n"].join("\n");
}
