import { dirname, isAbsolute } from "node:path";
import type { Result } from "../../domain.ts";
import type { Down, Runner, Start, Up } from "../../supervisor/runner.ts";
import { messageOf } from "../../format.ts";
import { lazily } from "../../system/lazy.ts";
import { asLetter } from "../../prompts/mail.ts";
import { confinedPrompt } from "../../session/confinement/confinement.ts";
import type { Launch } from "../../session/launch.ts";
import type { Reaper } from "../../system/reaper.ts";
import { isOffMachine } from "../../session/runners.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import type { MailAllowance } from "../allowance.ts";
import type { Backend, Backends } from "./backends.ts";
import { withContextFiles } from "../spawn/bounds.ts";
import type { Capabilities } from "../spawn/capabilities.ts";
import {
  type AgentConfig,
  type TreeAgent,
  configOf,
  directoryOf,
  worktreeOwnerOf,
  mayFollowWork,
  isConfined,
} from "../config.ts";
import type { PiConnection } from "../connection.ts";
import { roleOf, withRemember } from "../memory/memory.ts";
import { Pacer } from "./pacer.ts";
import { toolsFor, withStandIn } from "../policy/equipment.ts";
import type { Policy } from "../policy/policy.ts";
import type { HostSide } from "../policy/side.ts";
import { readWorktreeSettings } from "../settings.ts";
import type { UserSetup } from "../setup.ts";
import type { Transcripts } from "../files/transcripts.ts";
import type { Trust } from "../spawn/trust.ts";

interface Parts {
  connection: PiConnection;
  supervisor: Pick<Supervisor<AgentConfig>, "find" | "tree">;
  backends: Pick<Backends, "get">;
  capabilities: Capabilities;
  policy: Policy;
  trust: Pick<Trust, "project">;
  transcripts: Pick<Transcripts, "reopen" | "pathOf">;
  setup: UserSetup;
  reaper: Reaper;
  allowance: Pick<MailAllowance, "fit">;
}

type Task = Pick<Launch, "role" | "forkRole" | "contract">;

/** Turns the journaled config of an agent into a launch, and starts the launch on the agent's runner. */
export class Launcher {
  readonly #parts: Parts;
  readonly pacer = new Pacer();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  readonly run: Runner<AgentConfig> = (start, toSupervisor) => {
    const { policy, supervisor, backends, allowance } = this.#parts;
    const agent = supervisor.find(start.id);
    const side = policy.open(start, toSupervisor);
    const send = (message: Up): void => {
      if (message.type === "exit") policy.close(start.id, side);
      toSupervisor(message);
    };
    const early: Down[] = [];
    let down = (message: Down): void => void early.push(message);
    const launch = async (): Promise<void> => {
      const backend = await backends.get(start.config.runner);
      const launched = await this.#prepare(agent, start, { backend, side, send });
      await this.pacer.wait();
      if (early.some(({ type }) => type === "stop")) return send({ type: "exit", exit: { kind: "terminated" } });
      down = backend.run(launched, send);
      for (const message of early) down(message);
    };
    launch().catch((error: unknown) => send({ type: "exit", exit: { kind: "fatal", cause: messageOf(error) } }));
    return (message) => {
      if (side.takes(message)) return;
      down(message.type === "mail" ? { ...message, letters: allowance.fit(agent, message.letters) } : message);
    };
  };

  async #prepare(
    agent: TreeAgent,
    start: Start<AgentConfig>,
    { backend, side, send }: { backend: Backend; side: HostSide; send: (message: Up) => void },
  ): Promise<Start<Launch>> {
    const { connection, supervisor, capabilities, policy, setup, transcripts, allowance } = this.#parts;
    const { worktree, thinking, skills, contract, fork } = start.config;
    if (backend.enter) await backend.enter(agent, send);
    else if (worktree || worktreeOwnerOf(agent) || mayFollowWork(agent))
      await (await lazily(() => import("./worktrees.ts"))).enterWorktree(agent, supervisor.tree, send);
    await connection.ready();
    const task = {
      role: systemRoleOf(agent, connection),
      forkRole: fork ? roleOf(agent, connection) : undefined,
      contract,
    };
    const confined = isConfined(agent) && (await this.#confine(agent, task, send));
    const attachment = await connection.withMcpServers(start.config.tools);
    const { inheritor } = setup;
    const { userExtensions } = inheritor;
    const sections = Object.entries(inheritor.sections).filter(
      ([name]) => (fork && agent.depth === 1) || name === "mcp_servers",
    );
    const config: Launch = {
      cwd: directoryOf(agent),
      thinking,
      ...withRemember(agent, toolsFor(agent, { attachment, capabilities, policy, userExtensions })),
      ...backend.equip?.(start.model, userExtensions),
      hooks: policy.hooksFor(agent),
      mustDeliver: Boolean(contract?.verify ?? start.config.apply),
      skills,
      sections: Object.fromEntries(sections),
      ...task,
      ...confined,
      mainSessionId: attachment.ctx.sessionManager.getSessionId(),
      entries: start.resume || fork ? transcripts.reopen(agent) : [],
      inherited: withContextFiles(agent, inheritor.get()),
    };
    const inputs = allowance
      .fit(agent, start.inputs.map(asLetter))
      .flatMap((letter): Result[] => (letter.kind === "result" ? [letter.result] : []));
    const launched = { ...start, config, inputs, mail: allowance.fit(agent, start.mail) };
    return isOffMachine(start.config) ? withStandIn(launched, agent, side, policy) : launched;
  }

  /** Gets the agent's worktree ready for work, and returns what keeps the agent in it. */
  async #confine(
    agent: TreeAgent,
    task: Task,
    send: (message: Up) => void,
  ): Promise<Task & Pick<Launch, "confinement">> {
    const { confinementOf, pathFor, prepareWorktree } = await lazily(() => import("./confinement.ts"));
    const { connection, setup, reaper, transcripts, trust } = this.#parts;
    await connection.ready();
    const { inheritor } = setup;
    const { settings, skills } = inheritor.get();
    const wanted = readWorktreeSettings(inheritor.userSettings, trust.project ? settings : inheritor.userSettings);
    const confinement = confinementOf(agent, wanted, dirname(transcripts.pathOf(agent)));
    if (!confinement) return task;
    await prepareWorktree(agent, confinement, { reaper, shellPath: settings.shellPath, send, skills });
    const { role, forkRole } = confinedPrompt(confinement, directoryOf(agent), task);
    const { contract } = task;
    // An absolute path may name the user's checkout.
    const output = contract?.output && isAbsolute(contract.output) && pathFor(agent, contract.output);
    return { role, forkRole, confinement, contract: output ? { ...contract, output } : contract };
  }
}

/** A fork keeps its parent's system prompt, which providers have cached, and is told its own role with its task. */
function systemRoleOf(agent: TreeAgent, connection: PiConnection): string {
  if (!agent.parent) return "";
  return configOf(agent).fork ? systemRoleOf(agent.parent, connection) : roleOf(agent, connection);
}
