import { isDeepStrictEqual } from "node:util";
import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { CallHost, Dialog, DialogAnswer, Verdict } from "./launch.ts";

export type Ask = (dialog: Dialog, signal: AbortSignal) => Promise<DialogAnswer>;

/** pi's four dialogs, all put to one function. A dialog that fails or is withdrawn counts as refused. */
export function dialogsBy(
  ask: Ask,
  turnSignal: () => AbortSignal | undefined,
): Pick<ExtensionUIContext, Dialog["kind"]> {
  const open = (dialog: Dialog, { signal, timeout }: ExtensionUIDialogOptions = {}): Promise<DialogAnswer> => {
    const signals = [signal, turnSignal(), timeout ? AbortSignal.timeout(timeout) : undefined];
    return ask(dialog, AbortSignal.any(signals.filter((each) => each !== undefined))).catch(() => undefined);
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
  };
}

/**
 * A child's UI: its dialogs and notices go to the host, and the rest, such as widgets, goes nowhere.
 * What the person has just `answered` is not put to them again.
 */
export function childUI(
  silent: ExtensionUIContext,
  call: CallHost,
  turnSignal: () => AbortSignal | undefined,
  answered: Verdict["answered"] = [],
): ExtensionUIContext {
  const ask: Ask = async (dialog, signal) => {
    const index = answered.findIndex((earlier) => isDeepStrictEqual(earlier.dialog, dialog));
    return index < 0 ? call("dialog", dialog, signal) : answered.splice(index, 1)[0]?.answer;
  };
  return {
    ...silent,
    ...dialogsBy(ask, turnSignal),
    notify: (message, level) => void call("notify", { message, level }).catch(() => {}),
  };
}

/** An agent gives up its run slot to ask the person. It takes one again only once all of the call's guards are through. */
export function watchApprovals(call: CallHost): {
  call: CallHost;
  regainSlot: (signal?: AbortSignal) => Promise<void>;
} {
  let hasAsked = false;
  return {
    async call(name, args, signal) {
      const answer = await call(name, args, signal);
      hasAsked ||= name === "dialog" || (name === "vet" && (answer as Verdict).answered.length > 0);
      return answer;
    },
    async regainSlot(signal) {
      if (hasAsked) await call("seat", null, signal);
      hasAsked = false;
    },
  };
}
