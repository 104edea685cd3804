import { dirname, isAbsolute } from "node:path";
import type { Down, Result, Runner, Start, Up } from "../domain.ts";
import { messageOf } from "../format.ts";
import { lazily } from "../lazy.ts";
import { asLetter } from "../prompts/mail.ts";
import { childRunner } from "../session/child.ts";
import { confinedPrompt } from "../session/confinement.ts";
import type { Launch } from "../session/launch.ts";
import { lineage } from "../supervisor/tree.ts";
import {
  type AgentConfig,
  type RunnerName,
  type TreeAgent,
  configOf,
  directoryOf,
  landlordOf,
  mayFollowWork,
} from "./config.ts";
import { fitFor } from "./allowance.ts";
import { withContextFiles } from "./bounds.ts";
import type { Host } from "./host.ts";
import { Pacer } from "./pacer.ts";
import { providerSourcesFor, toolsFor, withStandIn } from "./policy/equipment.ts";
import type { HostSide } from "./policy/side.ts";
import type { Remote } from "./remote.ts";
import { readWorktreeSettings } from "./settings.ts";

type Task = Pick<Launch, "role" | "forkRole" | "contract">;

/** Turns the journaled config of an agent into a launch, and starts that on the agent's runner. */
export class Launcher {
  readonly #host: Host;
  readonly #pacer = new Pacer();
  #remote?: Promise<Remote>;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Throws at spawn what would otherwise fail at the start. */
  async check({ runner, worktree, cwd }: Pick<AgentConfig, "runner" | "worktree" | "cwd">): Promise<void> {
    await this.#runnerNamed(runner);
    if (worktree) await (await lazily(() => import("./worktrees.ts"))).checkRepository(cwd);
    if (runner === "remote") await (await this.remote).check(cwd);
  }

  /** Loaded on first use. */
  get remote(): Promise<Remote> {
    return (this.#remote ??= lazily(() => import("./remote.ts")).then(({ Remote }) => new Remote(this.#host)));
  }

  async close(): Promise<void> {
    await (await this.#remote)?.close();
  }

  readonly run: Runner<AgentConfig> = (start, toSupervisor) => {
    const { policy, supervisor } = this.#host;
    const agent = supervisor.find(start.id);
    const side = policy.open(start, toSupervisor);
    const send = (message: Up): void => {
      if (message.type === "exit") policy.close(start.id, side);
      toSupervisor(message);
    };
    const early: Down[] = [];
    let down = (message: Down): void => void early.push(message);
    const launch = async (): Promise<void> => {
      const [runner, launched] = await Promise.all([
        this.#runnerNamed(start.config.runner),
        this.#prepare(agent, start, send, side),
      ]);
      await this.#pacer.wait();
      if (early.some(({ type }) => type === "stop")) return send({ type: "exit", exit: { kind: "terminated" } });
      down = runner(launched, send);
      for (const message of early) down(message);
    };
    launch().catch((error: unknown) => send({ type: "exit", exit: { kind: "fatal", cause: messageOf(error) } }));
    return (message) => {
      if (side.takes(message)) return;
      down(message.type === "mail" ? { ...message, letters: fitFor(this.#host, agent, message.letters) } : message);
    };
  };

  #runnerNamed(name: RunnerName): Promise<Runner<Launch>> {
    const { modelRuntime, reaper } = this.#host;
    if (name === "local") return Promise.resolve(childRunner({ modelRuntime, reaper, isShared: true }));
    if (name === "process")
      return lazily(() => import("../session/process.ts")).then(({ processRunner }) =>
        processRunner(modelRuntime, reaper),
      );
    if (name === "remote") return this.remote.then(({ run }) => run);
    throw new Error(`There is no runner "${String(name)}".`);
  }

  async #prepare(
    agent: TreeAgent,
    start: Start<AgentConfig>,
    send: (message: Up) => void,
    side: HostSide,
  ): Promise<Start<Launch>> {
    const host = this.#host;
    const { runner, worktree, thinking, role, skills, contract, fork } = start.config;
    if (runner === "remote") await (await this.remote).enter(agent, send);
    else if (worktree || landlordOf(agent) || mayFollowWork(agent))
      await (await lazily(() => import("./worktrees.ts"))).enterWorktree(agent, host.supervisor.tree, send);
    const task = { role: systemRoleOf(agent), forkRole: fork ? role : undefined, contract };
    const isConfined = lineage(agent).some(({ facts }) => facts.worktree);
    const confined = isConfined && (await this.#confine(agent, task, send));
    const attachment = await host.socket.connected(start.config.tools);
    const { capabilities, inheritor, policy, modelRuntime } = host;
    const { userExtensions } = inheritor;
    const sections = Object.entries(inheritor.sections).filter(
      ([name]) => (fork && agent.depth === 1) || name === "mcp_servers",
    );
    const config: Launch = {
      cwd: directoryOf(agent),
      thinking,
      ...toolsFor(agent, { attachment, capabilities, policy, userExtensions }),
      providerSources:
        runner === "process" ? await providerSourcesFor(start.model, modelRuntime, userExtensions) : undefined,
      hooks: policy.hooksFor(agent),
      locksFiles: runner === "process",
      skills,
      sections: Object.fromEntries(sections),
      ...task,
      ...confined,
      mainSessionId: attachment.ctx.sessionManager.getSessionId(),
      entries: start.resume || fork ? host.transcripts.reopen(agent) : [],
      inherited: withContextFiles(agent, inheritor.get()),
    };
    const inputs = fitFor(host, agent, start.inputs.map(asLetter)).flatMap((letter): Result[] =>
      letter.kind === "result" ? [letter.result] : [],
    );
    const launched = { ...start, config, inputs, mail: fitFor(host, agent, start.mail) };
    return runner === "remote" ? withStandIn(launched, agent, side, policy) : launched;
  }

  /** Gets the agent's worktree ready for work, and returns what keeps the agent in it. */
  async #confine(
    agent: TreeAgent,
    task: Task,
    send: (message: Up) => void,
  ): Promise<Task & Pick<Launch, "confinement">> {
    const { confinementOf, pathFor, prepareWorktree } = await lazily(() => import("./confinement.ts"));
    await this.#host.socket.ready();
    const { inheritor, reaper, transcripts, trust } = this.#host;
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
function systemRoleOf(agent: TreeAgent): string {
  if (!agent.parent) return "";
  return configOf(agent).fork ? systemRoleOf(agent.parent) : configOf(agent).role;
}
