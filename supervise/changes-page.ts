import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { matchesKey } from "@earendil-works/pi-tui";
import { isSettled } from "../domain.ts";
import type { Worktree } from "../workspace/record.ts";
import { descendantsOf, oneLine, someOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Block } from "./blocks.ts";
import { Confirmation, chosenBy, hintOf } from "./confirmation.ts";
import { type Decision, decisionsOn, workspace } from "./landing.ts";
import { LOOKS, lookOf, trailOf } from "./looks.ts";
import { TextPage } from "./pager.ts";
import type { Page, Screen } from "./screen.ts";
import { type Hint, fill, indent, marked, spread, wrap } from "./text.ts";
import { hasUnappliedWork } from "./tree-rows.ts";

const MAX_LINES = 20_000;
const STATES = { unapplied: "NOT APPLIED", applied: "applied", gone: "no branch" };

/** What an agent changed: its worktree's diff, to land, undo or discard, or else the edits in its transcript. */
export class ChangesPage implements Page {
  readonly #screen: Screen;
  readonly #agent: TreeAgent;
  readonly #text: TextPage;
  readonly #confirmation: Confirmation;
  #patch = "Reading the branch…";
  /** What `#patch` was read for. It is read again when the agent or its branch has moved on. */
  #readFor?: string;

  constructor(screen: Screen, agent: TreeAgent) {
    this.#screen = screen;
    this.#agent = agent;
    this.#confirmation = new Confirmation(screen);
    this.#text = new TextPage(screen, this.#title, (width) => patchLines(screen.board.theme, this.#patch, width));
    if (this.#worktree) screen.board.branches.recheck(this.#worktree);
  }

  get #title(): string {
    return `Changes by ${trailOf(this.#agent)}`;
  }

  /** An agent's work is on its branch only once the agent has ended. */
  get #worktree(): Worktree | undefined {
    return isSettled(this.#agent.status) ? this.#agent.facts.worktree : undefined;
  }

  /** A card says to press `d`, but the tree may have opened on another agent. */
  get #nextToReview(): TreeAgent | undefined {
    const { board } = this.#screen;
    const agents = descendantsOf(board.state.root);
    const at = agents.indexOf(this.#agent);
    return [...agents.slice(at + 1), ...agents.slice(0, at)].find((agent) => hasUnappliedWork(board, agent));
  }

  /** Work is not offered for landing while its conflicts are on the screen. */
  get #decisions(): Decision[] {
    const { board } = this.#screen;
    return decisionsOn(board, this.#agent).filter(({ key }) => key !== "a" || !board.conflicts.has(this.#agent));
  }

