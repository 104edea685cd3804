import { matchesKey, visibleWidth } from "@earendil-works/pi-tui";
import { descendantsOf, spendOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Approval } from "../host/run/dialogs.ts";
import type { Board } from "./board.ts";
import { Composer } from "./composer.ts";
import { GuardScreen } from "./guard-screen.ts";
import { LOOKS, detailOf, lookOf, shortModelOf, stateOf, timeOf, trailOf } from "./looks.ts";
import { QuestionPanel, askedBy } from "./question.ts";
import type { Page, Screen } from "./screen.ts";
import { type Hint, dotted, fill, keyOf, namesOf, pressed, pressedBack, spread } from "./text.ts";

interface Open {
  panel: QuestionPanel | GuardScreen;
  approval?: Approval;
  /** The person came from the tree for this question, and returns to the tree afterwards. */
  isErrand?: boolean;
}

/** One agent's transcript over an editor, or over a question that the person has chosen to answer. */
export class DrivePage implements Page {
  readonly #screen: Screen;
  readonly #board: Board;
  readonly #agent: TreeAgent;
  readonly #composer: Composer;
  #question?: Open;
  #pageSize = 1;

  constructor(screen: Screen, agent: TreeAgent, opensQuestion = false) {
    const board = (this.#board = screen.board);
    this.#screen = screen;
    this.#agent = board.memory.lastViewed = agent;
    this.#composer = new Composer(screen, agent, (asked) => {
      this.#question = asked && { panel: new QuestionPanel(board, asked) };
    });
    // A draft is shown first, or it would seem lost.
    if (opensQuestion && this.#mayAnswer()) this.#openApproval(true);
  }

  /** A question closes by itself once it is answered or withdrawn. */
  #open(): Open | undefined {
    const approval = this.#question?.approval;
    if (approval && !this.#board.state.approvals.pending.includes(approval)) this.#dismiss();
    return this.#question;
  }

