/** `/agents run`, `/agents stop` and `/agents resume`. */
import { currentResult, isLive, isSettled } from "../domain.ts";
import { counted, descendantsOf, someOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { isStoppedByCap } from "../host/raised-caps.ts";
import { STOPPED_BY_PERSON } from "../prompts/status.ts";
import { recipientOf } from "../supervisor/tree.ts";
import { quote } from "../workspace/command.ts";
import { agentChoices, startChoices } from "./choices.ts";
import { agentCalled } from "./mentions.ts";
import { hasSucceeded } from "./report.ts";
import { resumeAgents } from "./resume.ts";
import { startPreset, startedText } from "./start.ts";
import type { Place, Subcommand } from "./subcommand.ts";

/** Without a UI, pi exits when the command returns. So it waits for the agents, whose end decides the exit code. */
async function seeThrough({ state, commands, connection, ctx }: Place, agents: TreeAgent[]): Promise<void> {
  const session = ctx.sessionManager.getSessionFile();
  for (const agent of agents) {
    commands.makeOwn(agent);
    commands.hold(agent, false);
  }
  const { promise, resolve } = Promise.withResolvers<void>();
  const check = (): void => (agents.some(({ status }) => isLive(status) || status === "idle") ? undefined : resolve());
  const unsubscribe = state.agents.subscribe(check);
  check();
  await promise;
  unsubscribe();
  for (const agent of agents) {
    const result = currentResult(agent);
    if (!result || !hasSucceeded(agent, result)) process.exitCode = 1;
  }
  // As when a job's time limit sends SIGTERM.
  const paused = agents.flatMap(({ name, status }) => (status === "paused" ? name : []));
  if (paused.length > 0 && session) {
    const command = `pi --session ${quote(session)} -p "/agents resume"`;
    connection.warn(`Paused, as pi was told to quit: ${someOf(paused, 5)}. To go on: ${command}`);
  }
}

export const run: Subcommand = {
  takes: "<preset> <task>",
  does: "Start a preset, without the main model",
  choices: startChoices,
  async run(args, place) {
    const spawned = await startPreset(place, args, place.piped);
    if (place.ctx.hasUI) return startedText(spawned);
    for (const note of spawned.notes) place.connection.warn(note);
    return seeThrough(place, [spawned.agent]);
  },
};

export const stop: Subcommand = {
  takes: "[name]",
  does: "Stop one agent with its own, or all",
  choices: (services, before) => (before ? [] : agentChoices(services, ({ status }) => !isSettled(status))),
  async run(name, { state, commands }) {
    await commands.spawnsSettled(state.root);
    const top = name ? agentCalled(state, name) : undefined;
    const agents = (top ? [top, ...descendantsOf(top)] : descendantsOf(state.root)).filter(
      ({ status }) => !isSettled(status),
    );
    if (agents.length === 0) return top ? `${top.name} has already ended.` : "Nothing to stop: no agent is at work.";
    const outermost = agents.filter((agent) => !agents.includes(recipientOf(agent)));
    await commands.stop(
      outermost.map(({ id }) => id),
      { cause: STOPPED_BY_PERSON, stoppedBy: "person" },
    );
    const names = agents.map((agent) => agent.name);
    return `Stopped ${counted(names.length, "agent")}: ${someOf(names, 5)}.`;
  },
};

export const resume: Subcommand = {
  takes: "[name]",
  does: "Go on after a pause or a raised cap",
  choices: (services, before) =>
    before ? [] : agentChoices(services, (agent) => agent.status === "paused" || isStoppedByCap(agent)),
  async run(name, place) {
    const { state, ctx } = place;
    const { resumed, text } = await resumeAgents(place, name ? agentCalled(state, name) : undefined);
    if (ctx.hasUI || resumed.length === 0) return text;
    return seeThrough(
      place,
      resumed.filter((agent) => recipientOf(agent) === state.root),
    );
  },
};
