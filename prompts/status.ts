/** What a parent is told about where its agents stand. */
import type { Agent } from "../domain.ts";
import { agentLine, labelOf, someOf } from "../format.ts";

export const STOPPED_BY_PERSON = "The user stopped it.";
export const NO_AGENTS = "You have no agents.";
export const NOTHING_TO_WAIT_FOR = "No result is still to come.";

export const MESSAGE_OUTCOMES = {
  answered: "Its question is answered.",
  sent: "It gets the message at its next turn.",
  continued: "It goes on from where it was. Its result arrives as a message.",
};

export const endedAgents = (count: number): string => `(${count} earlier agents have ended.)`;

export const RESULT_NOTES = {
  outputFile: (path: string): string => `Its result is in the file ${path}`,
  refused: (dialogs: string[]): string => `Refused, as no person could be asked: ${someOf(dialogs, 5)}`,
  budgetStop: "To continue it, send message_agent with extra budget.",
};

export const liveRoster = (agents: Agent[]): string =>
  `These agents of yours are still at work, and their results will arrive as messages: ${someOf(agents.map(agentLine), 50)}`;

export const pausedRoster = (agents: Agent[]): string =>
  `These agents were paused when pi exited: ${someOf(agents.map(labelOf), 50)}. wait_for_agent or message_agent resumes one, if its work is still wanted.`;

export const keptFor = (source: Agent, dependents: Agent[]): string =>
  `${labelOf(source)} is done, and its result is kept for the agents that run after it. ${pausedRoster(dependents)}`;

/** For an agent whose result a wait does not carry. */
export function withoutResult(agent: Agent, path: string | undefined, caller: Agent): string {
  if (!agent.result || !path) return `${agentLine(agent)}. No result yet.`;
  const dependents = agent.parent?.children.filter(({ spec }) => spec.after?.includes(agent.id)) ?? [];
  const isPassedOn = agent.status === "done" && dependents.length > 0;
  const delivered = agent.parent === caller ? "was already delivered" : "goes to its own parent";
  const fate = isPassedOn ? `was passed on to ${someOf(dependents.map(labelOf))}` : delivered;
  return `${agentLine(agent)}. Its result ${fate}; the text is in ${path}`;
}

/** A check is no delivery. */
export const checkedResult = (path: string | undefined): string =>
  `Its result is delivered once, by a wait or a message.${path ? ` The text is in ${path}` : ""}`;