  /** An answer that was half typed is kept as the draft. */
  #dismiss(): void {
    const { approval, panel } = this.#question ?? {};
    const typed = approval?.dialog.kind === "input" && panel?.editor?.getExpandedText();
    if (typed) this.#composer.editor.insertTextAtCursor(typed);
    if (panel instanceof GuardScreen) panel.dispose();
    this.#question = undefined;
  }

  render(width: number, height: number): string[] {
    const { theme } = this.#board;
    const transcript = this.#screen.transcriptOf(this.#agent);
    this.#board.see(this.#agent);
    const bottom = this.#open()?.panel.render(width, height - 1) ?? [
      ...this.#banners(width),
      ...this.#composer.render(width),
    ];
    const more = transcript.isFollowing ? "" : theme.fg("accent", `↓ more below, ${keyOf("tui.altScreen.bottom")}`);
    if (bottom.length < height - 1) bottom.unshift(spread("", more, width - 1));
    const room = Math.max(0, height - 1 - bottom.length);
    this.#pageSize = Math.max(1, room - 2);
    return [this.#header(width - 1), ...fill(transcript.render(width, room), room), ...bottom].slice(-height);
  }

  hints(): Hint[] {
    const open = this.#open();
    if (open) return open.panel.hints();
    const hints = this.#composer.hints();
    if (this.#mayAnswer()) hints[0] = [keyOf("tui.input.submit"), "answer"];
    if (this.#board.state.agents.tree.spawned > 1) hints.splice(-1, 0, ["shift+↑↓", "switch", "minor"]);
    return hints;
  }

  handleInput(data: string): void {
    const screen = this.#screen;
    const open = this.#open();
    const page = open?.panel.pager.overflows ? open.panel.pager.page : this.#pageSize;
    if (!open && this.#composer.editor.isShowingAutocomplete()) this.#composer.handleInput(data);
    else if (pressed(data, "tui.select.pageUp")) this.scroll(-page);
    else if (pressed(data, "tui.select.pageDown")) this.scroll(page);
    else if (pressed(data, "tui.altScreen.bottom")) screen.transcriptOf(this.#agent).follow();
    else if (pressed(data, "app.tools.expand")) screen.display.expanded = !screen.display.expanded;
    else if (pressed(data, "app.thinking.toggle")) screen.display.hidesThinking = !screen.display.hidesThinking;
    else if (matchesKey(data, "shift+up")) this.#switch(-1);
    else if (matchesKey(data, "shift+down")) this.#switch(1);
    else if (open) this.#decide(open, data);
    else if (pressedBack(data)) screen.back();
    else if (pressed(data, "tui.input.submit") && this.#mayAnswer()) this.#openApproval(false);
    else this.#composer.handleInput(data);
  }

  scroll(lines: number): void {
    const pager = this.#open()?.panel.pager;
    (pager?.overflows ? pager : this.#screen.transcriptOf(this.#agent)).scroll(lines);
  }

  leave(): void {
    this.#dismiss();
    this.#composer.leave();
  }

  #header(width: number): string {
    const { theme } = this.#board;
    const agent = this.#agent;
    const { color, glyph } = lookOf(this.#board, agent);
    const state = theme.fg(color, `${glyph} ${stateOf(this.#board, agent)}`);
    const yours = agent.held && agent.status !== "idle" && theme.fg("accent", "yours");
    const model = width >= 70 && shortModelOf(agent.model);
    const figures = dotted(
      state,
      yours,
      model && theme.fg("muted", model),
      width >= 60 && timeOf(agent),
      spendOf(agent),
    );
    const trail = `main › ${trailOf(agent)}`;
    const fits = visibleWidth(trail + figures) + 3 <= width;
    return spread(` ${theme.bold(fits ? trail : agent.name)}`, figures, width);
  }

  /** Why this agent is not moving, and who else needs the person. Neither line takes the focus. */
  #banners(width: number): string[] {
    const board = this.#board;
    const { theme, state } = board;
    const look = lookOf(board, this.#agent);
    const detail = detailOf(board, this.#agent);
    const others = [...new Set(state.approvals.pending.map(({ agent }) => agent))].filter(
      (agent) => agent !== this.#agent,
    );
    const need = others.length > 1 ? "need" : "needs";
    const lines = others.length > 0 ? [theme.fg("warning", ` ? ${namesOf(others, 2)} ${need} you`)] : [];
    if (look === LOOKS.asking) {
      const hint = this.#mayAnswer() ? `${keyOf("tui.input.submit")} to answer` : "";
      lines.push(spread(theme.fg("warning", ` ? ${detail}`), theme.fg("dim", hint), width - 1));
    } else if (detail && [LOOKS.queued, LOOKS.waiting, LOOKS.limited, LOOKS.idle].some((each) => each === look)) {
      lines.push(theme.fg("muted", ` ${look.glyph} ${dotted(look.word, detail)}`));
    }
    return lines;
  }

  #mayAnswer(): boolean {
    return !this.#composer.editor.getText() && this.#board.approvalOf(this.#agent) !== undefined;
  }

  #openApproval(isErrand: boolean): void {
    const approval = this.#board.approvalOf(this.#agent);
    if (!approval) return;
    const asked = askedBy(this.#board, approval);
    const isCustom = approval.dialog.kind === "custom";
    const panel = isCustom ? new GuardScreen(this.#board, asked, approval) : new QuestionPanel(this.#board, asked);
    this.#question = { approval, isErrand, panel };
  }

  #decide({ panel, approval, isErrand }: Open, data: string): void {
    const { state, memory } = this.#board;
    if (pressed(data, "app.clear")) {
      if (panel.editor?.getText()) return panel.editor.setText("");
      for (const each of [approval, ...panel.others]) each?.answer(undefined);
      this.#dismiss();
    } else if (panel.putsOff(data)) {
      this.#dismiss();
      return isErrand ? this.#screen.back() : undefined;
    } else if (!panel.handleInput(data)) {
      // Words typed at a list of choices are a message. The Enter that ends the message must not pick the first choice.
      this.#composer.editor.handleInput(data);
      if (this.#composer.editor.getText()) this.#question = undefined;
      return;
    }
    // The next question is only selected: it opens on a key of its own.
    const next = state.approvals.pending[0];
    if (this.#open() || !isErrand || !next) return;
    memory.lastViewed = next.agent;
    this.#screen.back();
  }

  #switch(step: number): void {
    const agents = descendantsOf(this.#board.state.root);
    const next = agents.at((agents.indexOf(this.#agent) + step) % agents.length);
    if (next && next !== this.#agent) this.#screen.replace(new DrivePage(this.#screen, next));
  }
}
