import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Dialog, DialogAnswer } from "./launch.ts";

/** Whoever an extension's dialogs go to. */
export interface DialogTarget {
  ask(dialog: Dialog, signal: AbortSignal): Promise<DialogAnswer>;
  /** Aborting this signal closes any open dialog. */
  signal?: AbortSignal;
  /** The title for an extension's custom screen, which has none of its own. */
  subject?: string;
  /**
   * Set when an extension's custom screen got no answer, since a guard may mistake the `undefined` for consent. Cleared
   * if the extension then falls back on a plain dialog and that dialog is answered.
   */
  isUnanswered?: boolean;
}

/** pi's dialogs, all put to one target. A dialog that fails or is withdrawn counts as refused. */
export function dialogsFor(target: DialogTarget): Pick<ExtensionUIContext, Dialog["kind"]> {
  const open = async (dialog: Dialog, { signal, timeout }: ExtensionUIDialogOptions = {}): Promise<DialogAnswer> => {
    const signals = [signal, target.signal, timeout ? AbortSignal.timeout(timeout) : undefined];
    const either = AbortSignal.any(signals.filter((each) => each !== undefined));
    const answer = await target.ask(dialog, either).catch(() => undefined);
    if (answer !== undefined || dialog.kind === "custom") target.isUnanswered = answer === undefined;
    return answer;
  };
  const openText = async (dialog: Dialog, options?: ExtensionUIDialogOptions): Promise<string | undefined> => {
    const answer = await open(dialog, options);
    return typeof answer === "string" ? answer : undefined;
  };
  return {
    confirm: async (title, message, options) => (await open({ kind: "confirm", title, message }, options)) === true,
    select: (title, choices, options) => openText({ kind: "select", title, options: choices }, options),
    input: (title, placeholder = "", options) => openText({ kind: "input", title, placeholder }, options),
    editor: (title, prefill = "") => openText({ kind: "editor", title, prefill }),
    async custom(draw) {
      const answer = await open({ kind: "custom", title: target.subject ?? "an extension's screen", draw });
      return (typeof answer === "object" ? answer.value : undefined) as never;
    },
  };
}

/** A tool call in a few words, for a person. */
export function subjectOf(tool: string, input: unknown): string {
  const { command, path } = (input ?? {}) as Record<string, unknown>;
  const object = [command, path].find((value) => typeof value === "string");
  return object ? `${tool}: ${object}` : tool;
}
