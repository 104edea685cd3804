import { type Agent, isLive } from "../domain.ts";
import { oneLine, pathOf } from "../format.ts";
import { toolForbidden } from "../prompts/policy.ts";
import { liveRoster } from "../prompts/status.ts";
import type { HostCalls } from "../session/launch.ts";
import { reportersOf } from "../supervisor/tree.ts";
import type { TreeAgent } from "./config.ts";
import { askMainGuards } from "./guards.ts";
import type { Host } from "./host.ts";
import { runTool } from "./tool.ts";

type Handlers = {
  [Name in keyof HostCalls]: (
    args: Parameters<HostCalls[Name]>[0],
  ) => ReturnType<HostCalls[Name]> | Promise<ReturnType<HostCalls[Name]>>;
};

/** The reminder that an agent gets after a compaction, if it has agents at work. */
export function rosterOf(owner: Agent): string | undefined {
  const live = reportersOf(owner).filter(({ status }) => isLive(status));
  return live.length > 0 ? liveRoster(live) : undefined;
}

/** Answers a child's call. What it may do is decided here, and never by the child. */
export async function serve(
  host: Host,
  caller: TreeAgent,
  name: string,
  args: unknown,
  signal: AbortSignal,
): Promise<unknown> {
  const { ctx, tools, runnable } = await host.socket.ready();
  const { capabilities } = host;
  const handlers: Handlers = {
    async vet(call) {
      await host.socket.connected([call.name]);
      if (!capabilities.mayCall(caller, call.name)) return { reason: toolForbidden(call.name), answered: [] };
      return askMainGuards(host, caller, call, signal);
    },
    seat: () => host.supervisor.seated(caller),
    admit: (names) => capabilities.admit(caller, names),
    dialog: (dialog) => host.dialogs.ask(caller, dialog, signal),
    roster: () => rosterOf(caller),
    // Every child would repeat what an extension says as it starts, so only what went wrong is passed on.
    notify: ({ message, level }) => {
      if (level === "warning" || level === "error") ctx.ui.notify(`${pathOf(caller)}: ${oneLine(message, 500)}`, level);
    },
    tool({ name, input, callId }) {
      const own = tools.find((tool) => tool.name === name);
      if (!capabilities.mayCall(caller, name) || own?.audience === "main") throw new Error(toolForbidden(name));
      if (own) return runTool(own, input, { host, caller, signal, callId });
      // The child's own instances of the user's guards have vetted it, so they are not asked twice.
      const borrowed = runnable().find((tool) => tool.name === name);
      if (!borrowed) throw new Error(toolForbidden(name));
      return borrowed.execute(callId, input, signal);
    },
  };
  if (!Object.hasOwn(handlers, name)) throw new Error(`There is no call "${name}".`);
  return handlers[name as keyof Handlers](args as never);
}
