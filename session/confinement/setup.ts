import { truncateTail } from "@earendil-works/pi-coding-agent";
import type { Up } from "../../supervisor/runner.ts";
import { setUpOnce, stopCopying } from "../../workspace/dependencies.ts";
import { sandboxProblem } from "../../workspace/sandbox.ts";
import { type Confinement, confinedCommand, isShell } from "./confinement.ts";
import type { Launch } from "../launch.ts";
import { localShell } from "../shell.ts";
import { type Reaper, markShells } from "../../system/reaper.ts";

/** What worktree setup needs from the machine that the agent runs on. */
export interface SetupContext {
  reaper: Reaper;
  shellPath?: string;
  send: (message: Up) => void;
  signal?: AbortSignal;
}

/** Whether commands run in the agent's worktree, and so need the project's dependencies. */
export const runsCommands = ({ tools, contract }: Pick<Launch, "tools" | "contract">): boolean =>
  tools.some(isShell) || contract?.verify !== undefined;

/** Tests whether the sandbox works, and records the outcome among the agent's facts. */
export async function noteSandbox({ sandbox }: Confinement, send: SetupContext["send"]): Promise<void> {
  const problem = sandbox ? await sandboxProblem() : "agentTree.sandbox is false";
  send({ type: "noted", facts: { sandbox: { isOn: !problem, problem } } });
}

/** Runs the user's setup command at the top of the worktree. Throws its output if it fails. */
export async function runSetup(
  confinement: Confinement,
  { reaper, shellPath, send, signal }: SetupContext,
): Promise<void> {
  const { setup, dir } = confinement;
  if (!setup) return;
  send({ type: "progress", progress: { activity: "setting up its worktree" } });
  const processes = reaper.track();
  const shell = markShells(processes)({
    command: await confinedCommand(confinement, setup),
    cwd: dir,
    env: process.env,
  });
  const output: Buffer[] = [];
  const options = { env: shell.env, signal, onData: (data: Buffer) => output.push(data) };
  const { exitCode } = await localShell(shellPath).exec(shell.command, dir, options).finally(processes.reap);
  if (exitCode === 0) return;
  const { content } = truncateTail(Buffer.concat(output).toString(), { maxBytes: 4000 });
  throw new Error(`agentTree.worktreeSetup failed with exit code ${exitCode}:\n${content}`.trim());
}

/** Sets up a worker's clone. Every remote run gets a new clone, with no dependencies copied into it. */
export async function prepareClone(
  { confinement, ...launch }: Pick<Launch, "tools" | "contract" | "confinement">,
  site: SetupContext,
): Promise<void> {
  if (!confinement || !runsCommands(launch)) return;
  await noteSandbox(confinement, site.send);
  if (!confinement.setup) return;
  await setUpOnce(confinement, () => runSetup(confinement, site)).finally(() => stopCopying(confinement));
}
