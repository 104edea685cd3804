import type { ToolInfo } from "@earendil-works/pi-coding-agent";
import type { Down, Result, Runner, Start, Up } from "../domain.ts";
import { messageOf } from "../format.ts";
import { lazily } from "../lazy.ts";
import { asLetter } from "../prompts/mail.ts";
import { childRunner } from "../session/child.ts";
import type { HostTool, Launch } from "../session/launch.ts";
import { type AgentConfig, type RunnerName, type TreeAgent, configOf, directoryOf, landlordOf } from "./config.ts";
import type { Host } from "./host.ts";
import { Pacer } from "./pacer.ts";
import type { Remote } from "./remote.ts";
import { declarationOf } from "./tool.ts";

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

  readonly run: Runner<AgentConfig> = (start, send) => {
    const early: Down[] = [];
    let down = (message: Down): void => void early.push(message);
    const launch = async (): Promise<void> => {
      const [runner, launched] = await Promise.all([
        this.#runnerNamed(start.config.runner),
        this.#prepare(start, send),
      ]);
      await this.#pacer.wait();
      if (early.some(({ type }) => type === "stop")) return send({ type: "exit", exit: { kind: "terminated" } });
      down = runner(launched, send);
      for (const message of early) down(message);
    };
    launch().catch((error: unknown) => send({ type: "exit", exit: { kind: "fatal", cause: messageOf(error) } }));
    return (message) =>
      down(message.type === "mail" ? { ...message, letters: this.#host.results.expand(message.letters) } : message);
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

  async #prepare(start: Start<AgentConfig>, send: (message: Up) => void): Promise<Start<Launch>> {
    const host = this.#host;
    const agent = host.supervisor.find(start.id);
    const { worktree, thinking, role, skills, extensions, contract, fork } = start.config;
    if (start.config.runner === "remote") await (await this.remote).enter(agent, send);
    else if (worktree || landlordOf(agent))
      await (await lazily(() => import("./worktrees.ts"))).enterWorktree(agent, host.supervisor.tree, send);
    await host.socket.connected(start.config.tools);
    const tools = host.capabilities.toolsOf(agent);
    const sections = Object.entries(host.inheritor.sections).filter(
      ([name]) => (fork && agent.depth === 1) || name === "mcp_servers",
    );
    const config: Launch = {
      cwd: directoryOf(agent),
      thinking,
      role: systemRoleOf(agent),
      forkRole: fork ? role : undefined,
      tools,
      onDemand: host.capabilities.onDemand(tools),
      hostTools: this.#hostTools(tools),
      skills,
      extensions,
      sections: Object.fromEntries(sections),
      contract,
      entries: start.resume || fork ? host.transcripts.reopen(agent) : [],
      inherited: await host.inheritor.get(),
    };
    const inputs = host.results
      .expand(start.inputs.map(asLetter))
      .flatMap((letter): Result[] => (letter.kind === "result" ? [letter.result] : []));
    return { ...start, config, inputs, mail: host.results.expand(start.mail) };
  }

  /** Ours, and those that a child cannot load for itself: MCP tools, which share the parent's connections, and an SDK program's. */
  #hostTools(names: string[]): HostTool[] {
    const { pi, tools } = this.#host.socket.now;
    const wanted = new Set(names);
    const isBorrowed = ({ name, sourceInfo }: ToolInfo): boolean =>
      wanted.has(name) && /^(?:builtin:mcp$|<)/.test(sourceInfo.path);
    const borrowed = pi
      .getAllTools()
      .filter(isBorrowed)
      .map(({ sourceInfo, reachesTools, ...declaration }) => declaration);
    return [...borrowed, ...tools.filter(({ name }) => wanted.has(name)).map(declarationOf)];
  }
}

/** A fork keeps its parent's system prompt, which providers have cached, and is told its own role with its task. */
function systemRoleOf(agent: TreeAgent): string {
  if (!agent.parent) return "";
  return configOf(agent).fork ? systemRoleOf(agent.parent) : configOf(agent).role;
}
