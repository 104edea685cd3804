/** The history in words, the same in the terminal, in pi's other modes and on the command line. */
import { counted, formatCost, oneLine, plain } from "../format.ts";
import { type Cost, dayOf } from "./costs.ts";
import { type History, type PastAgent, type StrayBranch, isWaiting } from "./history.ts";
import type { Project } from "./project.ts";
import { applyCommandOf, applyHere, openCommand } from "./ways.ts";
import { type Changes, isUnapplied } from "./work.ts";

const MOST_DAYS = 14;
const MOST_AGENTS = 30;
const NAME_LENGTH = 24;

const OUTCOMES: Record<Changes, string> = {
  applied: "applied",
  discarded: "discarded",
  unapplied: "not applied",
  none: "no changes",
};

/** A `command` must be shown whole. A `way` is a command that a view which can open the agent itself leaves out. */
export type Line =
  { kind: "heading" | "text" | "command" | "way"; text: string } | { kind: "agent"; text: string; agent: PastAgent };

const text = (words: string): Line => ({ kind: "text", text: words });
const command = (kind: "command" | "way", label: string, words: string): Line => ({
  kind,
  text: `    ${label} ${plain(words)}`,
});

const section = (title: string, lines: Line[]): Line[] =>
  lines.length > 0 ? [text(""), { kind: "heading", text: title }, ...lines] : [];

/** Pads the cells into columns. Those of the column `right` are set to the right. */
function aligned(rows: string[][], right: number): string[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  const pad = (cell: string, column: number): string =>
    column === right ? cell.padStart(widths[column] ?? 0) : cell.padEnd(widths[column] ?? 0);
  const filled = (_cell: string, column: number): boolean => widths[column] !== 0;
  return rows.map((row) => `  ${row.map(pad).filter(filled).join("  ")}`.trimEnd());
}

function agentLines(agents: PastAgent[], isNumbered: boolean): Line[] {
  const rows = agents.map(({ name, status, changes, startedAt, own, task }, index) => [
    isNumbered ? `${index + 1}.` : "",
    oneLine(name, NAME_LENGTH),
    status,
    changes === "none" ? "" : OUTCOMES[changes],
    dayOf(startedAt),
    formatCost(own),
    oneLine(task, 60),
  ]);
  const lines = aligned(rows, 5);
  return agents.map((agent, index) => ({ kind: "agent", text: lines[index] ?? "", agent }));
}

/** The unapplied and paused agents, the newest first. */
export const waitingIn = ({ agents }: History): PastAgent[] => agents.filter(isWaiting).toReversed();

function waysTo(agent: PastAgent, project: Project): Line[] {
  const { session, worktree, work } = agent;
  const apply = applyCommandOf(agent, project);
  const isLost = worktree && !work?.repository;
  return [
    ...(isLost ? [command("command", "Its repository is gone, or has moved:", worktree.gitDir)] : []),
    ...(work?.hasCheckout && worktree ? [command("way", "files:", worktree.dir)] : []),
    command("way", "open: ", openCommand(session, project)),
    ...(apply ? [command("way", "apply:", apply)] : []),
  ];
}

function strayLines(stray: StrayBranch, project: Project): Line[] {
  const ways = [
    ...(stray.checkout ? [command("command", "files:", stray.checkout)] : []),
    ...(isUnapplied(stray) ? [command("command", "apply:", applyHere(stray, project))] : []),
  ];
  return ways.length > 0 ? [text(`  ${oneLine(stray.branch)}`), ...ways] : [];
}

const costLines = (costs: [string, Cost][]): Line[] =>
  aligned(
    costs.map(([name, cost]) => [oneLine(name, 60), formatCost(cost)]),
    1,
  ).map(text);

const dearestFirst = (costs: Map<string, Cost>): Line[] =>
  costLines([...costs].toSorted((a, b) => b[1].cost - a[1].cost));

function dayLines(costs: Map<string, Cost>): Line[] {
  const days = [...costs].toSorted(([a], [b]) => b.localeCompare(a));
  const earlier = days.splice(MOST_DAYS).map(([, cost]) => cost);
  const cost = earlier.reduce((sum, day) => sum + day.cost, 0);
  if (earlier.length > 0) days.push(["earlier", { cost, unpriced: earlier.some(({ unpriced }) => unpriced) }]);
  return costLines(days);
}

export function titleOf({ agents, costs }: History): string {
  if (agents.length === 0) return "No agents have run in this project's sessions.";
  const sessions = new Set(agents.map(({ session }) => session)).size;
  return `History · ${counted(agents.length, "agent")} in ${counted(sessions, "session")} · ${formatCost(costs.total)}`;
}

export function reportOf(history: History): Line[] {
  const { project, agents, strays, costs, unreadable } = history;
  const waiting = agentLines(waitingIn(history), true);
  const outcomes = Object.entries(OUTCOMES).map(([changes, word]): [string, Cost] => [
    word,
    costs.byChanges.get(changes as Changes) ?? { cost: 0 },
  ]);
  return [
    ...section(
      "Unapplied or paused",
      waiting.flatMap((line) => [line, ...(line.kind === "agent" ? waysTo(line.agent, project) : [])]),
    ),
    ...section(
      "Unapplied, with no session here",
      strays.flatMap((stray) => strayLines(stray, project)),
    ),
    ...section("Cost by day", dayLines(costs.byDay)),
    ...section("Cost by preset", dearestFirst(costs.byPreset)),
    ...section("Cost by model", dearestFirst(costs.byModel)),
    ...section("Cost by what became of the work", agents.length > 0 ? costLines(outcomes) : []),
    ...section(
      agents.length > MOST_AGENTS ? `The latest ${MOST_AGENTS} agents` : "All agents",
      agentLines(agents.slice(-MOST_AGENTS).toReversed(), false),
    ),
    ...section(
      "Journals that cannot be read in full",
      unreadable.map(({ journal, cause }) => ({ kind: "command", text: plain(`  ${journal}: ${cause}`) })),
    ),
  ];
}

export const historyAsText = (history: History): string =>
  [titleOf(history), ...reportOf(history).map((line) => line.text)].join("\n");
