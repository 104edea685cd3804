import { fileURLToPath } from "node:url";
import { currentResult, isSettled, tokensOf } from "../domain.ts";
import { agentLine, descendantsOf, formatTokens } from "../format.ts";
import { inert } from "../prompts/frames.ts";
import { quoteOutput } from "../prompts/mail.ts";
import { NO_AGENTS, endedAgents, listTotal, listedAgent, whereResultIs, whyNoResult } from "../prompts/status.ts";
import { LISTING } from "../prompts/spawn.ts";
import type { Run } from "./declarations.ts";
import { agentData, sightingsOf } from "./shapes.ts";

const LATEST_OUTPUT_CHARS = 2000;
const SKILL = fileURLToPath(new URL("../skills/using-subagents/SKILL.md", import.meta.url));
const MAX_LISTED = 200;

export const checkAgent: Run<"check_agent"> = async ({ id }, call) => {
  const { state, caller } = call;
  const agent = state.agents.find(id, { as: caller.id });
  const result = currentResult(agent);
  const { activity = "", output: live } = agent.progress;
  const stored = result ? state.results.wholeText(result) : undefined;
  const said = stored ?? live ?? (agent.status === "paused" ? state.transcripts.lastWords(agent) : "");
  const output = said.slice(-LATEST_OUTPUT_CHARS).toWellFormed();
  const { tree } = state.agents;
  const isOwed = result !== undefined && tree.mailOf(caller).has(result.letter);
  const isToCome = isOwed && !tree.isPromised(result);
  const lines = [
    `${agentLine(agent)} · ${agent.model} · ${formatTokens(tokensOf(agent.total))} tokens`,
    activity && quoteOutput(activity),
    !isToCome && output && quoteOutput(output),
    result ? whereResultIs(agent, state.results.pathOf(result), caller, isOwed) : whyNoResult(agent),
  ];
  return {
    text: lines.filter(Boolean).join("\n"),
    data: { ...agentData(agent), activity, output },
    details: sightingsOf([agent]),
  };
};

export const listAgent: Run<"list_agent"> = async ({ presets: search }, { presets: catalog, caller }) => {
  if (search) {
    const { text, presets, problems } = await catalog.search(search);
    return {
      text: `${text}\n\n${LISTING.skill(SKILL)}`,
      data: { presets: presets.map(({ name, description, source }) => ({ name, description, source })), problems },
      details: { presets: presets.map(({ name }) => name) },
    };
  }
  const agents = descendantsOf(caller);
  // A long list leaves out the oldest of the agents that have ended.
  const skipped = new Set(
    agents.filter(({ status }) => isSettled(status)).slice(0, Math.max(0, agents.length - MAX_LISTED)),
  );
  const listed = agents.filter((agent) => !skipped.has(agent));
  const lines = listed.map((agent) => inert(listedAgent(agent, caller)));
  if (skipped.size > 0) lines.unshift(endedAgents(skipped.size));
  if (agents.length > 0) lines.push(listTotal(agents, caller));
  return {
    text: lines.join("\n") || NO_AGENTS,
    data: { agents: agents.map(agentData) },
    details: sightingsOf(listed),
  };
};
