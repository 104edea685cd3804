import { matchesKey } from "@earendil-works/pi-tui";
import { isSettled } from "../domain.ts";
import { counted, descendantsOf, formatCost, oneLine, someOf } from "../format.ts";
import { STOPPED_BY_PERSON } from "../prompts/status.ts";
import type { TreeAgent } from "../host/config.ts";
import { freedAgents } from "../host/raised-caps.ts";
import type { Board } from "./board.ts";
import { ChangesPage } from "./changes-page.ts";
import { Confirmation, chosenBy, hintOf } from "./confirmation.ts";
import { costTable } from "./cost-table.ts";
import { DrivePage } from "./drive-page.ts";
import { helpPage, inspectPage, sandboxOf } from "./fact-pages.ts";
import { type Decision, decisionsOn, waitingWork } from "./landing.ts";
import { detailOf, lookOf, shortModelOf, stateOf } from "./looks.ts";
import type { Row } from "./outline.ts";
import { stepOf } from "./pager.ts";
import { resumeAgents } from "./resume.ts";
import type { Page, Screen } from "./screen.ts";
import {
  type Hint,
  backHint,
  clip,
  dotted,
  fill,
  fit,
  indent,
  keyOf,
  pressed,
  pressedBack,
  pressedCancel,
  spread,
  wrap,
} from "./text.ts";
import { TreeList } from "./tree-list.ts";
import { hasUnappliedWork, treeLines } from "./tree-rows.ts";
import { widgetAgents } from "./widget.ts";

const PREVIEW_FROM = 100;
/** Beside a preview, the share of the width that the rows take. */
const LIST_SHARE = 0.55;
const NO_AGENTS =
  "No agents yet. Ask pi to delegate something, or start one yourself with /split. /agents history shows those of earlier sessions.";

/** The agent that the widget had on top. Without a widget: work to review, or the agent that was last viewed. */
function firstToShow(board: Board): TreeAgent | undefined {
  const { state, memory } = board;
  const unreviewed = (): TreeAgent | undefined =>
    descendantsOf(state.root).findLast(
      (agent) => agent.result && !memory.seen.has(agent.result) && hasUnappliedWork(board, agent),
    );
  return widgetAgents(board)[0] ?? unreviewed() ?? board.paused[0] ?? memory.lastViewed;
}

/** Every agent, as `/agents` with a preview or as `/agent-stat` with costs. */
export class TreePage implements Page {
  readonly #screen: Screen;
  readonly #board: Board;
  readonly #list: TreeList;
  readonly #confirmation: Confirmation;

  constructor(screen: Screen, showsCosts: boolean) {
    const board = (this.#board = screen.board);
    this.#screen = screen;
    this.#confirmation = new Confirmation(screen);
    this.#list = new TreeList(board, showsCosts);
    const first = firstToShow(board);
    if (first && first !== board.memory.lastViewed && isSettled(first.status)) board.memory.hidesEnded = false;
    board.memory.lastViewed = first;
  }

  get #showsCosts(): boolean {
    return this.#list.isRooted;
  }

