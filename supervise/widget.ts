import { formatCost, pathOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Board } from "./board.ts";
import { LOOKS, type Look, detailOf, lookOf, stateOf, timeOf } from "./looks.ts";
import { MIN_WIDTH, clip, dotted, fit, keyOf, spread, widest } from "./text.ts";
import { visibleWidth } from "@earendil-works/pi-tui";

const MAX_AGENTS = 4;
const MAX_AGENTS_IF_SHORT = 3;
const TALL_FROM = 30;
const { asking, failed, stopped, idle, limited, verifying, landing, running, waiting, queued, paused } = LOOKS;
const BY_URGENCY: Look[] = [
  asking,
  failed,
  stopped,
  idle,
  limited,
  verifying,
  landing,
  running,
  waiting,
  queued,
  paused,
];

type Groups = [Look, TreeAgent[]][];

function groupsOf(board: Board): Groups {
  // Those who ask come in the order of their questions.
  const askers = board.state.approvals.pending.map(({ agent }) => agent);
  const agents = new Set([...askers, ...board.state.agents.tree.unsettled, ...board.unseen]);
  const byLook = Map.groupBy(agents, (agent) => lookOf(board, agent));
  return BY_URGENCY.flatMap((look) => (byLook.has(look) ? [[look, byLook.get(look) ?? []]] : []));
}

const rowsOf = (groups: Groups): TreeAgent[] => groups.flatMap(([look, members]) => (look === paused ? [] : members));

/** The agents that the widget has rows for, the most urgent first. */
export const widgetAgents = (board: Board): TreeAgent[] => rowsOf(groupsOf(board));

/** The lines above the editor. There are none while no agent is at work, paused or newly failed. */
export function renderWidget(board: Board, columns: number, rows: number): string[] {
  const groups = groupsOf(board);
  if (groups.length === 0) return [];
  const width = Math.max(columns, MIN_WIDTH) - 1;
  const isTight = columns < 60 || rows < 24;
  const listed = rowsOf(groups).slice(0, rows < TALL_FROM ? MAX_AGENTS_IF_SHORT : MAX_AGENTS);
  const lines = isTight ? [] : agentLines(board, listed, width);
  return [summary(board, groups, width, isTight), ...lines].map((line) => clip(line, columns));
}

function summary({ state, theme }: Board, groups: Groups, width: number, isTight: boolean): string {
  const counts = groups.map(([look, members]) => {
    const [first] = members;
    // With no rows below it, the summary line must name the agent.
    const isNamed = isTight && first && members.length === 1 && (look === asking || look === failed);
    const subject = isNamed ? `${look.glyph} ${clip(first.name, 16)}` : members.length;
    const word = look === paused && !isTight ? "paused when pi quit" : look.word;
    return theme.fg(look.color, `${subject} ${look === asking && members.length > 1 ? "need you" : word}`);
  });
  const down = keyOf("tui.editor.cursorDown");
  const isPaused = groups.some(([look]) => look === paused);
  const hint = isPaused ? `${down} then r${isTight ? "" : " to resume"}` : `${down} open`;
  const title = isTight ? " " : ` ${theme.bold("agents")}  `;
  const cost = ` · ${formatCost(state.root.total)}`;
  const room = width - visibleWidth(title + cost + hint) - 2;
  while (counts.length > 1 && visibleWidth(dotted(...counts)) > room) counts.pop();
  return spread(title + clip(dotted(...counts), room) + cost, theme.fg("dim", hint), width);
}

function agentLines(board: Board, agents: TreeAgent[], width: number): string[] {
  const { theme } = board;
  const nameWidth = Math.min(widest(agents.map(pathOf)), Math.floor(width / 3));
  return agents.map((agent) => {
    const look = lookOf(board, agent);
    const name = visibleWidth(pathOf(agent)) > nameWidth && agent.depth > 1 ? `…/${agent.name}` : pathOf(agent);
    const doing = theme.fg(look === running ? "muted" : look.color, doingOf(board, agent, look));
    const figures = `${theme.fg("dim", timeOf(agent))} ${formatCost(agent.total).padStart(7)}`;
    return spread(` ${theme.fg(look.color, look.glyph)} ${fit(name, nameWidth)}  ${doing}`, figures, width);
  });
}

function doingOf(board: Board, agent: TreeAgent, look: Look): string {
  const detail = detailOf(board, agent);
  if (look === running) return detail || look.word;
  const kind = board.approvalOf(agent)?.dialog.kind;
  if (kind) return `${kind === "input" || kind === "editor" ? "asks" : "needs approval"}: ${detail}`;
  const isPhrase = agent.on !== undefined && look !== landing && !agent.progress.delay;
  return [stateOf(board, agent), detail].filter(Boolean).join(isPhrase ? " " : ": ");
}
