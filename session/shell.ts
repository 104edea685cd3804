/** A command that the person types in the drive view. It runs where the agent's files are, and is not confined. */
import {
  type BashOperations,
  DEFAULT_MAX_BYTES,
  SettingsManager,
  createLocalBashOperations,
  truncateTail,
} from "@earendil-works/pi-coding-agent";
import { messageOf, plain } from "../format.ts";
import type { Up } from "../supervisor/runner.ts";
import type { ShellRun } from "./cues.ts";
import type { Detail, Launch, Settings } from "./launch.ts";

const REPORT_MS = 50;

export interface ShellSite {
  cwd: string;
  settings: Pick<Settings, "shellPath" | "shellCommandPrefix">;
  /** In place of the local shell. */
  operations?: BashOperations;
}

/** The shell that the user's `shellPath` setting names. Only pi's settings manager expands a leading `~` in it. */
export const localShell = (shellPath?: string): BashOperations =>
  createLocalBashOperations({ shellPath: SettingsManager.inMemory({ shellPath }).getShellPath() });

/** Reports the end of the output as it grows. Never rejects: a command that cannot start ends with the cause. */
export async function runShell(
  command: string,
  { cwd, settings, operations = localShell(settings.shellPath) }: ShellSite,
  signal: AbortSignal,
  report: (run: ShellRun) => void,
): Promise<void> {
  const decoder = new TextDecoder();
  let text = "";
  let timer: NodeJS.Timeout | undefined;
  const send = (end?: ShellRun["end"]): void => {
    clearTimeout(timer);
    timer = undefined;
    const { content, truncated } = truncateTail(plain(text).trimEnd());
    report({ command, output: content, isCut: truncated, end });
  };
  const onData = (bytes: Buffer): void => {
    text = (text + decoder.decode(bytes, { stream: true })).slice(-2 * DEFAULT_MAX_BYTES);
    timer ??= setTimeout(send, REPORT_MS);
  };
  try {
    const script = [settings.shellCommandPrefix, command].filter(Boolean).join("\n");
    const { exitCode } = await operations.exec(script, cwd, { onData, signal });
    send({ exitCode: exitCode ?? undefined, isCancelled: signal.aborted });
  } catch (error) {
    if (!signal.aborted) text += messageOf(error);
    send({ exitCode: signal.aborted ? undefined : 1, isCancelled: signal.aborted });
  }
}

/** What the host sends a worker. Without a `command`, it cancels the one with this id. */
export interface ShellOrder {
  id: string;
  command?: string;
}

/** Runs the person's commands in a remote agent's clone. They are reported like a tool call with the order's id. */
export class WorkerShell {
  readonly #site: ShellSite;
  readonly #send: (message: Up) => void;
  readonly #stopped: AbortSignal;
  readonly #running = new Map<string, AbortController>();

  constructor({ cwd, inherited }: Launch, send: (message: Up) => void, stopped: AbortSignal) {
    this.#site = { cwd, settings: inherited.settings };
    this.#send = send;
    this.#stopped = stopped;
  }

  take(order: unknown): void {
    const { id, command } = order as ShellOrder;
    if (command === undefined) return this.#running.get(id)?.abort();
    const cancel = new AbortController();
    this.#running.set(id, cancel);
    void runShell(command, this.#site, AbortSignal.any([cancel.signal, this.#stopped]), (run) => {
      if (run.end) this.#running.delete(id);
      const detail: Detail = { kind: "tool", callId: id, result: { content: [], details: run } };
      this.#send({ type: "detail", detail });
    });
  }
}
