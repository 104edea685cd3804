import { existsSync } from "node:fs";
import type { UserBashEventResult } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";
import { isSettled } from "../domain.ts";
import { messageOf } from "../format.ts";
import { type TreeAgent, configOf, directoryOf } from "../host/config.ts";
import { userRan } from "../prompts/shell.ts";
import type { ShellRun } from "../session/cues.ts";
import { detailIn } from "../session/launch.ts";
import { contextWith, emitterTo, extensionsOf } from "../session/pi-private.ts";
import { isOffMachine } from "../session/runners.ts";
import { type ShellOrder, runShell } from "../session/shell.ts";
import type { Board } from "./board.ts";
import { keyOf } from "./text.ts";

/** `!command` and `!!command` in the drive view. */

type Report = (run: ShellRun) => void;

/** The user's extensions may run the command themselves, or elsewhere, as they may for pi's own `!`. */
function askExtensions(
  { connection }: Board,
  command: string,
  cwd: string,
  isPrivate: boolean,
): Promise<UserBashEventResult | undefined> {
  const { ctx } = connection.now;
  const emitter = emitterTo(ctx, extensionsOf(ctx), contextWith(ctx, { cwd }));
  return emitter.emitUserBash({ type: "user_bash", command, cwd, excludeFromContext: isPrivate });
}

function runOnWorker(
  { state, commands }: Board,
  agent: TreeAgent,
  command: string,
  signal: AbortSignal,
  report: Report,
): void {
  const id = nanoid();
  if (!commands.sendDetail(agent, { id, command } satisfies ShellOrder))
    throw new Error(`${agent.name} is on no worker now. Send it a message first.`);
  let latest: ShellRun = { command, output: "" };
  const update = (run: ShellRun): void => {
    if (latest.end) return;
    if (run.end) unsubscribe();
    report((latest = run));
  };
  // The end is not awaited from the worker, which may be gone.
  const giveUp = (): void => update({ ...latest, end: { isCancelled: true } });
  const unsubscribe = state.agents.subscribe((event) => {
    if (event.id !== agent.id) return;
    const detail = detailIn(event);
    if (detail?.kind === "tool" && detail.callId === id) update(detail.result.details as ShellRun);
    else if (event.type === "settled" || event.type === "restarted") giveUp();
  });
  signal.addEventListener("abort", () => {
    try {
      if (!latest.end) commands.sendDetail(agent, { id } satisfies ShellOrder);
    } catch {
      // The session is closing, and the command ends with the agent's run.
    }
    giveUp();
  });
}

/** Starts the command where the agent's files are. Unless it is private, the agent reads the output with its next turn. */
export async function startShell(board: Board, agent: TreeAgent, command: string, isPrivate: boolean): Promise<void> {
  const { commands, connection, shells, tui } = board;
  const cwd = directoryOf(agent);
  if (shells.get(agent)?.cancel) throw new Error(`A command is already running. ${keyOf("app.clear")} cancels it.`);
  // What is written in a worktree during a check is dropped afterwards.
  if (agent.progress.stage)
    throw new Error(`The work of ${agent.name} is being checked or landed. Interrupt it first.`);
  if (isSettled(agent.status) && agent.facts.worktree && !existsSync(cwd))
    throw new Error(`${agent.name} has ended, and its worktree is closed. A message opens it again.`);
  if (configOf(agent).worktree && !agent.facts.worktree) throw new Error(`${agent.name} has no worktree yet.`);

  const cancel = new AbortController();
  const signal = AbortSignal.any([cancel.signal, connection.now.signal]);
  const report: Report = (run) => {
    shells.set(agent, { run, isPrivate, cancel: run.end ? undefined : () => cancel.abort() });
    tui.requestRender();
    if (!run.end || isPrivate) return;
    try {
      commands.inform(agent, userRan({ ...run, ...run.end }), { cue: { kind: "shell", run } });
      shells.delete(agent);
    } catch (error) {
      connection.warn(`${agent.name} was not told of the command: ${messageOf(error)}`);
    }
  };
  report({ command, output: "" });
  try {
    const { result, operations } = (await askExtensions(board, command, cwd, isPrivate)) ?? {};
    if (result) {
      const { output, exitCode, cancelled, truncated } = result;
      report({ command, output, isCut: truncated, end: { exitCode, isCancelled: cancelled } });
    } else if (!isOffMachine(configOf(agent))) {
      void runShell(command, { cwd, settings: connection.now.pi.getSettings(), operations }, signal, report);
    } else if (operations)
      throw new Error("An extension runs your commands in its own way, which it cannot do on a worker.");
    else runOnWorker(board, agent, command, signal, report);
  } catch (error) {
    shells.delete(agent);
    throw error;
  }
}