  render(width: number, height: number): string[] {
    const { board } = this.#screen;
    const { theme } = board;
    const look = lookOf(board, this.#agent);
    const foot = this.#confirmation.lines(width) ?? this.#remark(width);
    const room = Math.max(0, height - foot.length);
    const doing = theme.fg(look.color, `${look.glyph} ${look.word}`);
    const isLanding = look === LOOKS.landing || look === LOOKS.verifying;
    if (!this.#worktree && (isLanding || board.landing.has(this.#agent))) {
      const check = this.#screen.transcriptOf(this.#agent).render(width, Math.max(0, room - 1), false);
      return [...fill([` ${spread(theme.bold(this.#title), doing, width - 2)}`, ...check], room), ...foot];
    }
    this.#refresh();
    const state = this.#worktree && board.branches.stateOf(this.#worktree);
    const fate = state ? theme.fg(state === "unapplied" ? "warning" : "muted", STATES[state]) : "";
    return [
      ...fill(this.#text.render(width, room, isLanding || !isSettled(this.#agent.status) ? doing : fate), room),
      ...foot,
    ];
  }

  hints(): Hint[] {
    const next = this.#nextToReview;
    const decisions = this.#decisions.filter(({ key }) => key !== "shift+a" || next);
    const review: Hint = [next ? "d" : "", `review ${next?.name}`];
    return this.#confirmation.hints() ?? [...decisions.map(hintOf), review, ...this.#text.hints()];
  }

  handleInput(data: string): void {
    if (this.#confirmation.takes(data)) return;
    const decision = chosenBy(data, this.#decisions);
    if (decision) this.#confirmation.ask(decision);
    else if (matchesKey(data, "d")) this.#review(this.#nextToReview);
    else this.#text.handleInput(data);
  }

  scroll(lines: number): void {
    this.#text.scroll(lines);
  }

  invalidate(): void {
    this.#text.invalidate();
  }

  #remark(width: number): string[] {
    const { theme, conflicts, landing } = this.#screen.board;
    const agent = this.#agent;
    const paths = conflicts.get(agent);
    const isEarly = agent.facts.worktree && !this.#worktree && !landing.has(agent) && !agent.progress.stage;
    const remark = paths
      ? `It cannot be applied now: conflicts in ${someOf(paths, 5)}.`
      : isEarly && "Its worktree can be applied once it has ended.";
    return remark ? indent(wrap(remark, width - 2)).map((line) => theme.fg("warning", line)) : [];
  }

  #review(agent: TreeAgent | undefined): void {
    if (!agent) return;
    this.#screen.board.memory.lastViewed = agent;
    this.#screen.replace(new ChangesPage(this.#screen, agent));
  }

  #refresh(): void {
    const screen = this.#screen;
    const worktree = this.#worktree;
    const blocks = worktree ? [] : screen.transcriptOf(this.#agent).blocks;
    const key = worktree
      ? `${this.#agent.since} ${screen.board.revision}`
      : `${this.#agent.currentTask.files.length} ${blocks.length}`;
    if (key === this.#readFor) return;
    this.#readFor = key;
    if (worktree) screen.attempt(() => this.#read(worktree, key));
    else this.#show(blocks.flatMap(editIn).join("\n") || "It has made no edit or write call.");
  }

  #show(patch: string): void {
    if (patch !== this.#patch) this.invalidate();
    this.#patch = patch;
  }

  async #read(worktree: Worktree, key: string): Promise<void> {
    const { conflicts } = this.#screen.board;
    const { conflictsOf, diffWorktree, worktreeState } = await workspace();
    const [state, patch] = await Promise.all([worktreeState(worktree), diffWorktree(worktree)]);
    const paths = state === "unapplied" ? await conflictsOf(worktree) : [];
    if (key !== this.#readFor || !this.#worktree) return;
    this.#show(patch || "Nothing is left: it changed no file, or its work was discarded.");
    if (paths.length > 0) conflicts.set(this.#agent, paths);
    else conflicts.delete(this.#agent);
  }
}

/** A successful `edit` or `write` call, in the form of a patch. */
function editIn(block: Block): string[] {
  if (block.kind !== "tool" || block.output?.isError !== false) return [];
  const { name, arguments: args } = block.call;
  const { path, content } = args;
  const written = name === "write" && typeof content === "string" ? content.trimEnd().replace(/^/gm, "+") : undefined;
  const diff = name === "edit" ? (block.output.details as { diff?: string } | undefined)?.diff : written;
  return diff && typeof path === "string" ? [`diff ${oneLine(path)}`, diff] : [];
}

const COLORS: Record<string, ThemeColor> = { "+": "toolDiffAdded", "-": "toolDiffRemoved", "@": "dim" };

function patchLines(theme: Theme, patch: string, width: number): string[] {
  const all = marked(patch)
    .replace(/^index \w+\.\.\w+.*\n(--- .*\n\+\+\+ .*\n)?/gm, "")
    .split("\n");
  const lines = all.slice(0, MAX_LINES).flatMap((line, index) => {
    const file = /^diff (?:--git .* "?b\/)?(.*)/.exec(line)?.[1];
    if (file)
      return [...(index > 0 ? [""] : []), ...wrap(file, width).map((part) => theme.bold(theme.fg("accent", part)))];
    return wrap(line, width).map((part) => theme.fg(COLORS[line[0] ?? ""] ?? "toolDiffContext", part));
  });
  const more = all.length - MAX_LINES;
  return more > 0 ? [...lines, theme.fg("warning", `${more} more lines are not shown.`)] : lines;
}
