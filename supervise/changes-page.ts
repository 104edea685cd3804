import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { matchesKey } from "@earendil-works/pi-tui";
import { isSettled } from "../domain.ts";
import type { Worktree } from "../workspace/record.ts";
import { descendantsOf, oneLine, someOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { lazily } from "../system/lazy.ts";
import { notice } from "../prompts/mail.ts";
import { WORKTREE_DECISIONS } from "../prompts/worktrees.ts";
import { ROSTER_TYPE } from "../session/transcript.ts";
import type { Block } from "./blocks.ts";
import type { BranchState } from "./branches.ts";
import { trailOf } from "./looks.ts";
import { TextPage } from "./pager.ts";
import type { Page, Screen } from "./screen.ts";
import { type Hint, backHint, fill, indent, keyOf, marked, pressed, wrap } from "./text.ts";
import { hasUnappliedWork } from "./tree-rows.ts";

const MAX_LINES = 20_000;
const STATES = { unapplied: "NOT APPLIED", applied: "applied", gone: "no branch" };
const QUESTIONS = {
  apply: "Apply these changes to the files of the checkout?",
  undo: "Take these changes back out of the files of the checkout? Your edits since then stay.",
  discard: "Delete this worktree and its branch? Work that is not applied is lost for good.",
};
const DISCARD_APPLIED = "Delete this branch? Its changes stay in your files, and can no longer be undone.";
const DONE = { apply: "Applied.", undo: "Undone.", discard: "Discarded." };

const workspace = (): Promise<typeof import("../workspace/worktree.ts")> =>
  lazily(() => import("../workspace/worktree.ts"));

/** What an agent changed: its worktree's diff, to apply, undo or discard, or else the edits in its transcript. */
export class ChangesPage implements Page {
  readonly #screen: Screen;
  readonly #agent: TreeAgent;
  readonly #text: TextPage;
  #patch = "Reading the branch…";
  #state?: BranchState;
  #conflicts: string[] = [];
  #canUndo = false;
  #intent?: keyof typeof QUESTIONS;
  #isBusy = false;

  constructor(screen: Screen, agent: TreeAgent) {
    this.#screen = screen;
    this.#agent = agent;
    this.#text = new TextPage(screen, `Changes by ${trailOf(agent)}`, (width) =>
      patchLines(screen.board.theme, this.#patch, width),
    );
    if (this.#worktree) this.#work((worktree) => this.#read(worktree));
    else
      this.#patch =
        screen.transcriptOf(agent).blocks.flatMap(editIn).join("\n") || "It has made no edit or write call.";
  }

  /** An agent's work is on its branch, and safe to act on, only once the agent has ended. */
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

  render(width: number, height: number): string[] {
    const { theme } = this.#screen.board;
    const conflicts =
      this.#conflicts.length > 0 && `It cannot be applied now: conflicts in ${someOf(this.#conflicts, 5)}.`;
    const isEarly = this.#agent.facts.worktree && !this.#worktree && "Its worktree can be applied once it has ended.";
    const isSpent = this.#intent === "discard" && this.#state === "applied";
    const remark = (isSpent && DISCARD_APPLIED) || (this.#intent && QUESTIONS[this.#intent]) || conflicts || isEarly;
    const foot = remark ? indent(wrap(remark, width - 2)).map((line) => theme.fg("warning", line)) : [];
    const state = this.#state ? theme.fg(this.#state === "unapplied" ? "warning" : "muted", STATES[this.#state]) : "";
    const room = Math.max(0, height - foot.length);
    return [...fill(this.#text.render(width, room, state), room), ...foot];
  }

  hints(): Hint[] {
    if (this.#intent) return [[keyOf("tui.select.confirm"), this.#intent], backHint("cancel")];
    const next = this.#nextToReview;
    const actions: Hint[] = [
      [this.#may("apply") ? "a" : "", "apply"],
      [this.#may("undo") ? "u" : "", "undo"],
      [this.#may("discard") ? "x" : "", "discard"],
      [next ? "d" : "", `review ${next?.name}`],
    ];
    return [...actions, ...this.#text.hints()];
  }

  handleInput(data: string): void {
    const intent = this.#intent;
    this.#intent = undefined;
    if (intent) {
      if (pressed(data, "tui.select.confirm") && this.#may(intent))
        this.#work((worktree) => this.#decide(intent, worktree));
    } else if (matchesKey(data, "a") && this.#may("apply")) this.#intent = "apply";
    else if (matchesKey(data, "u") && this.#may("undo")) this.#intent = "undo";
    else if (matchesKey(data, "x") && this.#may("discard")) this.#intent = "discard";
    else if (matchesKey(data, "d")) this.#review(this.#nextToReview);
    else this.#text.handleInput(data);
  }

  scroll(lines: number): void {
    this.#text.scroll(lines);
  }

  invalidate(): void {
    this.#text.invalidate();
  }

  #review(agent: TreeAgent | undefined): void {
    if (!agent || this.#isBusy) return;
    this.#screen.board.memory.lastViewed = agent;
    this.#screen.replace(new ChangesPage(this.#screen, agent));
  }

  #may(intent: keyof typeof QUESTIONS): boolean {
    if (this.#isBusy || !this.#worktree || !this.#state || this.#state === "gone") return false;
    if (intent === "apply") return this.#state === "unapplied" && this.#conflicts.length === 0;
    return intent === "discard" || this.#canUndo;
  }

  #work(job: (worktree: Worktree) => Promise<void>): void {
    const worktree = this.#worktree;
    if (!worktree) return;
    this.#isBusy = true;
    this.#screen.attempt(() => job(worktree).finally(() => (this.#isBusy = false)));
  }

  async #read(worktree: Worktree): Promise<void> {
    const { canUndo, conflictsOf, diffWorktree, worktreeState } = await workspace();
    const [state, patch] = await Promise.all([worktreeState(worktree), diffWorktree(worktree)]);
    this.#patch = patch || "Nothing is left: it changed no file, or its work was discarded.";
    this.#state = state;
    this.#canUndo = canUndo(worktree);
    this.invalidate();
    this.#conflicts = state === "unapplied" ? await conflictsOf(worktree) : [];
  }

  async #decide(intent: keyof typeof QUESTIONS, worktree: Worktree): Promise<void> {
    const { commands, connection, branches } = this.#screen.board;
    const { applyWorktree, discardWorktree, undoApply } = await workspace();
    const change = { apply: applyWorktree, undo: undoApply, discard: discardWorktree }[intent];
    const result = await commands.changeWork(() => change(worktree));
    // Applying or undoing one branch does the same to the branches that it started from.
    branches.recheckAll();
    await this.#read(worktree);
    if (result && "conflicts" in result)
      throw new Error(`Nothing was changed: conflicts in ${someOf(result.conflicts, 5)}.`);
    this.#screen.say(DONE[intent], "success");
    // Tell the model, or it would act on outdated news of the work.
    const content = notice(WORKTREE_DECISIONS[intent](this.#agent));
    connection.current?.pi.sendMessage({ customType: ROSTER_TYPE, content, display: false }, { triggerTurn: false });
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
