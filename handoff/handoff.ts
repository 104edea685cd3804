import type { AgentMessage, ThinkingLevel } from "@earendil-works/pi-agent-core";
import {
  BorderedLoader,
  type ExtensionAPI,
  type ExtensionCommandContext,
  type ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { type Usage, addUsage } from "../domain.ts";
import { agentLine, descendantsOf, labelOf, messageOf, modelName, plain, someOf } from "../format.ts";
import { chooseModel } from "../models/choose.ts";
import { withAdvice, withoutAdvice } from "../prompts/advice.ts";
import { HANDOFF_WORDING } from "../prompts/handoff.ts";
import { notice } from "../prompts/frames.ts";
import { lettersIn } from "../session/receipts.ts";
import { fromPiUsage } from "../session/usage.ts";
import { checkText } from "../supervisor/checks.ts";
import { type Bill, writePrompt } from "./prompt.ts";
import type { Services } from "../host/services.ts";
import { limitEntries } from "../host/session-limits.ts";

type Parts = Pick<Services, "state" | "commands" | "connection" | "models">;

/** What the new session takes over. It is passed as a session entry, since nothing of this load outlives the switch. */
interface HandoffState {
  model: string;
  thinking: ThinkingLevel;
  bill?: Bill;
  limits?: { calls: number; spent: Usage };
}

interface Wiring {
  entryType: string;
  /** How to invoke `/handoff`. */
  command: () => string;
}

/**
 * Moves the main conversation to a fresh session. Only a command can start a session, so the tool stores a plan, and
 * runs the command once the current run has ended.
 */
export class Handoff {
  readonly #pi: ExtensionAPI;
  readonly #parts: Parts;
  readonly #entryType: string;
  readonly #command: Wiring["command"];
  /** `made`: the tool has returned. `cutShort`: the run was aborted for the handoff. `due`: the command is on its way. */
  #plan?: { prompt: string; model: string; stage: "made" | "cutShort" | "due" };
  /** The cost of writing the prompt. It is added to whichever session goes on, the old or the new. */
  #bill?: Bill;

  constructor(pi: ExtensionAPI, parts: Parts, { entryType, command }: Wiring) {
    this.#pi = pi;
    this.#parts = parts;
    this.#entryType = entryType;
    this.#command = command;
    // pi ends a run only if every tool call of the message asks it to, so abort if there were other calls.
    pi.on("turn_end", ({ toolResults }, ctx) => {
      if (this.#plan?.stage !== "made" || toolResults.length < 2 || ctx.signal?.aborted) return;
      this.#plan.stage = "cutShort";
      ctx.abort();
    });
    pi.on("agent_settled", ({ aborted }) => {
      if (!this.#plan || this.#plan.stage === "due") return;
      if (aborted && this.#plan.stage === "made") return this.#abandon();
      this.#plan.stage = "due";
      pi.sendUserMessage(command(), { expandPromptTemplates: true });
    });
  }

  /** Runs the `handoff` tool. Returns the new session's model. */
  async request(request: { prompt?: string; goal?: string; model?: string }, signal?: AbortSignal): Promise<string> {
    const { state, commands, connection, models } = this.#parts;
    const { tree } = state.agents;
    const { ctx } = connection.now;
    if (this.#plan) throw new Error("A handoff is already under way.");
    if (!request.prompt && !request.goal) throw new Error('Give "prompt", or a "goal" to have the prompt written.');
    checkText(request.prompt ? "prompt" : "goal", request.prompt ?? request.goal ?? "");
    const parent = modelName(ctx.model);
    const model = request.model ? chooseModel({ requested: request.model, parent }, models.choices()).model : parent;
    this.#checkNothingIsLeft();
    this.#checkResultsWereRead(ctx);
    commands.countCall();
    try {
      this.#plan = {
        prompt: request.prompt ?? (await this.#write(request.goal ?? "", ctx, signal)),
        model,
        stage: "made",
      };
      return model;
    } finally {
      if (this.#bill) commands.renew(tree.calls, addUsage(tree.carried, fromPiUsage(this.#bill.usage)));
      if (!this.#plan) this.#abandon();
    }
  }

  async command(goal: string, ctx: ExtensionCommandContext): Promise<void> {
    if (this.#parts.connection.hasScriptFailed) return;
    const plan = this.#plan?.stage === "due" ? this.#plan : undefined;
    const { tree } = this.#parts.state.agents;
    try {
      if (plan) this.#checkResultsWereRead(ctx);
      const limits = { calls: tree.calls, spent: addUsage(tree.carried, tree.root.total) };
      const prompt = plan?.prompt ?? (await this.#review(goal, ctx));
      if (!prompt?.trim()) return this.#abandon();
      await this.#switchSession(prompt, ctx, plan ? { model: plan.model, limits } : { model: modelName(ctx.model) });
    } catch (error) {
      // Once the session has been replaced, only pi can report an error.
      if (!this.#parts.connection.current) throw error;
      this.#abandon();
      if (goal && ctx.mode === "tui") ctx.ui.setEditorText(`${this.#command()} ${goal}`);
      const cause = withoutAdvice(messageOf(error));
      if (!plan) return this.#parts.connection.fail(cause);
      this.#parts.connection.warn(`No handoff. ${cause}`);
      const content = notice(HANDOFF_WORDING.failed(cause));
      this.#pi.sendMessage({ customType: this.#entryType, content, display: false }, { triggerTurn: true });
      await ctx.waitForIdle();
    }
  }

  /** Runs in the new session, as it starts. */
  async arrive(data: unknown): Promise<void> {
    const { model, thinking, bill, limits } = data as HandoffState;
    if (limits) this.#parts.commands.renew(limits.calls, limits.spent);
    if (bill) this.#pi.appendUsage(bill);
    const isCurrent = model === modelName(this.#parts.connection.now.ctx.model);
    if (!isCurrent) await this.#pi.setModel(this.#parts.models.find(model));
    this.#pi.setThinkingLevel(thinking);
  }

  /** Writes the new session's prompt and lets the person edit it. Undefined if the person cancels. */
  async #review(goal: string, ctx: ExtensionCommandContext): Promise<string | undefined> {
    if (!goal) throw new Error("Say what the new session is for: /handoff <goal>");
    checkText("goal", goal);
    await ctx.waitForIdle();
    this.#checkNothingIsLeft();
    const draft = await withLoader(ctx, (signal) => this.#write(goal, ctx, signal));
    return draft && ctx.hasUI ? ctx.ui.editor("Review the new session's first prompt", plain(draft)) : draft;
  }

  #write(goal: string, ctx: ExtensionContext, signal?: AbortSignal): Promise<string> {
    return writePrompt(this.#parts.models, ctx, goal, { signal, onBill: (bill) => (this.#bill = bill) });
  }

  async #switchSession(
    prompt: string,
    ctx: ExtensionCommandContext,
    carried: Pick<HandoffState, "model" | "limits">,
  ): Promise<void> {
    this.#checkNothingIsLeft();
    const state: HandoffState = { ...carried, thinking: this.#pi.getThinkingLevel(), bill: this.#bill };
    // The limits go where the spend that counts against them goes.
    const changedLimits = carried.limits ? limitEntries(ctx.sessionManager.getEntries()) : [];
    const { cancelled } = await ctx.newSession({
      parentSession: ctx.sessionManager.getSessionFile(),
      setup: (session) => {
        session.appendCustomEntry(this.#entryType, state);
        for (const { customType, data } of changedLimits) session.appendCustomEntry(customType, data);
        return Promise.resolve();
      },
      async withSession(next) {
        const { ui, hasUI } = next;
        // The conversation has just vanished from the screen, maybe without the person having asked for it.
        if (next.mode === "tui") ui.notify("Handed off to a fresh session. /resume reopens the old one.");
        const run = next.sendUserMessage(prompt);
        // Without a UI pi exits when the command returns.
        if (!hasUI) return run;
        run.catch((error: unknown) => {
          ui.setEditorText(plain(prompt));
          ui.notify(plain(messageOf(error)), "error");
        });
      },
    });
    if (cancelled) throw new Error("Another extension kept the session from being replaced.");
  }

  #abandon(): void {
    if (this.#bill) this.#pi.appendUsage(this.#bill);
    this.#plan = this.#bill = undefined;
  }

  /**
   * Throws if a wait in the same message as the handoff delivered results, which the handoff's prompt cannot include.
   */
  #checkResultsWereRead(ctx: ExtensionContext): void {
    const branch = ctx.sessionManager.getBranch();
    const call = branch.findLastIndex((entry) => entry.type === "message" && hasToolCalls(entry.message));
    const letters = new Set(lettersIn(branch.slice(call)));
    const senders = descendantsOf(this.#parts.state.root).filter(({ result }) => result && letters.has(result.letter));
    if (senders.length === 0) return;
    const cause = `The results of ${someOf(senders.map(labelOf))} are not read yet.`;
    throw new Error(withAdvice(cause, "Read them first, then hand off."));
  }

  #checkNothingIsLeft(): void {
    const { state, commands } = this.#parts;
    const { tree } = state.agents;
    commands.syncWithSession();
    const unsettled = [...tree.unsettled].map(agentLine);
    const unread = [...tree.mailOf(state.root).values()].flatMap((letter) =>
      letter.kind === "result" ? labelOf(letter.result) : [],
    );
    const causes = [
      unsettled.length > 0 && `These agents have not ended: ${someOf(unsettled)}. Wait for them, or stop them.`,
      unread.length > 0 && `The results of ${someOf(unread)} are not delivered yet. The next turn brings them.`,
    ].filter(Boolean);
    if (causes.length > 0) throw new Error(["A handoff now would leave work behind.", ...causes].join(" "));
  }
}

const hasToolCalls = (message: AgentMessage): boolean =>
  message.role === "assistant" && message.content.some(({ type }) => type === "toolCall");

/** In the terminal, shows that the prompt is being written, and lets Escape cancel that. */
async function withLoader(
  ctx: ExtensionContext,
  write: (signal?: AbortSignal) => Promise<string>,
): Promise<string | undefined> {
  if (ctx.mode !== "tui") return write();
  const { written } = await ctx.ui.custom<{ written: Promise<string | undefined> }>((tui, theme, _keys, done) => {
    const loader = new BorderedLoader(tui, theme, "Writing the new session's first prompt…");
    const written = write(loader.signal).catch((error: unknown) => {
      if (!loader.signal.aborted) throw error;
      return undefined;
    });
    const close = (): void => done({ written });
    written.then(close, close);
    return loader;
  });
  return written;
}
