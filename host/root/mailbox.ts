import type {
  AgentSettledEvent,
  BeforeAgentStartEvent,
  BeforeAgentStartEventResult,
  BoundaryResult,
  ExtensionContext,
  TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import { type Letter, ROOT } from "../../domain.ts";
import type { AgentEvent } from "../../supervisor/events.ts";
import { pausedRoster } from "../../prompts/status.ts";
import { type MailMessage, mailMessage } from "../../session/mail-message.ts";
import { ToolReceipts, lettersIn, lettersOf } from "../../session/receipts.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import { reportersOf } from "../../supervisor/tree.ts";
import type { MailAllowance } from "../allowance.ts";
import type { AgentConfig, TreeAgent } from "../config.ts";
import type { PiConnection } from "../connection.ts";

/** How often to look again while pi is busy with something that ends without an event, such as a compaction. */
const RETRY_MS = 25;
/** How long a typed prompt may take to start its run. Waking pi during that time would make it refuse the prompt. */
const PROMPT_START_MS = 500;

interface Parts {
  connection: PiConnection;
  supervisor: Supervisor<AgentConfig>;
  allowance: Pick<MailAllowance, "fit">;
  journal: { readOnly?: string };
}

/**
 * The main conversation's end of its mailbox. Mail never waits in pi's own queues, which Escape empties: it is handed
 * over only at the moments when pi stores it at once.
 */
export class RootMailbox {
  readonly receipts = new ToolReceipts();
  readonly #parts: Parts;
  readonly #root: TreeAgent;
  /** The letters sent to start a run that has not begun yet. pi may delay that run, but does not drop it. */
  readonly #inTransit = new Set<string>();
  /** The letters that started the current run. */
  #waking: string[] = [];
  #entriesSeen = 0;
  #isRunning = false;
  #promptedAt = -Infinity;
  #timer?: NodeJS.Timeout;
  #mustMentionPaused = true;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#root = parts.supervisor.tree.root;
  }

  observe(event: AgentEvent): void {
    if (event.type === "mail" && event.id === ROOT) this.wakeSoon();
  }

  prompted(): void {
    this.#promptedAt = performance.now();
  }

  runStarting(event: BeforeAgentStartEvent): BeforeAgentStartEventResult | undefined {
    this.#isRunning = true;
    // Reclaim here too, since a run that pi failed to store never settles.
    this.#reclaim();
    this.#waking = event.messageType === "custom" ? lettersOf(event.message.details) : [];
    for (const id of this.#waking) this.#inTransit.delete(id);
    const paused = this.#mustMentionPaused ? reportersOf(this.#root).filter(({ status }) => status === "paused") : [];
    this.#mustMentionPaused = false;
    const cue = { kind: "paused" as const, names: paused.map(({ name }) => name) };
    const reminder: Letter[] =
      paused.length > 0
        ? [{ id: "", from: ROOT, kind: "message", author: "supervisor", text: pausedRoster(paused), cue }]
        : [];
    const message = this.#take(reminder);
    return message && { message };
  }

  async turnEnded(event: TurnEndEvent, ctx: ExtensionContext): Promise<BoundaryResult | undefined> {
    if (event.outcome !== "completed") return undefined;
    // Without a UI, pi exits when this run ends.
    if (!ctx.hasUI && event.toolResults.length === 0) await this.#awaitMail(ctx.signal);
    // Mail that would start no turn must not prolong a run that has given its answer.
    if (ctx.hasUI && event.toolResults.length === 0 && !this.#parts.supervisor.rootMail.isDue()) return undefined;
    const message = ctx.signal?.aborted ? undefined : this.#take();
    return message && { entries: [...event.entries, { type: "custom_message", ...message }], continue: true };
  }

  runSettled({ aborted }: AgentSettledEvent): void {
    const { supervisor } = this.#parts;
    this.#isRunning = false;
    this.#promptedAt = -Infinity;
    this.#reclaim();
    // Mail that pi could not store, as on a full disk, would wake it again and again. It waits for the next prompt.
    const isUnstored = this.#waking.some((id) => supervisor.tree.mailOf(this.#root).has(id));
    if (aborted || isUnstored) supervisor.rootMail.mute();
    supervisor.rootMail.turnEnded(aborted);
    this.wakeSoon();
  }

  /** Counts as delivered whatever has reached the transcript, on any of its branches. */
  confirm(): void {
    const { supervisor, connection } = this.#parts;
    if (supervisor.tree.mailOf(this.#root).size === 0) return;
    const entries = connection.now.ctx.sessionManager.getEntries();
    const letters = lettersIn(entries.slice(this.#entriesSeen));
    this.#entriesSeen = entries.length;
    for (const id of letters) this.#inTransit.delete(id);
    supervisor.rootMail.confirm(letters);
  }

  wakeSoon(delayMs = 0): void {
    if (this.#timer || !this.#parts.supervisor.rootMail.isDue()) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#wake();
    }, delayMs);
  }

  /** Returns to the mailbox the letters that an earlier run took and that never reached the transcript. */
  #reclaim(): void {
    const { supervisor } = this.#parts;
    this.confirm();
    const unconfirmed = [...supervisor.tree.mailOf(this.#root).keys()].filter((id) => !this.#inTransit.has(id));
    supervisor.rootMail.putBack(unconfirmed);
  }

  #wake(): void {
    const { connection, supervisor } = this.#parts;
    // A run that starts while the session shuts down would outlive the session.
    if (!connection.current || connection.current.ending.aborted || !supervisor.rootMail.isDue()) return;
    const { pi, ctx } = connection.current;
    // A run that is under way gets its mail at a turn boundary, or calls this again as it settles.
    if (this.#isRunning && !ctx.isIdle()) return;
    if (!ctx.isIdle() || performance.now() - this.#promptedAt < PROMPT_START_MS) return this.wakeSoon(RETRY_MS);
    const message = this.#take();
    if (!message) return;
    for (const { id } of message.details.mail) this.#inTransit.add(id);
    pi.sendMessage(message, { triggerTurn: true });
  }

  #take(also: Letter[] = []): MailMessage | undefined {
    const { supervisor, allowance, journal } = this.#parts;
    const letters = journal.readOnly ? [] : [...allowance.fit(this.#root, supervisor.rootMail.take()), ...also];
    return letters.length > 0 ? mailMessage(letters) : undefined;
  }

  async #awaitMail(signal: AbortSignal | undefined): Promise<void> {
    const { supervisor } = this.#parts;
    const isOver = (): boolean => Boolean(signal?.aborted) || this.#root.liveBelow === 0 || supervisor.rootMail.isDue();
    supervisor.rootMail.turnEnded(false);
    if (isOver()) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const check = (): void => (isOver() ? resolve() : undefined);
    const unsubscribe = supervisor.subscribe(({ type }) => type !== "progress" && type !== "detail" && check());
    signal?.addEventListener("abort", check);
    await promise;
    signal?.removeEventListener("abort", check);
    unsubscribe();
  }
}