  render(width: number, height: number): string[] {
    const { theme, state } = this.#board;
    const agent = this.#list.selected;
    const foot = this.#foot(width, height).slice(0, height - 1);
    const room = height - foot.length;
    let lines: string[];
    if (this.#showsCosts) lines = this.#costs(width, room);
    else if (state.root.children.length === 0)
      lines = indent([theme.bold("Agents"), "", ...wrap(NO_AGENTS, width - 2)]);
    else if (!agent || width < PREVIEW_FROM) lines = this.#rows(width - 1, room, false);
    else {
      const left = Math.floor(width * LIST_SHARE);
      const preview = this.#preview(agent, width - left - 2, room);
      const list = fill(this.#rows(left, room, true), room);
      lines = list.map((line, row) => `${fit(line, left)} ${theme.fg("borderMuted", "│")}${preview[row] ?? ""}`);
    }
    return [...fill(lines, room), ...foot];
  }

  hints(): Hint[] {
    const board = this.#board;
    const enter = keyOf("tui.select.confirm");
    const { selected: agent, filter } = this.#list;
    const asked = this.#confirmation.hints();
    if (asked) return asked;
    if (filter.focused) return [[enter, "keep"], backHint("clear")];
    const back = backHint(filter.getValue() ? "clear filter" : "close");
    const hide: Hint = ["h", board.memory.hidesEnded ? "show ended" : "hide ended", "minor"];
    if (!agent) return board.memory.hidesEnded ? [hide, back] : [back];
    const isOnlyOne = waitingWork(board).every((each) => each === agent);
    const decisions = this.#decisions(agent).filter(({ key }) => key !== "shift+a" || !isOnlyOne);
    const when = (holds: boolean, ...hints: Hint[]): Hint[] => (holds ? hints : []);
    return [
      ...when(board.paused.length + freedAgents(board.state.agents, board.state.root).length > 0, ["r", "resume"]),
      [enter, board.approvalOf(agent) ? "answer" : "drive"],
      ...when(!isSettled(agent.status), ["x", "stop", "minor"]),
      ["d", "changes", hasUnappliedWork(board, agent) ? undefined : "minor"],
      ...decisions.map(hintOf),
      ["/", "filter", "minor"],
      [keyOf("tui.input.tab"), this.#showsCosts ? "agents" : "costs", "minor"],
      hide,
      ["i", "inspect", "minor"],
      ["?", "keys"],
      back,
    ];
  }

  handleInput(data: string): void {
    const screen = this.#screen;
    const { memory } = this.#board;
    const list = this.#list;
    if (this.#confirmation.takes(data)) return;
    if (list.filter.focused) return this.#typeFilter(data);
    if (pressedCancel(data) && list.filter.getValue()) list.filter.setValue("");
    else if (pressedCancel(data) || matchesKey(data, "alt+a")) screen.back();
    else if (pressed(data, "tui.input.tab")) list.isRooted = !list.isRooted;
    else if (matchesKey(data, "?")) screen.push(helpPage(screen));
    else if (matchesKey(data, "/")) list.filter.focused = true;
    else if (matchesKey(data, "h")) memory.hidesEnded = !memory.hidesEnded;
    else if (list.selected) this.#actOn(list.selected, data);
  }

  scroll(lines: number): void {
    this.#list.move(lines);
  }

  /** Here `x` stops an agent. Work is discarded only beside its diff. */
  #decisions(agent: TreeAgent): Decision[] {
    return decisionsOn(this.#board, agent).filter(({ key }) => key !== "x");
  }

  #actOn(agent: TreeAgent, data: string): void {
    const screen = this.#screen;
    const decision = chosenBy(data, this.#decisions(agent));
    if (decision) this.#confirmation.ask(decision);
    else if (pressed(data, "tui.select.confirm")) screen.push(new DrivePage(screen, agent, true));
    else if (pressed(data, "app.tree.foldOrUp") || matchesKey(data, "left")) this.#list.fold(agent);
    else if (pressed(data, "app.tree.unfoldOrDown") || matchesKey(data, "right")) this.#list.unfold(agent);
    else if (matchesKey(data, "x")) this.#askToStop(agent);
    else if (matchesKey(data, "d")) screen.push(new ChangesPage(screen, agent));
    else if (matchesKey(data, "i")) screen.push(inspectPage(screen, agent));
    else if (matchesKey(data, "r")) screen.attempt(() => this.#resume());
    else this.scroll(stepOf(data, this.#list.pageSize));
  }

  async #resume(): Promise<void> {
    const { resumed, text } = await resumeAgents(this.#board);
    this.#screen.say(text, resumed.length > 0 ? "success" : "warning");
  }

  #typeFilter(data: string): void {
    const { filter } = this.#list;
    const isDropped = pressedBack(data) || pressed(data, "app.clear");
    if (isDropped) filter.setValue("");
    if (isDropped || pressed(data, "tui.select.confirm")) filter.focused = false;
    else if (matchesKey(data, "up")) this.scroll(-1);
    else if (matchesKey(data, "down")) this.scroll(1);
    else {
      filter.handleInput(data);
      this.#list.selectBestMatch();
    }
  }

  /** Under the rows: a question to confirm, or else what the selected row has no room for; and the filter. */
  #foot(width: number, height: number): string[] {
    const { theme } = this.#board;
    const { selected: agent, filter } = this.#list;
    const question = this.#confirmation.lines(width);
    if (question) return question;
    const lines: string[] = [];
    if (agent && height > 8 && !this.#showsCosts) {
      const sandbox = sandboxOf(agent);
      if (sandbox) lines.push(theme.fg(agent.facts.sandbox?.isOn ? "muted" : "warning", oneLine(`Sandbox ${sandbox}`)));
      if (agent.spec.prompt) lines.push(theme.fg("muted", `Task: ${oneLine(agent.spec.prompt, width)}`));
    }
    if (filter.focused) lines.push(...filter.render(width - 2));
    else if (filter.getValue()) lines.push(theme.fg("accent", `/${oneLine(filter.getValue())}`));
    return indent(lines.map((line) => clip(line, width - 2)));
  }

  #withCursor(rows: Row[], lines: string[]): string[] {
    const { theme } = this.#board;
    const index = this.#list.indexIn(rows);
    return lines.map((line, row) => (row === index ? ` ${theme.fg("accent", "›")} ${theme.bold(line)}` : `   ${line}`));
  }

  #asides(place: string): string[] {
    const { theme, state } = this.#board;
    const { narrowing } = this.#list;
    const { spawned, unsettled } = state.agents.tree;
    // The line of hints has no room for this key on a small screen, which is where it matters.
    const offer = place && !narrowing && unsettled.size < spawned && "h hides the ended";
    return [place && theme.fg("dim", dotted(place, offer)), narrowing && theme.fg("accent", narrowing)];
  }

  #rows(width: number, height: number, hasPreview: boolean): string[] {
    const board = this.#board;
    const { rows, place } = this.#list.window(height - 1);
    const title = dotted(board.theme.bold("Agents"), ...this.#asides(place));
    const lines = treeLines(board, rows, this.#list.outline.width, width - 3, hasPreview);
    return [spread(` ${title}`, formatCost(board.state.root.total), width), ...this.#withCursor(rows, lines)];
  }

  #costs(width: number, height: number): string[] {
    const board = this.#board;
    const { theme } = board;
    const { rows, place } = this.#list.window(height - 4);
    const { head, main, lines, sum } = costTable(board, rows, this.#list.outline.width, width - 4, (agent) => {
      const { color, word } = lookOf(board, agent);
      return theme.fg(color, word);
    });
    const table = [`   ${theme.bold(head)}`, `   ${main}`, ...this.#withCursor(rows, lines)];
    return [...table, "", `   ${dotted(sum, ...this.#asides(place))}`];
  }

  #preview(agent: TreeAgent, width: number, height: number): string[] {
    const board = this.#board;
    const { theme } = board;
    const { contextPercent } = agent.progress;
    const facts = dotted(
      shortModelOf(agent.model),
      contextPercent !== undefined && `context ${Math.round(contextPercent)}%`,
    );
    const state = theme.fg(lookOf(board, agent).color, stateOf(board, agent));
    const title = ` ${dotted(theme.bold(clip(agent.name, width - 20)), state, facts && theme.fg("muted", facts))}`;
    const asks = board.approvalOf(agent) ? ["", ...indent(wrap(`? ${detailOf(board, agent)}`, width - 2))] : [];
    const transcript = this.#screen.transcriptOf(agent).render(width, height - 1 - asks.length, false);
    return [title, ...transcript, ...asks.map((line) => theme.fg("warning", line))];
  }

  #askToStop(agent: TreeAgent): void {
    if (isSettled(agent.status) && agent.unsettledBelow === 0)
      return this.#screen.say(`${agent.name} has already ended.`);
    const below = descendantsOf(agent).flatMap(({ status, name }) => (isSettled(status) ? [] : name));
    const others = below.length > 0 ? ` and ${counted(below.length, "agent")} under it (${someOf(below, 8)})` : "";
    this.#confirmation.ask({
      question: `Stop ${agent.name}${others}? The work so far is kept.`,
      verb: "stop",
      act: () => this.#board.commands.stop([agent.id], { cause: STOPPED_BY_PERSON, stoppedBy: "person" }),
    });
  }
}
