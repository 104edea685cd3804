/**
 * Node compiles a function when it first runs, which makes a session's first agents start far more slowly than later
 * ones. So while pi is idle, a few throwaway agents run through the same code. They have a supervisor of their own and
 * a scripted model, and reach no provider, no extension and no file of the session.
 */
import { setImmediate } from "node:timers/promises";
import { type AssistantMessage, createFauxCore, fauxAssistantMessage, fauxToolCall } from "@earendil-works/pi-ai";
import type { Extension, ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Letter } from "../domain.ts";
import { modelName } from "../format.ts";
import { Frontmatter } from "../presets/frontmatter.ts";
import { toPreset } from "../presets/preset.ts";
import { describeMail } from "../prompts/mail.ts";
import { childRunner } from "../session/child.ts";
import { FACT_RULES } from "../session/facts.ts";
import { HOOKS, type HostCalls } from "../session/launch.ts";
import { blankExtension, handle } from "../session/pi-private.ts";
import { Supervisor } from "../supervisor/supervisor.ts";
import { Reaper } from "../system/reaper.ts";
import type { AgentConfig, TreeAgent } from "./config.ts";
import { MemoryJournal } from "./files/memory-journal.ts";
import { Policy } from "./policy/policy.ts";
import type { Backend } from "./run/backends.ts";
import { Launcher } from "./run/launcher.ts";
import { UserSetup } from "./setup.ts";
import { Spawner } from "./spawn/spawner.ts";

/** The session's own parts, which a rehearsal only reads. */
export type RehearsalParts = Omit<
  ConstructorParameters<typeof Spawner>[0] & ConstructorParameters<typeof Launcher>[0],
  "supervisor" | "backends" | "policy" | "setup" | "reaper"
>;

const TASK = { prompt: "Rehearse." };
const CHILDREN = 5;

/** Runs sessions on a model whose first reply starts some children and waits for them. */
function scriptedBackend(): Backend {
  const faux = createFauxCore({ tokenSize: { min: 20, max: 20 } });
  const model = faux.getModel();
  const spawns = Array.from({ length: CHILDREN }, () => fauxToolCall("create_agent", TASK));
  const replies = [
    fauxAssistantMessage([...spawns, fauxToolCall("wait_for_agent", {})], { stopReason: "toolUse" }),
    ...Array.from({ length: CHILDREN + 1 }, () => fauxAssistantMessage("Done.")),
  ];
  // Each reply lets pi handle keys first.
  faux.setResponses(replies.map((reply) => (): Promise<AssistantMessage> => setImmediate(reply)));
  const runtime = {
    streamSimple: faux.streamSimple,
    getModel: () => model,
    getPhysicalModel: () => model,
    hasConfiguredAuth: () => true,
  };
  const modelRuntime = runtime as unknown as ModelRuntime;
  const run = childRunner({ modelRuntime, reaper: new Reaper(), isShared: true });
  return {
    run: (start, send) => run({ ...start, model: modelName(model), config: { ...start.config, extensions: [] } }, send),
  };
}

/** Takes the place of the user's extensions, and does nothing. */
function idleExtension(): Extension {
  const extension = blankExtension("<agent-tree-rehearsal>");
  for (const event of ["tool_call", ...HOOKS]) handle(extension, event, () => {});
  return extension;
}

export async function rehearse(parts: RehearsalParts): Promise<void> {
  const { connection, models, allowance } = parts;
  const supervisor: Supervisor<AgentConfig> = new Supervisor({
    journal: new MemoryJournal(),
    factRules: FACT_RULES,
    runner: (start, send) => launcher.run(start, send),
    serve,
  });
  const backend = scriptedBackend();
  const setup = new UserSetup(connection);
  const extensions = setup.inheritor.userExtensions.all.length > 0 ? [idleExtension()] : [];
  const policy = new Policy({
    connection,
    models: models.runtime,
    userExtensions: () => ({ all: extensions, shared: extensions, worktreeTools: [] }),
    mayCall: () => false,
    ask: () => Promise.resolve(undefined),
    tell() {},
  });
  const own = { ...parts, supervisor, policy, setup, reaper: new Reaper(), backends: { get: async () => backend } };
  const spawner = new Spawner(own);
  const launcher = new Launcher(own);
  const preset = toPreset(Frontmatter.of("---\nspawning: true\n---\n") as Frontmatter, "rehearsal.md", "bundled");

  async function spawn(parent: TreeAgent): Promise<string> {
    return (await spawner.spawn(parent, TASK, { preset })).agent.id;
  }

  async function wait(caller: TreeAgent): Promise<Letter[]> {
    await spawner.settledFor(caller);
    const { letters } = await supervisor.claim(undefined, { as: caller.id });
    return allowance.fit(caller, letters, "script");
  }

  /** Only these calls are answered. The session's own tools would act on its real agents. */
  async function serve(caller: TreeAgent, call: string, args: unknown, signal: AbortSignal): Promise<unknown> {
    if (call === "hooks") return policy.hooksFor(caller);
    if (call === "hook") return policy.filter(caller, args as never, signal);
    if (call === "vet") return policy.vet(caller, args as never, signal);
    if (call !== "tool") return undefined;
    const { name } = args as Parameters<HostCalls["tool"]>[0];
    const text = name === "create_agent" ? await spawn(caller) : describeMail(await wait(caller));
    return { content: [{ type: "text", text }] };
  }

  connection.now.signal.addEventListener("abort", () => void supervisor.pause());
  await spawn(supervisor.tree.root);
  await wait(supervisor.tree.root);
}
