import { type Usage, addUsage } from "../domain.ts";
import { formatCost, formatDuration, formatTokens } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Host } from "../host/host.ts";
import { timeOf } from "../supervise/looks.ts";
import { type Row, branchWithin } from "../supervise/outline.ts";
import { clamp, fit, widest } from "../supervise/text.ts";
import { mainSpend } from "./spend.ts";

const COLUMNS = ["state", "time", "in", "out", "cached", "own", "tree", "budget"] as const;
type Column = (typeof COLUMNS)[number];
type Cells = Record<Column, string>;

/** The order in which columns make way for the names. */
const EXPENDABLE: Column[] = ["cached", "out", "in", "time", "budget", "own"];
const ENOUGH_FOR_A_NAME = 18;
const GAP = 2;

export interface CostTable {
  head: string;
  main: string;
  /** One for each row. */
  lines: string[];
  sum: string;
}

const percent = (part: number, whole = 0): string => (whole > 0 ? `${Math.round((100 * part) / whole)}%` : "");

function cellsOf(state: string, time: string, own: Usage, tree: Usage, budget: string): Cells {
  const input = own.input + own.cacheRead + own.cacheWrite;
  const tokens = { in: formatTokens(input), out: formatTokens(own.output), cached: percent(own.cacheRead, input) };
  return { state, time, ...tokens, own: formatCost(own), tree: formatCost(tree), budget };
}

const budgetUse = ({ cost, unpriced }: Usage, budget: number | undefined): string =>
  budget !== undefined && unpriced ? "?" : percent(cost, budget);

export function costTable(
  host: Host,
  rows: Row[],
  labelWidth: number,
  width: number,
  stateOf: (agent: TreeAgent) => string,
): CostTable {
  const { root, supervisor } = host;
  const { usage, startedAt, lastAt } = mainSpend(host);
  const total = addUsage(usage, root.total);
  const time = formatDuration(Math.max(0, (root.liveBelow > 0 ? Date.now() : lastAt) - startedAt));
  const head = Object.fromEntries(COLUMNS.map((column) => [column, column])) as Cells;
  const allowance = budgetUse(addUsage(root.total, supervisor.tree.carried), supervisor.limits.maxBudget);
  const main = cellsOf("", time, usage, total, allowance);
  const agents = rows.map(({ agent }) =>
    cellsOf(stateOf(agent), timeOf(agent), agent.own, agent.total, budgetUse(agent.total, agent.budget)),
  );

  const sizes = new Map(
    COLUMNS.map((column) => [column, widest([head, main, ...agents].map((cells) => cells[column]))]),
  );
  const room = (): number => [...sizes.values()].reduce((left, size) => left - size - GAP, width);
  const wanted = Math.max(labelWidth, "Costs".length);
  for (const column of EXPENDABLE) if (room() < Math.min(wanted, ENOUGH_FOR_A_NAME)) sizes.delete(column);
  const nameWidth = clamp(wanted + GAP, 1, room());
  const line = (name: string, cells: Cells): string => {
    const figures = [...sizes].map(([column, size]) =>
      column === "state" ? fit(cells.state, size) : cells[column].padStart(size),
    );
    return [fit(name, nameWidth), ...figures].join(" ".repeat(GAP)).trimEnd();
  };
  return {
    head: line("Costs", head),
    main: line("main", main),
    lines: rows.map((row, index) => line(branchWithin(row, nameWidth) + row.label, agents[index] ?? head)),
    sum: `${formatCost(total)} = main ${formatCost(usage)} + agents ${formatCost(root.total)}`,
  };
}
