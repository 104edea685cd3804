/** Merges files line by line, as they are on disk. Unlike git's merge, it lets two changes be neighbours. */
import { lstatSync, readFileSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { askGit } from "./git.ts";

/** The lines from `start` up to `end` become `lines`. */
interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

const MAX_BYTES = 200_000_000;
const HUNK_HEADER = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g;

/** A file's lines, or undefined if it is not a text file. */
function linesOf(file: string): string[] | undefined {
  const stats = lstatSync(file);
  const text = stats.isFile() && stats.size < MAX_BYTES ? readFileSync(file, "latin1") : "\0";
  return text.includes("\0") ? undefined : (text.match(/[^\n]*\n|[^\n]+/g) ?? []);
}

async function hunksOf(from: string, to: string, lines: string[], flags: string[] = []): Promise<Hunk[]> {
  // Outside any repository, so that no filter runs.
  const place = {
    cwd: tmpdir(),
    env: { GIT_DIR: devNull, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: "1", GIT_DIFF_OPTS: "" },
  };
  const args = [
    "-c",
    `core.attributesFile=${devNull}`,
    "diff",
    "--no-index",
    "--no-ext-diff",
    "--text",
    "-U0",
    ...flags,
  ];
  const { out } = await askGit(place, [...args, "--", from, to]);
  const headers = out.split("\n").flatMap((line) => [...line.matchAll(HUNK_HEADER)]);
  return headers.map(([, oldLine, oldCount = "1", line, count = "1"]) => {
    // An empty range is named by the line before it.
    const start = Number(oldLine) - (oldCount === "0" ? 0 : 1);
    const first = Number(line) - 1;
    return { start, end: start + Number(oldCount), lines: lines.slice(first, first + Number(count)) };
  });
}

const endingOf = (lines: string[]): string =>
  2 * lines.filter((line) => line.endsWith("\r\n")).length > lines.length ? "\r\n" : "\n";

/**
 * `ours` with the changes from `base` to `theirs`, or undefined if both changed a line. Every other line of `ours`
 * stays byte for byte, and new lines get its line ending.
 */
export async function combine(base: string, ours: string, theirs: string): Promise<Buffer | undefined> {
  const [old, own, other] = [base, ours, theirs].map(linesOf);
  if (!old || !own || !other) return undefined;
  const [kept, wanted] = await Promise.all([
    hunksOf(base, ours, own, ["--ignore-cr-at-eol"]),
    hunksOf(base, theirs, other),
  ]);
  const ending = endingOf(own);
  const isConverted = ending !== endingOf(old);
  const parts: string[][] = [];
  // How many of our lines are in `parts`, how far our hunks have moved later lines, and our next hunk.
  let taken = 0;
  let shift = 0;
  let next = 0;
  for (const { start, end, lines } of wanted) {
    for (let hunk = kept[next]; hunk && hunk.end <= start; hunk = kept[++next])
      shift += hunk.lines.length - (hunk.end - hunk.start);
    if ((kept[next]?.start ?? Infinity) < end) return undefined;
    parts.push(
      own.slice(taken, start + shift),
      isConverted ? lines.map((line) => line.replace(/\r?\n$/, ending)) : lines,
    );
    taken = end + shift;
  }
  const merged = [...parts.flat(), ...own.slice(taken)];
  return merged.slice(0, -1).every((line) => line.endsWith("\n")) ? Buffer.from(merged.join(""), "latin1") : undefined;
}

/** Whether two text files differ at most in their line endings. */
export function hasSameLines(a: string, b: string): boolean {
  const [first, second] = [a, b].map((file) => linesOf(file)?.join("").replaceAll("\r\n", "\n"));
  return first !== undefined && first === second;
}
