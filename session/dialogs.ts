import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { CallHost, Dialog, DialogAnswer } from "./launch.ts";

/** A child's UI: its dialogs and notices go to the host, and the rest, such as widgets, goes nowhere. */
export function childUI(
  silent: ExtensionUIContext,
  call: CallHost,
  turnSignal: () => AbortSignal | undefined,
): ExtensionUIContext {
  const ask = (dialog: Dialog, { signal, timeout }: ExtensionUIDialogOptions = {}): Promise<DialogAnswer> => {
    const signals = [signal, turnSignal(), timeout ? AbortSignal.timeout(timeout) : undefined];
    return call("dialog", dialog, AbortSignal.any(signals.filter((each) => each !== undefined))).catch(() => undefined);
  };
  const askText = async (dialog: Dialog, options?: ExtensionUIDialogOptions): Promise<string | undefined> => {
    const answer = await ask(dialog, options);
    return typeof answer === "string" ? answer : undefined;
  };
  return {
    ...silent,
    confirm: async (title, message, options) => (await ask({ kind: "confirm", title, message }, options)) === true,
    select: (title, choices, options) => askText({ kind: "select", title, options: choices }, options),
    input: (title, placeholder, options) => askText({ kind: "input", title, placeholder }, options),
    editor: (title, prefill) => askText({ kind: "editor", title, prefill }),
    notify: (message, level) => void call("notify", { message, level }).catch(() => {}),
  };
}
