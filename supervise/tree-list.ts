import { Input } from "@earendil-works/pi-tui";
import type { TreeAgent } from "../host/config.ts";
import { lineage } from "../supervisor/tree.ts";
import type { Board } from "./board.ts";
import { type Outline, type Row, outlineOf } from "./outline.ts";
import { clamp, dotted } from "./text.ts";
import { type Filtered, filterAgents } from "./tree-filter.ts";

/** Which rows of the tree show, and which one is selected. The selection is the agent that was last viewed. */
export class TreeList {
  readonly filter = new Input({ prompt: "/", placeholder: "name, task, state, preset or model" });
  /** Whether lines join the top agents to `main`, as in the costs. */
  isRooted: boolean;
  pageSize = 1;
  readonly #board: Board;
  #outline?: Outline & { key: string; filtered?: Filtered };
  #top?: number;

  constructor(board: Board, isRooted: boolean) {
    this.#board = board;
    this.isRooted = isRooted;
  }

  /** Undefined if no row shows. */
  get selected(): TreeAgent | undefined {
    return this.outline.rows.length > 0 ? this.#board.memory.lastViewed : undefined;
  }

  get outline(): Outline & { filtered?: Filtered } {
    const { state, memory, changes, revision } = this.#board;
    const viewed = (memory.lastViewed ??= state.root.children.at(-1));
    const filter = this.filter.getValue();
    const isNarrowed = filter || memory.hidesEnded;
    const key = [
      state.agents.tree.spawned,
      this.isRooted,
      isNarrowed && [filter, memory.hidesEnded, changes, revision, viewed?.id],
      [...memory.folded].map(({ id }) => id),
    ].join();
    const isFoldedAway = viewed?.parent && lineage(viewed.parent).some((above) => memory.folded.has(above));
    if (this.#outline?.key === key && !isFoldedAway) return this.#outline;

    const filtered = filterAgents(this.#board, filter);
    if (filtered && !(viewed && filtered.shown.has(viewed))) memory.lastViewed = filtered.matches[0] ?? viewed;
    const parent = memory.lastViewed?.parent;
    for (const above of parent ? lineage(parent) : []) memory.folded.delete(above);
    // A fold must not hide a match.
    const folded = filter ? undefined : memory.folded;
    this.#outline = { key, filtered, ...outlineOf(state.root, this.isRooted, folded, filtered?.shown) };
    return this.#outline;
  }

  /** What the title says of the agents that are left out. */
  get narrowing(): string {
    const { filtered } = this.outline;
    if (!filtered) return "";
    const { matches, total } = filtered;
    if (!this.filter.getValue().trim()) return `${total - matches.length} ended, hidden`;
    return dotted(`${matches.length} of ${total} match`, this.#board.memory.hidesEnded && "ended hidden");
  }

  /** A parent's task often names its agents, so a match by name comes first. */
  selectBestMatch(): void {
    const { memory } = this.#board;
    const { matches = [] } = this.outline.filtered ?? {};
    const typed = this.filter.getValue().trim().toLowerCase();
    const named = matches.find(({ name }) => name.toLowerCase().startsWith(typed));
    memory.lastViewed = named ?? matches[0] ?? memory.lastViewed;
  }

  move(lines: number): void {
    const { rows } = this.outline;
    const row = rows[clamp(this.indexIn(rows) + lines, 0, rows.length - 1)];
    if (row) this.#board.memory.lastViewed = row.agent;
  }

  indexIn(rows: Row[]): number {
    const { selected } = this;
    return rows.findIndex(({ agent }) => agent === selected);
  }

  /** The rows that fit, kept around the selection, and the selection's position if some rows don't fit. */
  window(size: number): { rows: Row[]; place: string } {
    const { rows } = this.outline;
    const index = this.indexIn(rows);
    this.pageSize = Math.max(1, size);
    const top = this.#top ?? index - Math.floor(size / 2);
    this.#top = clamp(clamp(top, index - this.pageSize + 1, index), 0, rows.length - this.pageSize);
    const shown = rows.slice(this.#top, this.#top + this.pageSize);
    for (const { agent } of shown) this.#board.see(agent);
    return { rows: shown, place: shown.length < rows.length ? `${index + 1} of ${rows.length}` : "" };
  }

  fold(agent: TreeAgent): void {
    const { memory } = this.#board;
    if (agent.children.length > 0 && !memory.folded.has(agent)) memory.folded.add(agent);
    else if (agent.depth > 1) memory.lastViewed = agent.parent;
  }

  unfold(agent: TreeAgent): void {
    const { memory } = this.#board;
    if (memory.folded.delete(agent)) return;
    memory.lastViewed = this.outline.rows.find((row) => row.agent.parent === agent)?.agent ?? agent;
  }
}
