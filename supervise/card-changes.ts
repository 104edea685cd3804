import { isAbsolute } from "node:path";
import type { ThemeColor } from "@earendil-works/pi-coding-agent";
import type { Result } from "../domain.ts";
import { counted, formatChange, oneLine, someOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Board } from "./board.ts";
import type { BranchState } from "./branches.ts";
import { wayTo } from "./mentions.ts";
import { noteOf } from "./notes.ts";
import { dotted, keyOf, withHint, wrap } from "./text.ts";

/** What a card says of the files that an agent changed: whether they passed its check, and where they are now. */

const FEW = 4;
const FATES = { unapplied: ", NOT APPLIED", applied: ", applied", gone: ", since deleted" };

const painted = ({ theme }: Board, color: ThemeColor, text: string, width: number): string[] =>
  text ? wrap(text, width).map((line) => theme.fg(color, line)) : [];

/** A file with an absolute path was written outside the worktree. */
const hasBranch = ({ worktree, files }: Result): boolean => !!worktree && files.some(({ path }) => !isAbsolute(path));

const branchStateOf = ({ branches }: Board, result: Result): BranchState | undefined =>
  result.worktree && hasBranch(result) ? branches.stateOf(result.worktree) : undefined;

function fileList({ files }: Result, expanded: boolean): string {
  const shown = expanded ? files : files.slice(0, FEW);
  return dotted(...shown.map(formatChange), shown.length < files.length && `${files.length - shown.length} more`);
}

/** A message is refused for as long as a cap of the whole session is reached. */
function wayOn(board: Board, agent: TreeAgent, { cap }: Result): string {
  return cap && cap.key !== "budget" ? "/agents limit, then /agents resume" : `${wayTo(board, agent)} to continue`;
}

function branchLines(board: Board, result: Result, expanded: boolean, width: number): string[] {
  const { files } = result;
  const state = branchStateOf(board, result);
  const landed = noteOf(result, "applied")?.paths.map((path) => oneLine(path));
  if (landed && state !== "unapplied")
    return painted(board, "muted", `Applied: ${someOf(landed, expanded ? Infinity : FEW) || "nothing new"}`, width);
  const sum = (side: "added" | "removed"): number => files.reduce((total, file) => total + file[side], 0);
  const line = `${counted(files.length, "file")} +${sum("added")} −${sum("removed")} in a worktree${state ? FATES[state] : ""}`;
  const lines = painted(board, state === "unapplied" ? "warning" : "muted", line, width);
  const hint = board.theme.fg("dim", `${keyOf("tui.editor.cursorDown")} then d to review`);
  return [
    ...(board.authorOf(result) && state === "unapplied" ? withHint(lines, hint, width) : lines),
    ...painted(board, "muted", expanded ? fileList(result, true) : "", width),
  ];
}

function clashesOf(board: Board, result: Result): string[] {
  const agent = board.authorOf(result);
  return result.files.flatMap(({ path }) => {
    const others = agent ? board.otherWriters(agent, path).map(({ name }) => name) : [];
    return others.length > 0 ? `! ${oneLine(path)} was also written by ${someOf(others, FEW)}` : [];
  });
}

function checkoutLines(board: Board, result: Result, expanded: boolean, width: number): string[] {
  const agent = board.authorOf(result);
  const isDone = result.status === "done";
  const clashes = clashesOf(board, result);
  if (!expanded && clashes.length > FEW) clashes.splice(FEW, Infinity, `! and ${clashes.length - FEW} more files`);
  const list = fileList(result, expanded);
  const lines = painted(board, "muted", list && !isDone ? `${list} kept` : list, width);
  return [
    ...(agent && !isDone ? withHint(lines, board.theme.fg("dim", wayOn(board, agent, result)), width) : lines),
    ...clashes.flatMap((clash) => painted(board, "warning", clash, width)),
  ];
}

export function changeLines(board: Board, result: Result, expanded: boolean, width: number): string[] {
  const command = noteOf(result, "verified")?.command;
  const linesOf = hasBranch(result) || noteOf(result, "applied") ? branchLines : checkoutLines;
  return [
    ...painted(board, "success", command ? `Verified: ${oneLine(command)}` : "", width),
    ...linesOf(board, result, expanded, width),
  ];
}

/** The same in a few words, for a result that has only one line. */
export function flagsOf(board: Board, result: Result): string {
  const { theme } = board;
  const state = branchStateOf(board, result);
  return dotted(
    noteOf(result, "verified") && theme.fg("success", "verified"),
    state === "unapplied"
      ? theme.fg("warning", "NOT APPLIED")
      : (state === "applied" || noteOf(result, "applied")) && theme.fg("muted", "applied"),
    !hasBranch(result) &&
      clashesOf(board, result).length > 0 &&
      theme.fg("warning", "! wrote the same files as others"),
  );
}
