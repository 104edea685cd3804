import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isSettled } from "../domain.ts";
import { modelName } from "../format.ts";
import { type TreeAgent, configOf } from "../host/config.ts";
import type { Services } from "../host/services.ts";
import { chooseModel } from "../models/choose.ts";
import { DISCOVERY_TOOLS, SEARCH_TOOLS } from "../presets/tool-names.ts";
import { allowsAll, selectTools } from "../presets/tools.ts";
import { checkAllowlists } from "./allowlists.ts";
import type { Role, Team } from "./files.ts";

type Parts = Omit<Services, "presets">;

const TEAM_TOOLS = ["team_activate", "team_delegate"];

/** What the main conversation had before it became a leader. */
interface Before {
  model: string;
  thinking: ThinkingLevel;
  /** The tools that were active. Set only if the leader narrows them. */
  tools?: string[];
}

/** Team mode as stored in the session. The last record on the branch counts, and one without `team` is an exit. */
interface State {
  team?: string;
  before: Before;
  /** Agent ids by member name. */
  members: [name: string, id: string][];
}

/** Which team the main conversation leads, and the way in and out. */
export class TeamMode {
  readonly #pi: ExtensionAPI;
  readonly #parts: Parts;
  readonly #teams: Team[];
  readonly #entryType: string;
  #active?: { team: Team; state: State };

  constructor(pi: ExtensionAPI, parts: Parts, teams: Team[], entryType: string) {
    this.#pi = pi;
    this.#parts = parts;
    this.#teams = teams;
    this.#entryType = entryType;
  }

  get team(): Team | undefined {
    return this.#active?.team;
  }

