import { matchesKey } from "@earendil-works/pi-tui";
import { isSettled } from "../domain.ts";
import { descendantsOf, formatCost, someOf } from "../format.ts";
import { STOPPED_BY_PERSON } from "../prompts/status.ts";
import type { TreeAgent } from "../host/config.ts";
import { lineage } from "../supervisor/tree.ts";
import { resume } from "./actions.ts";
import type { Board } from "./board.ts";
import { ChangesPage } from "./changes-page.ts";
import { costTable } from "./cost-table.ts";
import { DrivePage } from "./drive-page.ts";
import { helpPage, inspectPage, sandboxOf } from "./fact-pages.ts";
import { detailOf, lookOf, stateOf } from "./looks.ts";
import { type Outline, type Row, outlineOf } from "./outline.ts";
import { stepOf } from "./pager.ts";
import type { Page, Screen } from "./screen.ts";
import {
  type Hint,
  backHint,
  clamp,
  clip,
  counted,
  dotted,
  fill,
  fit,
  indent,
  keyOf,
  pressed,
  pressedCancel,
  spread,
  wrap,
} from "./text.ts";
import { hasUnappliedWork, treeLines } from "./tree-rows.ts";

const PREVIEW_FROM = 100;
const NO_AGENTS = "No agents yet. Ask pi to delegate something, or start one yourself with /split.";

/** Every agent, as `/agents` with a preview or as `/agent-stat` with costs. The selection is the last one viewed. */
export class TreePage implements Page {
  readonly #screen: Screen;
  readonly #board: Board;
  #showsCosts: boolean;
  #outline?: Outline & { key: string };
  #top = 0;
  #pageSize = 1;
  /** The agent whose stop the next key confirms or cancels. */
  #toStop?: TreeAgent;

