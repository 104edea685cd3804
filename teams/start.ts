import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { agentLine, oneLine, someOf } from "../format.ts";
import { answerCommand } from "../host/answers.ts";
import { isCommand } from "../host/slash-commands.ts";
import type { Hosting } from "../host/lifecycle.ts";
import { type TreeTool, treeTool } from "../host/tool.ts";
import { matchesSearch } from "../presets/text.ts";
import { TEAM_WORDING } from "../prompts/teams.ts";
import { waitAtMost } from "../system/deadline.ts";
import { teamDelegate } from "./delegate.ts";
import { type Role, type Team, readTeams, sameName } from "./files.ts";
import { bindLeader } from "./leader.ts";
import { TeamMode } from "./mode.ts";

export type Command = (args: string, ctx: ExtensionCommandContext) => Promise<void>;

/** How long a prompt may take to start its run. One that fails, or that an extension takes, starts none. */
const RUN_START_MS = 10_000;

/** Reads the teams and wires them in. Returns the handler of `/team`. */
export async function startTeams(
  pi: ExtensionAPI,
  hosting: Hosting,
  folder: string,
  entryType: string,
): Promise<Command> {
  const services = await hosting.services();
  const { connection, commands, presets } = services;
  const { teams, broken } = readTeams(folder);
  const problems = broken.map(({ problem }) => problem);
  const mode = new TeamMode(pi, services, teams, entryType);

  const find = (id: string): Team => {
    const team = teams.find((each) => each.id === id) ?? teams.find((each) => sameName(each.id, id));
    if (team) return team;
    const choices = someOf(teams.map((each) => each.id)) || "none";
    throw new Error([`There is no team "${oneLine(id)}". Choose from: ${choices}.`, ...problems].join("\n"));
  };
  const list = (search: string): string => {
    const found = teams.map((team) => describe(team, mode)).filter((text) => matchesSearch(search, `teams ${text}`));
    return [...(found.length > 0 ? ["Teams:"] : []), ...found, ...problems].join("\n");
  };
  const showStatus = (): void => connection.current?.ctx.ui.setStatus("team", mode.team && `team ${mode.team.id}`);
  const enter = (team: Team): Promise<void> => mode.enter(team).finally(showStatus);
  const warn = (message: string): void => connection.warn(message);

  const lead = async (team: Team, task: string, ctx: ExtensionCommandContext): Promise<void> => {
    await ctx.waitForIdle();
    await enter(team);
    if (!task)
      return ctx.ui.notify(`This conversation is now ${team.leader.name}, of ${team.id}. /team exit ends that.`);
    commands.renew();
    await prompt(pi, ctx, task);
  };

  /** Registers a leader's command, and returns whether the name was free. */
  const offer = (name: string, description: string, start: Command): boolean => {
    if (isCommand(pi, name)) return false;
    const handler: Command = (task, ctx) =>
      answerCommand({ connection, ctx }, name, task, () => start(task.trim(), ctx));
    pi.registerCommand(name, { description: oneLine(description), handler });
    return true;
  };
  for (const team of teams) {
    const { name } = team.leader;
    if (!offer(name, `Lead ${team.id}: ${team.description}`, (task, ctx) => lead(team, task, ctx)))
      problems.push(`/${name} is another command, so start its team with /team ${team.id}.`);
  }
  // Without a command, the task would reach the model as plain text, and run without the leader's limits.
  for (const { leader, problem } of broken) {
    if (leader) offer(leader, problem, () => Promise.reject(new Error(`${problem}\nFix that, then /reload.`)));
  }
  if (teams.length > 0) {
    // Sequential, so that later calls in the same message already run as the leader.
    hosting.addTool(teamActivate(teams, find, enter), { executionMode: "sequential" });
    hosting.addTool(teamDelegate(mode));
    bindLeader(pi, mode, warn);
  }
  presets.listings.set("teams", list);
  if (problems.length > 0) warn(problems.join("\n"));
  pi.on("session_tree", () => mode.move().finally(showStatus));
  await mode.follow().finally(showStatus);

  const run = async (word: string, ctx: ExtensionCommandContext): Promise<string | void> => {
    if (!word) return list("*") || `There are no teams. A team is a folder with a team.yaml, in ${folder}`;
    if (!sameName(word, "exit")) return lead(find(word), "", ctx);
    const { team } = mode;
    await mode.exit().finally(showStatus);
    return team ? `Left ${team.id}.` : "No team is active.";
  };
  return (args, ctx) => answerCommand({ connection, ctx }, "team", args, () => run(args.trim(), ctx));
}

function teamActivate(teams: Team[], find: (id: string) => Team, enter: (team: Team) => Promise<void>): TreeTool {
  return treeTool({
    name: "team_activate",
    description: TEAM_WORDING.activate(teams),
    audience: "main",
    parameters: Type.Object({ team: Type.String() }),
    outputSchema: Type.Object({ team: Type.String(), leader: Type.String(), members: Type.Array(Type.String()) }),
    async run({ team: id }) {
      const team = find(id);
      await enter(team);
      const data = { team: team.id, leader: team.leader.name, members: team.members.map(({ name }) => name) };
      return { text: TEAM_WORDING.activated(team), data };
    },
  });
}

function describe(team: Team, mode: TeamMode): string {
  const isActive = team === mode.team;
  const line = (member: Role): string => {
    const agent = isActive && mode.agentOf(member);
    return `  - ${agent ? agentLine(agent) : member.name}: ${member.description}`;
  };
  const title = `- ${team.id} (${isActive ? "active, " : ""}leader ${team.leader.name}): ${team.description}`;
  return [title, ...team.members.map(line)].join("\n");
}

/** Sends the leader its task. Without a UI this waits for the run to end, since pi exits when the command returns. */
async function prompt(pi: ExtensionAPI, ctx: ExtensionCommandContext, task: string): Promise<void> {
  const { promise: started, resolve } = Promise.withResolvers<void>();
  const unsubscribe = pi.on("before_agent_start", () => resolve());
  pi.sendUserMessage(task, { deliverAs: "followUp", expandPromptTemplates: true });
  if (ctx.hasUI) return unsubscribe();
  await waitAtMost(started, RUN_START_MS);
  unsubscribe();
  await ctx.waitForIdle();
}
