import type { ExtensionAPI, ToolInfo } from "@earendil-works/pi-coding-agent";
import { DISCOVERY_TOOLS, SEARCH_TOOLS, SHELLS, splitScope } from "../../presets/tool-names.ts";
import { type ToolRules, allowsAll, hasUnenforced, selectTools, withheldTools } from "../../presets/tools.ts";
import { NOTES } from "../../prompts/spawn.ts";
import { piArguments } from "../pi-arguments.ts";
import type { PiConnection } from "../connection.ts";
import { type TreeAgent, configOf } from "../config.ts";

/** Decides which tools an agent may have. The set only ever narrows on the way down the tree. */
export class Capabilities {
  /** Stands in for the main conversation's active tools while a role, such as a team's leader, has narrowed those. */
  rootTools?: string[];
  readonly #connection: PiConnection;
  #searchTools?: { among: ToolInfo[]; names: string[] };

  constructor(connection: PiConnection) {
    this.#connection = connection;
  }

  /** What the agent itself can call at this moment. */
  toolsOf(agent: TreeAgent): string[] {
    if (!agent.parent) return this.#rootTools();
    const ceiling = new Set(this.ceilingOf(agent.parent));
    return configOf(agent).tools.filter((name) => ceiling.has(name) || this.#audienceOf(name) === "children");
  }

  /** The most that a child of this agent may have. */
  ceilingOf(agent: TreeAgent): string[] {
    const tools = this.toolsOf(agent);
    const above = agent.parent ? this.ceilingOf(agent.parent) : this.#rootSearchTools();
    // Add the tools that can do no more than one that the agent has.
    const lesser = [
      ...(tools.includes("read") ? above.filter((name) => SEARCH_TOOLS.includes(name)) : []),
      ...(tools.includes("bash") && this.isGitOurs() ? ["git"] : []),
    ];
    const allowed = agent.parent ? this.#select({ ...configOf(agent).toolRules, tools: undefined }, lesser) : lesser;
    return [...new Set([...tools, ...allowed])];
  }

  /**
   * A new child's tools, with notes on those that it does not get. `twin` marks a fork that can share its parent's
   * cached prompt, provided that it declares exactly its parent's tools.
   */
  choose(
    parent: TreeAgent,
    rules: ToolRules,
    wants: { spawning: boolean; asking: boolean; twin: boolean },
  ): { tools: string[]; notes: string[] } {
    const offered = rules.tools ? this.ceilingOf(parent) : this.toolsOf(parent);
    const ordinary = offered.filter((name) => !this.#audienceOf(name));
    const chosen = new Set(this.#select(rules, ordinary));
    const isWanted = (name: string): boolean =>
      chosen.has(name) ||
      (this.#audienceOf(name) === "parents" && wants.spawning) ||
      (wants.twin && (name === "handoff" || this.#audienceOf(name) === "children"));
    const asking = wants.asking && !wants.twin && rules.tools?.length !== 0;
    const own = this.#connection.now.tools.flatMap(({ name, audience }) =>
      asking && audience === "children" ? name : [],
    );
    const wanted = new Set([...offered.filter(isWanted), ...this.#insteadOfShell(parent, rules, ordinary), ...own]);
    // An allowlist does not affect this package's own tools, but a denial does.
    const denials = [...rules.disallowedTools, ...(rules.limits ?? []).flatMap(({ deny = [] }) => deny)];
    const tools = this.#select({ disallowedTools: denials }, [...wanted]);
    const parentTools = wants.twin ? this.toolsOf(parent) : [];
    if (wants.twin && (tools.length !== parentTools.length || tools.some((name) => !parentTools.includes(name))))
      return this.choose(parent, rules, { ...wants, twin: false });
    return { tools, notes: this.#notesOn(rules, ordinary, tools) };
  }

  /** Search tools and `git` for an agent that lost its shell to a restricting key, unless a key rules those out too. */
  #insteadOfShell(parent: TreeAgent, rules: ToolRules, offered: string[]): string[] {
    const shells = offered.filter((name) => SHELLS.includes(name));
    const wanted = rules.limits ? this.#select({ ...rules, limits: [] }, shells) : [];
    if (wanted.length === 0 || this.#select(rules, shells).length > 0) return [];
    const substitutes = [...(rules.tools ? [] : SEARCH_TOOLS), ...(this.isGitOurs() ? ["git"] : [])];
    const available = this.ceilingOf(parent).filter((name) => substitutes.includes(name));
    return this.#select({ ...rules, tools: undefined }, available);
  }

  #notesOn(rules: ToolRules, offered: string[], given: string[]): string[] {
    if (!hasUnenforced(rules) && (rules.tools ?? []).every((name) => given.includes(name))) return [];
    const known = this.#connection.now.pi.getAllTools();
    const withheld = withheldTools(rules, offered, known);
    const isExplained = (name: string): boolean => withheld.some(({ tools }) => tools.includes(name));
    const named = rules.tools?.filter((entry) => !entry.includes("*")) ?? [];
    const ruledOut = this.#select({ tools: named, disallowedTools: rules.disallowedTools }, offered).filter(
      (name) => !given.includes(name) && !isExplained(name),
    );
    const unscoped = { tools: rules.tools?.map((entry) => splitScope(entry).name), disallowedTools: [] };
    const { dropped } = selectTools(unscoped, [...offered, ...given], known);
    return [
      ...withheld.map(({ cause, tools }) => NOTES.unenforced(cause, tools)),
      ...(ruledOut.length > 0 ? [NOTES.ruledOut(ruledOut)] : []),
      ...(dropped.length > 0 ? [NOTES.droppedTools(dropped)] : []),
    ];
  }

  #select(rules: ToolRules, ceiling: string[]): string[] {
    return allowsAll(rules) ? ceiling : selectTools(rules, ceiling, this.#connection.now.pi.getAllTools()).tools;
  }

  /**
   * Of the tools that only an agent's added extensions have, those that neither the user nor an ancestor's preset rules
   * out.
   */
  admit(agent: TreeAgent, names: string[]): string[] {
    if (!agent.parent) {
      const { tools, excludeTools, noTools } = piArguments();
      const known = new Set(this.#connection.now.pi.getAllTools().map(({ name }) => name));
      return tools || excludeTools || noTools ? [] : names.filter((name) => !known.has(name));
    }
    return this.#select(configOf(agent).toolRules, this.admit(agent.parent, names));
  }

  /**
   * The tools that an agent with these tools can reach undeclared, by script or search, as the main conversation does.
   */
  onDemand(tools: string[]): string[] {
    const declared = new Set(this.#connection.now.pi.getActiveTools());
    return this.#reachedBy(tools).filter((name) => !declared.has(name));
  }

  /** Whether `git` in an agent's tools means the reading tool of this package, and not an extension's own. */
  isGitOurs(): boolean {
    return !this.#connection.now.pi.getAllTools().some(({ name }) => name === "git");
  }

  mayCall(agent: TreeAgent, name: string): boolean {
    if (name === "handoff" && agent.held) return true;
    return (
      this.toolsOf(agent).includes(name) ||
      (configOf(agent).extensions.length > 0 && this.admit(agent, [name]).length > 0)
    );
  }

  #audienceOf(name: string): string | undefined {
    return this.#connection.now.tools.find((tool) => tool.name === name)?.audience;
  }

  #rootTools(): string[] {
    const active = this.rootTools ?? this.#connection.now.pi.getActiveTools();
    return [...new Set([...active, ...this.#reachedBy(active)])];
  }

  /** What scripts and searches can get at, if `tools` has either. */
  #reachedBy(tools: string[]): string[] {
    if (!tools.some((name) => DISCOVERY_TOOLS.includes(name))) return [];
    const all = this.#connection.now.pi.getAllTools();
    return all.flatMap(({ name, exposure }) => (exposure === "codemode" || exposure === "deferred" ? name : []));
  }

  /** The search tools that children may add. `--tools` and `--exclude-tools` unregister what they leave out. */
  #rootSearchTools(): string[] {
    const { pi } = this.#connection.now;
    const all = pi.getAllTools();
    // Reading the settings copies them, and each spawn and tool call asks this. pi applies them as it registers tools.
    if (this.#searchTools?.among !== all) this.#searchTools = { among: all, names: searchToolsAmong(all, pi) };
    return this.#searchTools.names;
  }
}

function searchToolsAmong(all: ToolInfo[], pi: ExtensionAPI): string[] {
  // The search tools would bypass an extension that has replaced `read`.
  if (all.find(({ name }) => name === "read")?.sourceInfo.path !== "builtin:read") return [];
  const registered = new Set(all.map(({ name }) => name));
  const modifiers = [...(pi.getSettings().defaultTools ?? []), ...(piArguments().tools ?? [])];
  return SEARCH_TOOLS.filter((name) => registered.has(name) && !modifiers.includes(`-${name}`));
}