  constructor(screen: Screen, showsCosts: boolean) {
    const board = (this.#board = screen.board);
    this.#screen = screen;
    this.#showsCosts = showsCosts;
    const { state, memory } = board;
    const unreviewed = descendantsOf(state.root).findLast(
      (agent) => agent.result && !memory.seen.has(agent.result) && hasUnappliedWork(board, agent),
    );
    const [first] = state.agents.tree.unsettled;
    memory.lastViewed =
      state.approvals.pending[0]?.agent ?? board.unseen[0] ?? unreviewed ?? memory.lastViewed ?? first;
  }

  get #selected(): TreeAgent | undefined {
    return (this.#board.memory.lastViewed ??= this.#board.state.root.children.at(-1));
  }

  render(width: number, height: number): string[] {
    const { theme, state } = this.#board;
    const agent = this.#selected;
    const question = indent(this.#toStop ? wrap(stopQuestion(this.#toStop), width - 2) : []).slice(0, height - 1);
    const sandbox = height > 8 && question.length === 0 && !this.#showsCosts ? this.#sandbox(width) : [];
    const room = height - question.length - sandbox.length;
    let lines: string[];
    if (this.#showsCosts) lines = this.#costs(width, room);
    else if (!agent) lines = indent([theme.bold("Agents"), "", ...wrap(NO_AGENTS, width - 2)]);
    else if (width < PREVIEW_FROM) lines = this.#list(width - 1, room, formatCost(state.root.total), false);
    else {
      const left = clamp(this.#rows().width + 44, Math.floor(width * 0.4), Math.floor(width / 2));
      const preview = this.#preview(agent, width - left - 2, room);
      const list = fill(this.#list(left, room, formatCost(state.root.total), true), room);
      lines = list.map((line, row) => `${fit(line, left)} ${theme.fg("borderMuted", "│")}${preview[row] ?? ""}`);
    }
    return [...fill(lines, room), ...sandbox, ...question.map((line) => theme.fg("warning", line))];
  }

  hints(): Hint[] {
    const enter = keyOf("tui.select.confirm");
    const agent = this.#selected;
    if (this.#toStop) return [[enter, "stop"], backHint("cancel")];
    if (!agent) return [backHint("close")];
    const when = (holds: boolean, hint: Hint): Hint[] => (holds ? [hint] : []);
    return [
      ...when(this.#board.paused.length > 0, ["r", "resume"]),
      [enter, this.#board.approvalOf(agent) ? "answer" : "drive"],
      ...when(!isSettled(agent.status), ["x", "stop", "minor"]),
      ["d", "changes", hasUnappliedWork(this.#board, agent) ? undefined : "minor"],
      [keyOf("tui.input.tab"), this.#showsCosts ? "agents" : "costs", "minor"],
      ["i", "inspect", "minor"],
      ["?", "keys"],
      backHint("close"),
    ];
  }

  handleInput(data: string): void {
    const screen = this.#screen;
    const agent = this.#selected;
    const doomed = this.#toStop;
    this.#toStop = undefined;
    if (doomed) return pressed(data, "tui.select.confirm") ? this.#stop(doomed) : undefined;
    if (pressedCancel(data) || matchesKey(data, "alt+a")) screen.back();
    else if (pressed(data, "tui.input.tab")) this.#showsCosts = !this.#showsCosts;
    else if (matchesKey(data, "?")) screen.push(helpPage(screen));
    else if (!agent) return;
    else if (pressed(data, "tui.select.confirm")) screen.push(new DrivePage(screen, agent, true));
    else if (pressed(data, "app.tree.foldOrUp") || matchesKey(data, "left")) this.#fold(agent);
    else if (pressed(data, "app.tree.unfoldOrDown") || matchesKey(data, "right")) this.#unfold(agent);
    else if (matchesKey(data, "x")) this.#askToStop(agent);
    else if (matchesKey(data, "d")) screen.push(new ChangesPage(screen, agent));
    else if (matchesKey(data, "i")) screen.push(inspectPage(screen, agent));
    else if (matchesKey(data, "r")) screen.say(resume(this.#board), "success");
    else this.scroll(stepOf(data, this.#pageSize));
  }

  scroll(lines: number): void {
    const { rows } = this.#rows();
    this.#board.memory.lastViewed = rows[clamp(this.#indexIn(rows) + lines, 0, rows.length - 1)]?.agent;
  }

  #indexIn(rows: Row[]): number {
    const selected = this.#selected;
    return rows.findIndex(({ agent }) => agent === selected);
  }

  #rows(): Outline {
    const { state, memory } = this.#board;
    const parent = this.#selected?.parent;
    for (const above of parent ? lineage(parent) : []) memory.folded.delete(above);
    const key = [state.agents.tree.spawned, this.#showsCosts, ...[...memory.folded].map(({ id }) => id)].join();
    if (this.#outline?.key !== key) this.#outline = { key, ...outlineOf(state.root, this.#showsCosts, memory.folded) };
    return this.#outline;
  }

  /** The rows that fit, kept around the selection, and the selection's position if some rows don't fit. */
  #window(size: number): { rows: Row[]; place: string } {
    const { rows } = this.#rows();
    const index = this.#indexIn(rows);
    this.#pageSize = Math.max(1, size);
    this.#top = clamp(clamp(this.#top, index - this.#pageSize + 1, index), 0, rows.length - this.#pageSize);
    const shown = rows.slice(this.#top, this.#top + this.#pageSize);
    for (const { agent } of shown) this.#board.see(agent);
    return { rows: shown, place: shown.length < rows.length ? `${index + 1} of ${rows.length}` : "" };
  }

  #withCursor(rows: Row[], lines: string[]): string[] {
    const { theme } = this.#board;
    const index = this.#indexIn(rows);
    return lines.map((line, row) => (row === index ? ` ${theme.fg("accent", "›")} ${theme.bold(line)}` : `   ${line}`));
  }

  #list(width: number, height: number, total: string, hasPreview: boolean): string[] {
    const { theme } = this.#board;
    const { rows, place } = this.#window(height - 1);
    const title = spread(` ${dotted(theme.bold("Agents"), place && theme.fg("dim", place))}`, total, width);
    return [title, ...this.#withCursor(rows, treeLines(this.#board, rows, this.#rows().width, width - 3, hasPreview))];
  }

  #costs(width: number, height: number): string[] {
    const board = this.#board;
    const { theme } = board;
    const { rows, place } = this.#window(height - 4);
    const { head, main, lines, sum } = costTable(board, rows, this.#rows().width, width - 4, (agent) => {
      const { color, word } = lookOf(board, agent);
      return theme.fg(color, word);
    });
    const table = [`   ${theme.bold(head)}`, `   ${main}`, ...this.#withCursor(rows, lines)];
    return [...table, "", `   ${dotted(sum, place && theme.fg("dim", place))}`];
  }

  #preview(agent: TreeAgent, width: number, height: number): string[] {
    const board = this.#board;
    const { theme } = board;
    const { contextPercent } = agent.progress;
    const facts = dotted(
      agent.model?.replace(/^[^/]*\//, ""),
      contextPercent !== undefined && `context ${Math.round(contextPercent)}%`,
    );
    const state = theme.fg(lookOf(board, agent).color, stateOf(board, agent));
    const title = ` ${dotted(theme.bold(clip(agent.name, width - 20)), state, theme.fg("muted", wrap(facts, 200)[0] ?? ""))}`;
    const asks = board.approvalOf(agent) ? ["", ...indent(wrap(`? ${detailOf(board, agent)}`, width - 2))] : [];
    const transcript = this.#screen.transcriptOf(agent).render(width, height - 1 - asks.length, false);
    return [title, ...transcript, ...asks.map((line) => theme.fg("warning", line))];
  }

  /** A line under the tree, at every width, while an agent in a worktree is selected. */
  #sandbox(width: number): string[] {
    const agent = this.#selected;
    const state = agent && sandboxOf(agent);
    if (!state) return [];
    const [line = ""] = wrap(`Sandbox ${state}`, width - 2);
    return indent([this.#board.theme.fg(agent.facts.sandbox?.isOn ? "muted" : "warning", line)]);
  }

  #fold(agent: TreeAgent): void {
    const { memory } = this.#board;
    if (agent.children.length > 0 && !memory.folded.has(agent)) memory.folded.add(agent);
    else if (agent.depth > 1) memory.lastViewed = agent.parent;
  }

  #unfold(agent: TreeAgent): void {
    const { memory } = this.#board;
    if (!memory.folded.delete(agent)) memory.lastViewed = agent.children[0] ?? agent;
  }

  #askToStop(agent: TreeAgent): void {
    if (isSettled(agent.status) && agent.unsettledBelow === 0) this.#screen.say(`${agent.name} has already ended.`);
    else this.#toStop = agent;
  }

  #stop({ id }: TreeAgent): void {
    this.#screen.attempt(() => this.#board.commands.stop([id], { cause: STOPPED_BY_PERSON, stoppedBy: "person" }));
  }
}

function stopQuestion(agent: TreeAgent): string {
  const below = descendantsOf(agent).flatMap(({ status, name }) => (isSettled(status) ? [] : name));
  const others = below.length > 0 ? ` and ${counted(below.length, "agent")} under it (${someOf(below, 8)})` : "";
  return `Stop ${agent.name}${others}? The work so far is kept.`;
}
