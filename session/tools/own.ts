import {
  type BashOperations,
  type BashSpawnHook,
  type SettingsManager,
  type ToolDefinition,
  createBashToolDefinition,
  createEditToolDefinition,
  createLocalBashOperations,
  createWriteToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { confinedCommand } from "../confinement/confinement.ts";
import type { CallHost, Launch } from "../launch.ts";
import { fileOf } from "./calls.ts";

/** pi's `bash`, in the agent's sandbox if it has one, and with processes that can be found again. */
export function ownBash({ cwd, confinement }: Launch, settings: SettingsManager, hook?: BashSpawnHook): ToolDefinition {
  const commandPrefix = settings.getShellCommandPrefix();
  const shellPath = settings.getShellPath();
  if (!confinement)
    return createBashToolDefinition(cwd, { commandPrefix, shellPath, spawnHook: hook }) as ToolDefinition;
  const local = createLocalBashOperations({ shellPath });
  const operations: BashOperations = {
    async exec(command, directory, options) {
      const confined = { command: await confinedCommand(confinement, command), cwd: directory, env: options.env ?? {} };
      // The hook records the outer shell, whose process group holds the sandbox too.
      const shell = hook?.(confined) ?? confined;
      return local.exec(shell.command, shell.cwd, { ...options, env: shell.env });
    },
  };
  return createBashToolDefinition(cwd, { commandPrefix, operations }) as ToolDefinition;
}

/** `edit` and `write` for a subprocess. They lock through the host, since pi's file queue covers only one process. */
export function lockingTools(
  { cwd }: Launch,
  call: CallHost,
  replacementOf: (tool: string) => ToolDefinition | undefined,
): ToolDefinition[] {
  const builtIn = [createEditToolDefinition(cwd), createWriteToolDefinition(cwd)] as ToolDefinition[];
  return builtIn
    .map((tool) => replacementOf(tool.name) ?? tool)
    .map((tool) => ({
      ...tool,
      async execute(callId, input, signal, ...rest) {
        const path = fileOf(undefined, cwd, (input as { path?: unknown }).path);
        try {
          await call("lock", { path, callId }, signal);
          return await tool.execute(callId, input, signal, ...rest);
        } finally {
          call("unlock", callId).catch(() => {});
        }
      },
    }));
}
