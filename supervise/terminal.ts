import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { CustomEditor, type ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import { type Component, isKeyRelease } from "@earendil-works/pi-tui";
import { ROOT, isLive } from "../domain.ts";
import type { AgentEvent } from "../supervisor/events.ts";
import { counted, messageOf, someOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { asLetter } from "../prompts/mail.ts";
import { focusedIn } from "../session/pi-private.ts";
import type { MailDetails } from "../session/receipts.ts";
import { Attention } from "./attention.ts";
import { Board, type ViewServices } from "./board.ts";
import { type CallRenderers, callRenderers } from "./calls.ts";
import { type CardOptions, mailCards } from "./cards.ts";
import { DrivePage } from "./drive-page.ts";
import { TextPage } from "./pager.ts";
import { type Page, Screen } from "./screen.ts";
import { pressed, pressedBack, wrap } from "./text.ts";
import { TreePage } from "./tree-page.ts";
import { renderWidget } from "./widget.ts";

/** Events share a frame for this long, and clocks move once a second. */
const FRAME_MS = 50;
const TICK_MS = 1000;
/** One Escape too many would interrupt the main conversation, and two would open `/tree`. */
const ESCAPE_GUARD_MS = 500;
/** Keys this close together are one burst of typing. */
const BURST_MS = 700;

/** Ties the views to pi's terminal, for one load of the extension. */
export class Terminal {
  readonly #services: ViewServices;
  readonly #ui: ExtensionUIContext;
  readonly #board: Board;
  readonly #leaveCard: (details: MailDetails) => void;
  readonly #isKept: boolean;
  #screen?: Screen;
  #closedAt = -Infinity;
  #typedAt = -Infinity;
  #frame?: NodeJS.Timeout;
  #tick?: NodeJS.Timeout;

  constructor(services: ViewServices, leaveCard: (details: MailDetails) => void) {
    const { state, connection } = services;
    const { pi, ctx, signal } = connection.now;
    const ui = (this.#ui = ctx.ui);
    this.#services = services;
    this.#leaveCard = leaveCard;
    this.#isKept = ctx.sessionManager.getSessionFile() !== undefined;
    this.#board = this.#showWidget();
    const refresh = (): void => this.#refresh();
    const confirmLeaving = (): Promise<{ cancel: boolean }> => this.#confirmLeaving();
    const attention = new Attention(ui, this.#board.tui);
    const onApprovals = (): void => {
      attention.update(state.approvals.pending);
      refresh();
    };
    state.approvals.on("change", onApprovals);
    for (const entry of ctx.sessionManager.getBranch())
      if (entry.type === "message") this.#board.noteMessage(entry.message);
    const undo = [
      state.agents.subscribe((event) => this.#observe(event)),
      ui.onTerminalInput((data) => (this.#isStray(data) || this.#intercepts(data) ? { consume: true } : undefined)),
      pi.on("tool_execution_end", ({ toolName }) =>
        toolName === "bash" ? this.#board.branches.recheckAll() : undefined,
      ),
      pi.on("message_update", ({ message }) => this.#board.noteMessage(message)),
      pi.on("message_end", ({ message }) => {
        this.#board.noteMessage(message, true);
        this.#showScriptMail(message);
      }),
      pi.on("session_before_switch", confirmLeaving),
      pi.on("session_before_fork", confirmLeaving),
    ];
    signal.addEventListener("abort", () => {
      this.#screen?.close();
      for (const each of undo) each();
      state.approvals.off("change", onApprovals);
      attention.update([]);
      clearTimeout(this.#frame);
      clearTimeout(this.#tick);
    });
    onApprovals();
  }

  mail(details: MailDetails | undefined, options: CardOptions): Component {
    return mailCards(this.#board, details?.mail ?? [], options);
  }

  tool(name: string): CallRenderers {
    return callRenderers(this.#board, name);
  }

  showTree(showsCosts: boolean): void {
    this.#board.branches.recheckAll();
    this.showPage((screen) => new TreePage(screen, showsCosts));
  }

  drive(agent: TreeAgent): void {
    this.showPage((screen) => new DrivePage(screen, agent));
  }

  showText(title: string, text: string): void {
    this.showPage((screen) => new TextPage(screen, title, (width) => wrap(text, width)));
  }

  /** pi has given the terminal back by now. */
  sayGoodbye(): void {
    const { agents, root } = this.#services.state;
    const paused = this.#board.paused.length;
    const wereStopped = agents
      .unreadMail(root)
      .some((letter) => letter.kind === "result" && letter.result.reason === "terminated");
    if (paused > 0)
      process.stdout.write(`${counted(paused, "agent")} paused. Reopen with pi -c, then /agents resume.\n`);
    else if (wereStopped && !this.#isKept)
      process.stdout.write("The agents were stopped, as this session is not kept.\n");
  }

  /** A widget's factory is also the only way to get pi's TUI object. */
  #showWidget(): Board {
    let made: Board | undefined;
    this.#ui.setWidget("agents", (tui, theme) => {
      const board = (made = new Board(this.#services, tui, theme));
      return { render: (width) => renderWidget(board, width, tui.terminal.rows), invalidate() {} };
    });
    if (!made) throw new Error("pi did not draw the widget.");
    return made;
  }

  showPage(pageOn: (screen: Screen) => Page): void {
    if (this.#screen) return this.#screen.push(pageOn(this.#screen));
    const display = {
      expanded: this.#ui.getToolsExpanded(),
      hidesThinking: this.#services.connection.now.pi.getSettings().hideThinkingBlock ?? false,
    };
    this.#ui
      .custom<void>(
        (_tui, _theme, _keys, done) => {
          const screen = new Screen(this.#board, display, () => {
            this.#screen = undefined;
            this.#closedAt = performance.now();
            done();
          });
          screen.push(pageOn(screen));
          return (this.#screen = screen);
        },
        { overlay: true, overlayOptions: { width: "100%", maxHeight: "100%", row: 0, col: 0 } },
      )
      .catch((error: unknown) => this.#services.connection.warn(messageOf(error)));
  }

  #observe(event: AgentEvent): void {
    const { tree } = this.#services.state.agents;
    this.#board.observe(event);
    this.#screen?.observe(event);
    if (this.#screen || event.type !== "detail") this.#refresh();
    // A result that goes to a dependent agent is never mail here, so it gets a card of its own.
    const result = event.type === "settled" && event.to === ROOT ? tree.get(event.id)?.result : undefined;
    if (result?.status === "done" && tree.isPromised(result)) this.#leaveCard({ mail: [asLetter(result)] });
  }

  /** A result that a script waited for gets its own card too, since the script's result only names the letter. */
  #showScriptMail(message: AgentMessage): void {
    const { agentLetters = [], mail } = {
      ...(message.role === "toolResult" && (message.details as Partial<MailDetails>)),
    };
    const mailbox = this.#services.state.agents.tree.mailOf(this.#services.state.root);
    const letters = mail ? [] : agentLetters.flatMap((id) => mailbox.get(id) ?? []);
    if (letters.length > 0) this.#leaveCard({ mail: letters });
  }

  #refresh(): void {
    this.#frame ??= setTimeout(() => {
      this.#frame = undefined;
      this.#board.tui.requestRender();
      clearTimeout(this.#tick);
      if (this.#working().some(({ status }) => isLive(status)))
        this.#tick = setTimeout(() => this.#refresh(), TICK_MS - FRAME_MS);
    }, FRAME_MS);
  }

  #working(): TreeAgent[] {
    return [...this.#services.state.agents.tree.unsettled].filter(({ status }) => status !== "paused");
  }

  /** A dialog of pi's can take the focus in mid-sentence. The Enter that was to end the message must not answer the dialog. */
  #isStray(data: string): boolean {
    if (!this.#screen || isKeyRelease(data)) return false;
    const now = performance.now();
    const { focused } = this.#screen;
    if (!focused && now - this.#typedAt > BURST_MS) return false;
    const isEnter = pressed(data, "tui.select.confirm");
    const isMove = pressed(data, "tui.select.up") || pressed(data, "tui.select.down");
    // Moving through the dialog's choices shows that the person has seen the dialog.
    this.#typedAt = !focused && (isMove || isEnter) ? -Infinity : now;
    return !focused && isEnter;
  }

  /** Only keys that are on their way to pi's own editor: dialogs, pickers and completions keep theirs. */
  #intercepts(data: string): boolean {
    const editor = focusedIn(this.#board.tui);
    if (isKeyRelease(data) || !(editor instanceof CustomEditor) || editor.isShowingAutocomplete()) return false;
    const isEscape = pressedBack(data) || pressed(data, "app.clear");
    if (isEscape && performance.now() - this.#closedAt < ESCAPE_GUARD_MS) return true;
    const opens =
      pressed(data, "tui.editor.cursorDown") && !editor.getText() && this.#services.state.root.children.length > 0;
    if (opens && !this.#screen) this.showTree(false);
    return opens;
  }

  async #confirmLeaving(): Promise<{ cancel: boolean }> {
    const names = this.#working().map(({ name }) => name);
    if (names.length === 0) return { cancel: false };
    const fate = this.#isKept ? "Leaving pauses them until you reopen this session." : "Leaving stops them.";
    return { cancel: !(await this.#ui.confirm("Leave this session?", `Still at work: ${someOf(names, 5)}. ${fate}`)) };
  }
}