  /** Restores team mode from the records on the session's current branch. */
  async follow(): Promise<void> {
    const branch = this.#parts.connection.now.ctx.sessionManager.getBranch();
    const at = branch.findLastIndex((entry) => entry.type === "custom" && entry.customType === this.#entryType);
    const entry = branch[at];
    const state = entry?.type === "custom" ? (structuredClone(entry.data) as State) : undefined;
    const team = this.#teams.find(({ id }) => id === state?.team);
    const left = this.#active?.state.before;
    this.#active = team && state && { team, state };
    this.#parts.capabilities.rootTools = undefined;
    if (team) return this.narrowTools(true);
    if (state?.team) {
      this.#parts.connection.warn(`Team ${state.team} can no longer be loaded, so team mode has ended.`);
      return this.#leave(state);
    }
    if (left) await this.#restore(left);
    // pi restores the tools of the last request, which are the leader's if none has been made since the exit.
    const isFresh = !branch.slice(at).some(({ type }) => type === "message");
    if (state?.before.tools && isFresh) this.#pi.setActiveTools(state.before.tools);
  }

  /** Follows a `/tree` move. Unlike reopening a session, that leaves the model as it was, so set the leader's. */
  async move(): Promise<void> {
    const { team: left } = this;
    await this.follow();
    if (!this.team || this.team === left) return;
    const { model, thinking } = this.#leaderSettings(this.team);
    await this.#use(model, thinking);
  }

  /** Makes the main conversation this team's leader. If the team cannot start, nothing changes. */
  async enter(team: Team): Promise<void> {
    if (team === this.team) return;
    const pi = this.#pi;
    await checkAllowlists(pi, team);
    const { model, thinking } = this.#before();
    const leading = this.#leaderSettings(team);
    await this.exit();
    const before = { model, thinking, tools: allowsAll(team.leader) ? undefined : pi.getActiveTools() };
    await this.#use(leading.model, leading.thinking);
    this.#active = { team, state: { team: team.id, before, members: [] } };
    this.#save(this.#active.state);
    this.narrowTools(true);
  }

  async exit(): Promise<void> {
    if (this.#active) await this.#leave(this.#active.state);
  }

  /** A role's own model and thinking level, or else those from before team mode. */
  settingsOf(role: Role): { model: string; thinking: ThinkingLevel } {
    const { model: parent, thinking } = this.#before();
    const { model } = chooseModel({ requested: role.model, parent }, this.#parts.models.choices());
    return { model, thinking: role.thinking ?? thinking };
  }

  /** Whether the leader may call a tool. A role never grants a tool that was switched off before, as by a plan mode. */
  allows(tool: string): boolean {
    if (!this.#active?.state.before.tools || TEAM_TOOLS.includes(tool)) return true;
    return this.#leaderTools(this.#active.team).includes(tool);
  }

  /** Deactivates the tools that the leader may not have. Members can still have them, and they come back on exit. */
  narrowTools(isStart = false): void {
    const state = this.#active?.state;
    if (!this.#active || !state?.before.tools) return;
    const { team } = this.#active;
    const active = this.#pi.getActiveTools();
    const setAside = state.before.tools;
    const arrivals = active.filter((name) => !setAside.includes(name) && !this.#wasAdded(team, name));
    state.before.tools = [...setAside, ...arrivals];
    this.#parts.capabilities.rootTools = state.before.tools;
    if (arrivals.length > 0) this.#save(state);
    const allowed = [...this.#leaderTools(team), ...TEAM_TOOLS];
    const kept = active.filter((name) => allowed.includes(name));
    if (isStart) this.#pi.setActiveTools([...kept, ...allowed.filter((name) => this.#isDeclared(team, name))]);
    else if (kept.length < active.length) this.#pi.setActiveTools(kept);
  }

  /** The agent that is this member, once it has had a task. */
  agentOf(member: Role): TreeAgent | undefined {
    const id = this.#active?.state.members.findLast(([name]) => name === member.name)?.[1];
    return this.#find(this.team?.id, member.name, id);
  }

  enlist(member: Role, agent: TreeAgent): void {
    if (!this.#active) return;
    this.#active.state.members.push([member.name, agent.id]);
    this.#save(this.#active.state);
  }

  /**
   * Finds a member's agent. The preset is checked because a forked session has its parent's records, but its own tree.
   */
  #find(team: string | undefined, member: string, id = ""): TreeAgent | undefined {
    const agent = this.#parts.state.agents.tree.get(id);
    return agent && configOf(agent).preset === `${team}/${member}` ? agent : undefined;
  }

  #before(): Before {
    const current = { model: modelName(this.#parts.connection.now.ctx.model), thinking: this.#pi.getThinkingLevel() };
    return this.#active?.state.before ?? current;
  }

  /** The leader's model and thinking level. Keeping the person's own model is not checked against `allowedModels`. */
  #leaderSettings({ leader }: Team): { model: string; thinking: ThinkingLevel } {
    const { model, thinking } = this.#before();
    return leader.model ? this.settingsOf(leader) : { model, thinking: leader.thinking ?? thinking };
  }

  /** A role may add scripts and tool search, since those reach only the tools that the leader has anyway. */
  #leaderTools({ leader }: Team): string[] {
    const { capabilities, state } = this.#parts;
    return selectTools(leader, [...capabilities.ceilingOf(state.root), ...DISCOVERY_TOOLS], this.#pi.getAllTools())
      .tools;
  }

  /** Whether a tool is active only because the leader's role names it. */
  #wasAdded({ leader }: Team, name: string): boolean {
    const isOffByDefault = [...DISCOVERY_TOOLS, ...SEARCH_TOOLS].includes(name);
    return isOffByDefault && leader.tools !== undefined && selectTools(leader, [name]).tools.length > 0;
  }

  /**
   * Whether to declare a tool to the leader. On-demand tools stay undeclared, unless the leader has no search or
   * scripts.
   */
  #isDeclared(team: Team, name: string): boolean {
    const canDiscover = this.#leaderTools(team).some((tool) => DISCOVERY_TOOLS.includes(tool));
    const wasActive = this.#before().tools?.includes(name) ?? false;
    return wasActive || this.#wasAdded(team, name) || (team.leader.tools !== undefined && !canDiscover);
  }

  async #leave({ team, before, members }: State): Promise<void> {
    const { commands, capabilities } = this.#parts;
    const busy = members.flatMap(([name, id]) => {
      const agent = this.#find(team, name, id);
      return agent && !isSettled(agent.status) ? id : [];
    });
    this.#active = undefined;
    capabilities.rootTools = undefined;
    this.#save({ before, members: [] });
    await this.#restore(before);
    if (busy.length > 0) await commands.dismiss(busy);
  }

  async #restore({ model, thinking, tools }: Before): Promise<void> {
    if (tools) this.#pi.setActiveTools(tools);
    await this.#use(model, thinking).catch(() =>
      this.#parts.connection.warn(`The earlier model, ${model}, is no longer there.`),
    );
  }

  async #use(model: string, thinking: ThinkingLevel): Promise<void> {
    const isCurrent = model === modelName(this.#parts.connection.now.ctx.model);
    if (!isCurrent && !(await this.#pi.setModel(this.#parts.models.find(model)))) {
      throw new Error(`Model ${model} has no credentials.`);
    }
    this.#pi.setThinkingLevel(thinking);
  }

  #save(state: State): void {
    this.#pi.appendEntry(this.#entryType, structuredClone(state));
  }
}
