import { isSettled } from "../domain.ts";
import { formatCost } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Board } from "./board.ts";
import { detailOf, lookOf, stateOf, tiesOf, timeOf } from "./looks.ts";
import { type Row, branchWithin } from "./outline.ts";
import { clamp, dotted, fit, widest } from "./text.ts";

const STATE_WIDTH = "waiting on 2".length;
const MIN_NOTE_WIDTH = 8;

export const hasUnappliedWork = ({ branches }: Board, { status, result }: TreeAgent): boolean =>
  isSettled(status) &&
  !!result?.worktree &&
  result.files.length > 0 &&
  branches.stateOf(result.worktree) === "unapplied";

/** Beside a preview, which shows what a running agent does, the row keeps its room for the rest. */
function noteOf(board: Board, agent: TreeAgent, hasPreview: boolean): string {
  const isShownElsewhere = agent.on === "inputs" || (hasPreview && agent.status === "running" && !agent.progress.delay);
  const note = dotted(
    agent.held && agent.status !== "idle" && "yours",
    !isShownElsewhere && detailOf(board, agent),
    tiesOf(board, agent),
  );
  return dotted(
    hasUnappliedWork(board, agent) && board.theme.fg("warning", "NOT APPLIED"),
    note && board.theme.fg("dim", note),
  );
}

/** The rows of `/agents`, less the cursor. Narrow rows drop the time first, and then the note. */
export function treeLines(board: Board, rows: Row[], labelWidth: number, width: number, hasPreview: boolean): string[] {
  const { theme } = board;
  const costWidth = widest(rows.map(({ agent }) => formatCost(agent.total)));
  const states = rows.map(({ agent }) => (width < 36 ? lookOf(board, agent).word : stateOf(board, agent)));
  const stateWidth = Math.max(width < 36 ? 0 : STATE_WIDTH, widest(states));
  const room = width - stateWidth - costWidth - 5;
  const nameWidth = clamp(labelWidth, 1, Math.max(Math.min(room, 24), room / 2) | 0);
  const timeWidth = room - nameWidth >= 32 ? widest(rows.map(({ agent }) => timeOf(agent))) + 2 : 0;
  const noteWidth = room - nameWidth - timeWidth;
  return rows.map((row, index) => {
    const { agent, label } = row;
    const { glyph, color } = lookOf(board, agent);
    const name = `${theme.fg("dim", branchWithin(row, nameWidth))}${theme.fg(color, glyph)} ${label}`;
    const note = noteWidth > MIN_NOTE_WIDTH ? ` ${noteOf(board, agent, hasPreview)}` : "";
    const time = timeWidth > 0 ? theme.fg("dim", `${timeOf(agent)} `.padStart(timeWidth)) : "";
    const state = theme.fg(color, fit(states[index] ?? "", stateWidth));
    return `${fit(name, nameWidth + 2)}  ${state}${fit(note, noteWidth)}${time} ${formatCost(agent.total).padStart(costWidth)}`;
  });
}
