import { visibleWidth } from "@earendil-works/pi-tui";
import { isSettled } from "../domain.ts";
import { formatCost, oneLine } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Board } from "./board.ts";
import { detailOf, lookOf, stateOf, tiesOf, timeOf } from "./looks.ts";
import { type Row, branchWithin } from "./outline.ts";
import { clamp, clip, dotted, fit, widest } from "./text.ts";

const STATE_WIDTH = "needs you".length;
const MIN_NOTE_WIDTH = 8;
const MIN_HALF_WIDTH = 15;

export const hasUnappliedWork = ({ branches }: Board, { status, result }: TreeAgent): boolean =>
  isSettled(status) &&
  !!result?.worktree &&
  result.files.length > 0 &&
  branches.stateOf(result.worktree) === "unapplied";

/** What has become of the work in an ended agent's worktree. */
function fateOf(board: Board, agent: TreeAgent): string {
  const { theme, branches, conflicts, landing } = board;
  const { status, result } = agent;
  if (landing.has(agent) || !isSettled(status) || !result?.worktree || result.files.length === 0) return "";
  const state = branches.stateOf(result.worktree);
  if (state === "unapplied") return theme.fg("warning", conflicts.has(agent) ? "CONFLICTS" : "NOT APPLIED");
  return state === "applied" ? theme.fg("muted", "applied") : "";
}

/**
 * What the agent does or why it ended, and then its task. When both don't fit, each gets half, unless half
 * would be a scrap. Beside a preview, which shows what a running agent does, the row keeps its room for the task.
 */
function noteOf(board: Board, agent: TreeAgent, hasPreview: boolean, width: number): string {
  const { theme } = board;
  const isShownElsewhere = agent.on === "inputs" || (hasPreview && agent.status === "running" && !agent.progress.delay);
  const detail = dotted(
    agent.held && agent.status !== "idle" && "yours",
    !isShownElsewhere && detailOf(board, agent),
    tiesOf(board, agent),
  );
  const fate = fateOf(board, agent);
  const task = oneLine(agent.spec.prompt, width);
  const room = Math.max(width - visibleWidth(task) - 3, Math.ceil(width / 2), visibleWidth(fate));
  const fitsDetail = !fate || room - visibleWidth(fate) - 3 >= MIN_NOTE_WIDTH;
  const note = dotted(fate, fitsDetail && detail && theme.fg("muted", detail));
  if (visibleWidth(note) > room && room < MIN_HALF_WIDTH) return note;
  return dotted(clip(note, room), task && theme.fg("dim", task));
}

/** The rows of `/agents`, less the cursor. Narrow rows drop the time first, and then the note. */
export function treeLines(board: Board, rows: Row[], labelWidth: number, width: number, hasPreview: boolean): string[] {
  const { theme } = board;
  const costWidth = widest(rows.map(({ agent }) => formatCost(agent.total)));
  const states = rows.map(({ agent }) => (width < 36 ? lookOf(board, agent).word : stateOf(board, agent)));
  const stateWidth = Math.max(width < 36 ? 0 : STATE_WIDTH, widest(states));
  const room = width - stateWidth - costWidth - 5;
  const nameWidth = clamp(labelWidth, 1, Math.max(Math.min(room, 24), room / 2) | 0);
  const timeWidth = room - nameWidth >= 36 ? widest(rows.map(({ agent }) => timeOf(agent))) + 2 : 0;
  const noteWidth = room - nameWidth - timeWidth;
  return rows.map((row, index) => {
    const { agent, label } = row;
    const { glyph, color } = lookOf(board, agent);
    const name = `${theme.fg("dim", branchWithin(row, nameWidth))}${theme.fg(color, glyph)} ${label}`;
    const note = noteWidth > MIN_NOTE_WIDTH ? ` ${noteOf(board, agent, hasPreview, noteWidth - 1)}` : "";
    const time = timeWidth > 0 ? theme.fg("dim", `${timeOf(agent)} `.padStart(timeWidth)) : "";
    const state = theme.fg(color, fit(states[index] ?? "", stateWidth));
    return `${fit(name, nameWidth + 2)}  ${state}${fit(note, noteWidth)}${time} ${formatCost(agent.total).padStart(costWidth)}`;
  });
}
