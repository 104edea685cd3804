import { formatCost, formatDuration, formatTokens, modelName } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { type Figures, agentFigures, mainFigures } from "../stats/figures.ts";
import type { ViewServices } from "./board.ts";
import { shortModelOf, timeOf } from "./looks.ts";
import { type Row, branchWithin } from "./outline.ts";
import { clamp, clip, fit, widest } from "./text.ts";

const COLUMNS = ["state", "model", "time", "in", "out", "cached", "own", "tree", "budget"] as const;
type Column = (typeof COLUMNS)[number];
type Cells = Record<Column, string>;

/** The order in which columns are dropped to leave room for the names. */
const EXPENDABLE: Column[] = ["cached", "out", "in", "time", "budget", "own", "model"];
const ENOUGH_FOR_A_NAME = 18;
const MODEL_WIDTH = 22;
const GAP = 2;

export interface CostTable {
  head: string;
  main: string;
  /** One for each row. */
  lines: string[];
  sum: string;
}

function percent(share: Figures["budgetShare"]): string {
  if (share === undefined) return "";
  return share === "unknown" ? "?" : `${Math.round(100 * share)}%`;
}

const cellsOf = (state: string, model: string, time: string, figures: Figures): Cells => ({
  state,
  model: clip(shortModelOf(model), MODEL_WIDTH),
  time,
  in: formatTokens(figures.inputTokens),
  out: formatTokens(figures.own.output),
  cached: percent(figures.cachedShare),
  own: formatCost(figures.own),
  tree: formatCost(figures.tree),
  budget: percent(figures.budgetShare),
});

export function costTable(
  { state, connection }: ViewServices,
  rows: Row[],
  labelWidth: number,
  width: number,
  stateOf: (agent: TreeAgent) => string,
): CostTable {
  const figures = mainFigures(connection.now.ctx, state);
  const head = Object.fromEntries(COLUMNS.map((column) => [column, column])) as Cells;
  const main = cellsOf("", modelName(connection.now.ctx.model), formatDuration(figures.durationMs), figures);
  const agents = rows.map(({ agent }) =>
    cellsOf(stateOf(agent), agent.model ?? "", timeOf(agent), agentFigures(agent)),
  );

  const sizes = new Map(
    COLUMNS.map((column) => [column, widest([head, main, ...agents].map((cells) => cells[column]))]),
  );
  const room = (): number => [...sizes.values()].reduce((left, size) => left - size - GAP, width);
  const wanted = Math.max(labelWidth, "Costs".length);
  for (const column of EXPENDABLE) if (room() < Math.min(wanted, ENOUGH_FOR_A_NAME)) sizes.delete(column);
  const nameWidth = clamp(wanted + GAP, 1, room());
  const line = (name: string, cells: Cells): string => {
    const columns = [...sizes].map(([column, size]) =>
      column === "state" || column === "model" ? fit(cells[column], size) : cells[column].padStart(size),
    );
    return [fit(name, nameWidth), ...columns].join(" ".repeat(GAP)).trimEnd();
  };
  return {
    head: line("Costs", head),
    main: line("main", main),
    lines: rows.map((row, index) => line(branchWithin(row, nameWidth) + row.label, agents[index] ?? head)),
    sum: `${formatCost(figures.tree)} = main ${formatCost(figures.own)} + agents ${formatCost(state.root.total)}`,
  };
}
