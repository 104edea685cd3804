import { parseArgs } from "@earendil-works/pi-coding-agent";
import { selectTools } from "../presets/tools.ts";
import type { Socket } from "./attachment.ts";
import { type AgentConfig, type TreeAgent, configOf } from "./config.ts";

/** Off by default in pi, and no more than `read` can do. */
export const SEARCH_TOOLS = ["grep", "find", "ls"];
export const DISCOVERY_TOOLS = ["codemode", "tool_search"];

/** Which tools an agent may have. They only ever narrow on the way down the tree. */
export class Capabilities {
  /** Stands in for the main conversation's active tools while a role, such as a team's leader, has narrowed those. */
  rootTools?: string[];
  readonly #socket: Socket;

  constructor(socket: Socket) {
    this.#socket = socket;
  }

  /** What the agent itself can call at this moment. */
  toolsOf(agent: TreeAgent): string[] {
    if (!agent.parent) return this.#rootTools();
    const ceiling = new Set(this.ceilingOf(agent.parent));
    return configOf(agent).tools.filter((name) => ceiling.has(name) || this.#audienceOf(name) === "children");
  }

  /** The most that a child of this agent may have. */
  ceilingOf(agent: TreeAgent): string[] {
    const own = this.toolsOf(agent);
    const tools = own.includes("bash") && this.isGitOurs() ? [...own, "git"] : own;
    if (!tools.includes("read")) return tools;
    const search = agent.parent ? this.#searchToolsBelow(agent.parent, configOf(agent)) : this.#rootSearchTools();
    return [...new Set([...tools, ...search])];
  }

  /**
   * A new child's tools, and those of its preset that it cannot have. A `twin` is a fork that can share its parent's
   * cached prefix, if it declares just what its parent does.
   */
  choose(
    parent: TreeAgent,
    rules: AgentConfig["toolRules"],
    wants: { spawning: boolean; asking: boolean; twin: boolean },
  ): { tools: string[]; dropped: string[] } {
    const offered = rules.tools ? this.ceilingOf(parent) : this.toolsOf(parent);
    const { tools, dropped } = selectTools(
      rules,
      offered.filter((name) => !this.#audienceOf(name)),
    );
    const chosen = new Set(tools);
    const isWanted = (name: string): boolean =>
      chosen.has(name) ||
      (this.#audienceOf(name) === "parents" && wants.spawning) ||
      (wants.twin && (name === "handoff" || this.#audienceOf(name) === "children"));
    const asking = wants.asking && !wants.twin && rules.tools?.length !== 0;
    const own = this.#socket.now.tools.flatMap(({ name, audience }) => (asking && audience === "children" ? name : []));
    const allowed = selectTools({ disallowedTools: rules.disallowedTools }, [...offered.filter(isWanted), ...own]);
    if (wants.twin && allowed.tools.length !== this.toolsOf(parent).length)
      return this.choose(parent, rules, { ...wants, twin: false });
    return { tools: allowed.tools, dropped };
  }

  /** Of tools that only its added extensions have, those that neither the user nor a preset above it rules out. */
  admit(agent: TreeAgent, names: string[]): string[] {
    if (!agent.parent) {
      const { tools, excludeTools, noTools } = parseArgs(process.argv.slice(2));
      const known = new Set(this.#socket.now.pi.getAllTools().map(({ name }) => name));
      return tools || excludeTools || noTools ? [] : names.filter((name) => !known.has(name));
    }
    return selectTools(configOf(agent).toolRules, this.admit(agent.parent, names)).tools;
  }

  /** The tools that an agent with these can reach without their being declared, as the main conversation does. */
  onDemand(tools: string[]): string[] {
    const declared = new Set(this.#socket.now.pi.getActiveTools());
    return this.#reachedBy(tools).filter((name) => !declared.has(name));
  }

  /** Whether `git` in an agent's tools means the reading tool of this package, and not an extension's own. */
  isGitOurs(): boolean {
    return !this.#socket.now.pi.getAllTools().some(({ name }) => name === "git");
  }

  mayCall(agent: TreeAgent, name: string): boolean {
    if (name === "handoff" && agent.held) return true;
    return (
      this.toolsOf(agent).includes(name) ||
      (configOf(agent).extensions.length > 0 && this.admit(agent, [name]).length > 0)
    );
  }

  #audienceOf(name: string): string | undefined {
    return this.#socket.now.tools.find((tool) => tool.name === name)?.audience;
  }

  #rootTools(): string[] {
    const active = this.rootTools ?? this.#socket.now.pi.getActiveTools();
    return [...new Set([...active, ...this.#reachedBy(active)])];
  }

  /** What scripts and searches can get at, if `tools` has either. */
  #reachedBy(tools: string[]): string[] {
    if (!tools.some((name) => DISCOVERY_TOOLS.includes(name))) return [];
    const all = this.#socket.now.pi.getAllTools();
    return all.flatMap(({ name, exposure }) => (exposure === "codemode" || exposure === "deferred" ? name : []));
  }

  /** `--tools` and `--exclude-tools` unregister what they leave out. */
  #rootSearchTools(): string[] {
    const { pi } = this.#socket.now;
    const registered = new Set(pi.getAllTools().map(({ name }) => name));
    const modifiers = [...(pi.getSettings().defaultTools ?? []), ...(parseArgs(process.argv.slice(2)).tools ?? [])];
    return SEARCH_TOOLS.filter((name) => registered.has(name) && !modifiers.includes(`-${name}`));
  }

  #searchToolsBelow(parent: TreeAgent, { toolRules: { disallowedTools } }: AgentConfig): string[] {
    return selectTools(
      { disallowedTools },
      this.ceilingOf(parent).filter((name) => SEARCH_TOOLS.includes(name)),
    ).tools;
  }
}
