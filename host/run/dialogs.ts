import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import { EventEmitter } from "eventemitter3";
import { oneLine, pathOf, plain } from "../../format.ts";
import type { Dialog, DialogAnswer } from "../../session/launch.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import type { PiConnection } from "../connection.ts";
import type { AgentConfig, TreeAgent } from "../config.ts";

/** A child's dialog that waits for the person at the terminal. The child wrote the text, so clean the text before showing it. */
export interface Approval {
  agent: TreeAgent;
  dialog: Dialog;
  since: number;
  answer(value: DialogAnswer): void;
}

/** Brings dialogs to the person: queued in the terminal, straight to an RPC client, and refused without a UI. */
export class Dialogs extends EventEmitter<{ change: [] }> {
  /** Oldest first. A dialog is withdrawn when its agent stops. */
  readonly pending: Approval[] = [];
  readonly #connection: PiConnection;
  readonly #supervisor: Supervisor<AgentConfig>;
  readonly #refused = new WeakMap<TreeAgent["currentTask"], string[]>();

  constructor(connection: PiConnection, supervisor: Supervisor<AgentConfig>) {
    super();
    this.#connection = connection;
    this.#supervisor = supervisor;
  }

  /** The dialogs that were refused since the agent was spawned or continued. */
  refusedOf(agent: TreeAgent): string[] {
    return this.#refused.get(agent.currentTask) ?? [];
  }

  async ask(agent: TreeAgent, dialog: Dialog, signal: AbortSignal): Promise<DialogAnswer> {
    const { ctx } = await this.#connection.ready();
    if (signal.aborted) return undefined;
    if (!ctx.hasUI || (dialog.kind === "custom" && (ctx.mode !== "tui" || !dialog.draw))) {
      const asked = oneLine(dialog.kind === "confirm" ? `${dialog.title} ${dialog.message}` : dialog.title);
      this.#refused.set(agent.currentTask, [...new Set([...this.refusedOf(agent), asked])]);
      return undefined;
    }
    const answer =
      ctx.mode === "tui" && agent.parent ? this.#queue(agent, dialog, signal) : this.#show(agent, dialog, signal);
    return this.#supervisor.block(agent, "approval", answer);
  }

  /** An agent's question that its parent has left to the person. Undefined if nobody answers. */
  async askForText(agent: TreeAgent, title: string, signal: AbortSignal): Promise<string | undefined> {
    const { ctx } = await this.#connection.ready();
    const answer = ctx.hasUI && (await this.ask(agent, { kind: "input", title }, signal));
    return typeof answer === "string" ? answer : undefined;
  }

  #queue(agent: TreeAgent, dialog: Dialog, signal: AbortSignal): Promise<DialogAnswer> {
    return new Promise((resolve) => {
      const answer = (value: DialogAnswer): void => {
        if (!this.pending.includes(approval)) return;
        this.pending.splice(this.pending.indexOf(approval), 1);
        resolve(value);
        this.emit("change");
      };
      const approval: Approval = { agent, dialog, since: Date.now(), answer };
      signal.addEventListener("abort", () => answer(undefined));
      this.pending.push(approval);
      this.emit("change");
    });
  }

  /** A reload leaves an open dialog unanswered, so the dialog is shown again. */
  async #show(agent: TreeAgent, dialog: Dialog, signal: AbortSignal): Promise<DialogAnswer> {
    const title = plain(agent.parent ? `${pathOf(agent)} asks: ${dialog.title}` : dialog.title);
    for (;;) {
      const attachment = await this.#connection.ready();
      const either = AbortSignal.any([signal, attachment.signal]);
      if (signal.aborted) return undefined;
      const withdrawn = new Promise<undefined>((resolve) => either.addEventListener("abort", () => resolve(undefined)));
      const answer = await Promise.race([open(attachment.ctx.ui, { ...dialog, title }, either), withdrawn]);
      if (!attachment.signal.aborted) return answer;
    }
  }
}

function open(ui: ExtensionUIContext, dialog: Dialog, signal: AbortSignal): Promise<DialogAnswer> {
  if (dialog.kind === "confirm") return ui.confirm(dialog.title, plain(dialog.message), { signal });
  if (dialog.kind === "select") return ui.select(dialog.title, dialog.options, { signal });
  // Custom screens come only from agents' guards, and always go through the queue.
  if (dialog.kind === "custom") return Promise.resolve(undefined);
  return dialog.kind === "input"
    ? ui.input(dialog.title, dialog.placeholder, { signal })
    : ui.editor(dialog.title, dialog.prefill);
}
