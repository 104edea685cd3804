import { lazily } from "../../system/lazy.ts";
import { toolForbidden } from "../../prompts/policy.ts";
import { PARENT_LACKS_BASH } from "../../prompts/landing.ts";
import type { HostCalls, Verdict } from "../../session/launch.ts";
import { isOffMachine } from "../../session/runners.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import { outOfBoundsReason } from "../spawn/bounds.ts";
import type { Capabilities } from "../spawn/capabilities.ts";
import { type AgentConfig, type TreeAgent, configOf, isConfined } from "../config.ts";
import type { PiConnection } from "../connection.ts";
import type { Landings } from "../landing/landings.ts";
import { isRemembering, remember } from "../memory/memory.ts";
import type { Dialogs } from "./dialogs.ts";
import { notifyFor } from "../policy/context.ts";
import type { Policy } from "../policy/policy.ts";
import { isSpawnTool } from "../policy/withholding.ts";
import { rosterOf } from "../roster.ts";
import type { UserSetup } from "../setup.ts";

type Handlers = {
  [Name in keyof HostCalls]: (
    args: Parameters<HostCalls[Name]>[0],
  ) => ReturnType<HostCalls[Name]> | Promise<ReturnType<HostCalls[Name]>>;
};

interface Parts {
  connection: PiConnection;
  supervisor: Pick<Supervisor<AgentConfig>, "acquireSlot">;
  capabilities: Capabilities;
  policy: Policy;
  dialogs: Pick<Dialogs, "ask">;
  landings: Pick<Landings, "open" | "deliver" | "checked">;
  setup: Pick<UserSetup, "inheritor">;
}

/** Answers a child's call. What it may do is decided here, and never by the child. */
export async function serve(
  parts: Parts,
  caller: TreeAgent,
  name: string,
  args: unknown,
  signal: AbortSignal,
): Promise<unknown> {
  const { connection, capabilities, policy, dialogs, landings } = parts;
  const { ctx, tools } = await connection.withExtensions();
  const handlers: Handlers = {
    vet: (call) => vet(parts, caller, call, signal),
    hooks: () => policy.hooksFor(caller),
    hook: (event) => policy.filter(caller, event, signal),
    prepare: (call) => policy.prepare(caller, call),
    borrow(call) {
      // The `git` tool and the check run as commands of the user's own `bash`.
      const config = configOf(caller);
      const mayUseBash = (): boolean => config.contract?.verify !== undefined || capabilities.mayCall(caller, "git");
      const isForUs = call.name === "bash" && !isOffMachine(config) && mayUseBash();
      const refusal = !isForUs && policy.refusalOf(caller, call);
      if (refusal) throw new Error(refusal);
      return policy.borrow(caller, call, signal);
    },
    nextStep: (callId) => policy.nextStep(caller, callId, signal),
    nestedEnded: (ending) => policy.nestedEnded(caller, ending),
    lock: ({ callId, path }) => policy.sideOf(caller).lock(callId, path),
    unlock: (callId) => policy.sideOf(caller).unlock(callId),
    admit: (own) =>
      capabilities.admit(
        caller,
        own.flatMap((tool) => (isSpawnTool(tool) ? [] : tool.name)),
      ),
    dialog: (dialog) => dialogs.ask(caller, dialog, signal),
    cacheWarming: () => parts.setup.inheritor.cacheWarming,
    open: ({ hasMail }) => landings.open(caller, hasMail),
    deliver: ({ misses }) => landings.deliver(caller, misses),
    checked: (report) => landings.checked(caller, report),
    roster: () => rosterOf(caller),
    notify: ({ message, level }) => notifyFor(ctx.ui, caller, message, level),
    tool({ name, input, callId }) {
      if (isRemembering(caller, name)) return remember(parts, caller, input);
      const own = tools.find((tool) => tool.name === name);
      if (!own || own.audience === "main" || !capabilities.mayCall(caller, name)) throw new Error(toolForbidden(name));
      return own.run(input, { caller, signal, callId });
    },
  };
  if (!Object.hasOwn(handlers, name)) throw new Error(`There is no call "${name}".`);
  return handlers[name as keyof Handlers](args as never);
}

/** Why the agent may not make this call, whatever the guards say. A check is the parent's command, not the agent's. */
function refusalOf(
  { capabilities, policy }: Parts,
  caller: TreeAgent,
  call: Parameters<HostCalls["vet"]>[0],
): string | undefined {
  const { parent } = caller;
  if (call.isCheck && parent && configOf(caller).contract?.verify)
    return capabilities.toolsOf(parent).includes("bash") ? undefined : PARENT_LACKS_BASH;
  return isRemembering(caller, call.name) ? undefined : policy.refusalOf(caller, call);
}

async function vet(
  parts: Parts,
  caller: TreeAgent,
  call: Parameters<HostCalls["vet"]>[0],
  signal: AbortSignal,
): Promise<Verdict> {
  const { connection, policy, supervisor } = parts;
  await connection.withMcpServers([call.name]);
  const reason = refusalOf(parts, caller, call) ?? outOfBoundsReason(caller, call);
  if (reason) return { block: { block: true, reason } };
  if (isConfined(caller)) await (await lazily(() => import("./confinement.ts"))).worktreeReady(caller, call.input);
  const verdict = await policy.vet(caller, call, signal);
  // An agent gives up its run slot to ask the person, and takes one again only once all of the call's guards are through.
  if (!verdict.block && caller.status !== "running") await supervisor.acquireSlot(caller);
  return verdict;
}
