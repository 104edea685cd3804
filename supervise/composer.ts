import { type Letter, isLive } from "../domain.ts";
import { counted, oneLine, plain } from "../format.ts";
import { isCommand } from "../host/slash-commands.ts";
import { type TreeAgent } from "../host/config.ts";
import { budgetQuestion, parseDollars } from "./more-budget.ts";
import { completionFor } from "./completion.ts";
import { LabelledEditor } from "./editor.ts";
import { pickModel } from "./model-picker.ts";
import type { Asked } from "./question.ts";
import type { Screen } from "./screen.ts";
import { type Hint, backHint, keyOf, pressed, spread } from "./text.ts";
import { startShell } from "./user-shell.ts";

const QUEUED_LINES = 3;

type Message = Extract<Letter, { kind: "message" }>;

const isYours = (letter: Letter): letter is Message => letter.kind === "message" && letter.author === "person";

/** The drive view's editor, and all that typing into it does. Whatever cannot be sent comes back as the draft. */
export class Composer {
  readonly editor: LabelledEditor;
  readonly #screen: Screen;
  readonly #agent: TreeAgent;
  readonly #ask: (asked: Asked | undefined) => void;
  #hasLeft = false;

  constructor(screen: Screen, agent: TreeAgent, ask: (asked: Asked | undefined) => void) {
    const { board } = screen;
    this.#screen = screen;
    this.#agent = agent;
    this.#ask = ask;
    this.editor = new LabelledEditor(board, `to ${agent.name}`, board.memory.drafts.get(agent));
    this.editor.shellLabel = `run where ${agent.name} works`;
    this.editor.setAutocompleteProvider(completionFor(board, agent));
    this.editor.onSubmit = (text) => this.#submit(text, false);
  }

  render(width: number): string[] {
    const { state, theme } = this.#screen.board;
    const { status, progress } = this.#agent;
    const queued = [...state.agents.tree.mailOf(this.#agent).values()].filter(isYours);
    const work = status === "running" && progress.tools ? "this command" : "this step";
    const step = this.#screen.board.approvalOf(this.#agent) ? "you have answered" : work;
    const lines = queued.slice(-QUEUED_LINES).map(({ text, followUp }, index, shown) => {
      const edit = index === shown.length - 1 ? theme.fg("dim", `${keyOf("app.message.dequeue")} edit`) : "";
      const when = width < 60 ? "" : `, after ${followUp ? "this turn" : step}`;
      return spread(theme.fg("muted", ` Queued${when}: ${oneLine(text)}`), edit, width - 1);
    });
    if (queued.length > QUEUED_LINES) lines.unshift(theme.fg("dim", ` ${queued.length - QUEUED_LINES} more queued`));
    return [...lines, ...this.editor.render(width)];
  }

  hints(): Hint[] {
    const { status, held, spec } = this.#agent;
    const enter = keyOf("tui.input.submit");
    const clear: Hint = [keyOf("app.clear"), this.editor.getText() ? "clear" : "interrupt"];
    if (this.editor.isShellMode) return [[enter, "run"], clear, backHint()];
    if (this.#cancelShell && !this.editor.getText()) return [[clear[0], "cancel the command"], backHint()];
    const typing: Hint[] = isLive(status)
      ? [[enter, "steer"], [keyOf("app.message.followUp"), "follow up", "minor"], clear]
      : [[enter, status === "idle" ? "send" : "continue"]];
    if (held) typing.splice(1, 0, ["/handoff", "return it"]);
    return [...typing, backHint(held && !spec.held ? "let it go on" : "back")];
  }

  handleInput(data: string): void {
    const { editor } = this;
    if (pressed(data, "app.clear")) return this.#clear();
    if (pressed(data, "app.message.dequeue")) return this.#unqueue();
    if (!pressed(data, "app.message.followUp")) return editor.handleInput(data);
    const text = editor.getExpandedText().trim();
    editor.setText("");
    this.#submit(text, true);
  }

  leave(): void {
    const { commands, memory } = this.#screen.board;
    this.#hasLeft = true;
    memory.drafts.set(this.#agent, this.editor.getExpandedText());
    if (!this.#agent.spec.held) commands.hold(this.#agent, false);
  }

  get #cancelShell(): (() => void) | undefined {
    return this.#screen.board.shells.get(this.#agent)?.cancel;
  }

  #clear(): void {
    if (this.editor.getText()) this.editor.setText("");
    else if (this.#cancelShell) this.#cancelShell();
    else this.#interrupt();
  }

  #submit(text: string, followUp: boolean, budget?: number): void {
    if (!text) return;
    this.#screen.attempt(async () => {
      try {
        await this.#perform(text, followUp, budget);
        this.editor.addToHistory(text);
      } catch (error) {
        this.#restore([text]);
        throw error;
      }
    });
  }

  async #perform(text: string, followUp: boolean, budget?: number): Promise<void> {
    const { board } = this.#screen;
    const { commands, connection } = board;
    const agent = this.#agent;
    if (!this.#cancelShell) board.shells.delete(agent);
    const [, marks, script] = /^(!!?)\s*([^\s!][^]*)$/.exec(text) ?? [];
    if (script) {
      this.#screen.transcriptOf(agent).follow();
      await startShell(board, agent, script, marks === "!!");
      // An agent that ended would take its worktree away from under the command.
      return this.#hold();
    }
    const [, command, note] = /^\/([\w:-]+)(?:\s+([^]*))?$/.exec(text) ?? [];
    if (command === "model") return pickModel(this.#screen, agent, note ?? "");
    if (command === "handoff") {
      commands.handBack(agent, note);
      const below = agent.unsettledBelow;
      if (below > 0)
        connection.now.ctx.ui.notify(`${agent.name} hands off after the ${counted(below, "agent")} under it.`);
      return this.#screen.close();
    }
    if (command && (!note || isCommand(connection.now.pi, command))) {
      throw new Error(`/${command} belongs to the main conversation. The commands here are /handoff and /model.`);
    }
    const question = budget === undefined && budgetQuestion(agent);
    if (question) return this.#askForBudget(question, text);
    const sending = commands.message(agent, text, { followUp, budget, author: "person" });
    // Hold the agent before its next step. An agent that was just ending is open again only after the wait.
    this.#hold();
    await sending;
    this.#hold();
    this.#screen.transcriptOf(agent).follow();
  }

  #hold(): void {
    if (!this.#hasLeft) this.#screen.board.commands.hold(this.#agent, true);
  }

  #askForBudget(question: string, text: string): void {
    this.#restore([text]);
    const answer = (dollars: string): void => {
      const budget = parseDollars(dollars);
      this.#ask(undefined);
      this.editor.setText("");
      this.#submit(text, false, budget);
    };
    this.#ask({ title: () => "New budget", text: question, answer });
  }

  /** As in pi, what was queued comes back to the editor. */
  #interrupt(): void {
    if (!isLive(this.#agent.status)) return;
    this.#unqueue();
    this.#screen.board.commands.interrupt(this.#agent);
  }

  #unqueue(): void {
    const { state, commands } = this.#screen.board;
    const queued = state.agents.unreadMail(this.#agent).filter(isYours);
    if (queued.length === 0) return;
    commands.withdraw(this.#agent, queued);
    this.#restore(queued.map(({ text }) => plain(text)));
  }

  #restore(texts: string[]): void {
    this.editor.setText([...texts, this.editor.getExpandedText()].filter(Boolean).join("\n\n"));
    if (this.#hasLeft) this.#screen.board.memory.drafts.set(this.#agent, this.editor.getExpandedText());
  }
}
