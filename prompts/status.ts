/** What a parent is told about where its agents stand. */
import { type Agent, type AgentSummary, type Exit, NO_USAGE, addUsage } from "../domain.ts";
import { agentLine, formatCost, labelOf, oneLine, someOf, treeLine } from "../format.ts";

export const STOPPED_BY_PERSON = "The user stopped it.";
export const NO_AGENTS = "You have no agents.";
export const NOTHING_TO_WAIT_FOR = "No result is still to come.";

export const MESSAGE_OUTCOMES = {
  answered: "Its question is answered.",
  sent: "It gets the message at its next turn.",
  continued: "It goes on from where it was.",
};

/** In place of `continued`, for a step that was stopped before it began. */
export const STARTS_WITHOUT_INPUT = "It starts with what the steps before it have left, even if they are not done.";

export const endedAgents = (count: number): string => `(${count} earlier agents have ended.)`;

export function resultGoesTo(agent: Agent, isToCaller: boolean): string {
  const steps = agent.dependents.filter(({ inputs }) => !inputs);
  if (steps.length > 0) return `Its result goes to ${someOf(steps.map(labelOf))}.`;
  return isToCaller ? "Its result arrives as a message." : "Its result goes to its own parent.";
}

/** Says which agents a continuation has restarted beside this one. */
export const restartedSteps = (steps: Agent[]): string =>
  `The steps that were stopped for it will run after it: ${someOf(steps.map(labelOf))}.`;

/** An agent without a name is known by its task. */
const taskOf = ({ id, name, spec }: AgentSummary): string =>
  name === id ? ` · ${JSON.stringify(oneLine(spec.prompt, 60))}` : "";

export const listedAgent = (agent: Agent, caller: Agent): string => treeLine(agent, caller) + taskOf(agent);

export function listTotal(agents: Agent[], caller: Agent): string {
  const counts = [...Map.groupBy(agents, ({ status }) => status)].map(([status, some]) => `${some.length} ${status}`);
  const spent = caller.children.map(({ total }) => total).reduce((sum, total) => addUsage(sum, total), NO_USAGE);
  return `Total: ${agents.length} (${counts.join(", ")}) · ${formatCost(spent)}`;
}

const CONTINUE = "message_agent continues it with all that it knows";

/** How to go on after each ending that leaves the task undone. For a budget a note says how, by whose budget it was. */
export const waysOn: Partial<Record<Exit["kind"], string>> = {
  fatal: `${CONTINUE}: deal with the cause first. That is cheaper than a new agent.`,
  transient: `The fault may have passed. To retry, ${CONTINUE}.`,
  timeout: `Its time ran out. ${CONTINUE}, and with as much time again.`,
  max_turns: `Its turns ran out. ${CONTINUE}, and with as many turns again.`,
  loop: `${CONTINUE}: tell it what to do instead.`,
  dependency:
    "It never started. Use message_agent on the first step of its chain that is not done, and the later steps restart by themselves.",
  terminated: `If its work is still wanted, ${CONTINUE}.`,
  interrupted: `If its work is still wanted, ${CONTINUE}.`,
};

export const liveRoster = (agents: Agent[]): string =>
  `These agents of yours are still at work, and their results will arrive as messages: ${someOf(agents.map(agentLine), 50)}`;

export const pausedRoster = (agents: AgentSummary[]): string =>
  `These agents were paused when pi exited: ${someOf(
    agents.map((agent) => labelOf(agent) + taskOf(agent)),
    50,
  )}. They have kept their work, so do not create them again, even if the calls that did show no result. wait_for_agent resumes them where they were, as does message_agent; terminate_agent ends those that are no longer wanted.`;

/** Where the result of a settled agent has gone, or will go. `isOwed`: the result is still in the caller's mailbox. */
function fateOf(agent: Agent, caller: Agent, isOwed: boolean): string {
  const steps = agent.parent?.children.filter(({ spec }) => spec.after?.includes(agent.id)) ?? [];
  const takers = isOwed
    ? agent.dependents
    : steps.filter(({ inputs }) => inputs?.some((input) => input === agent.result));
  if (agent.status === "done" && takers.length > 0) return `was passed on to ${someOf(takers.map(labelOf))}`;
  if (isOwed) return "is on its way to you, by a wait or a message";
  return agent.parent === caller ? "was already delivered" : "goes to its own parent";
}

export const whereResultIs = (agent: Agent, path: string | undefined, caller: Agent, isOwed: boolean): string =>
  `Its result ${fateOf(agent, caller, isOwed)}${path ? `; the text is in ${path}` : "."}`;

export const NO_RESULT_YET = "No result yet.";

/** Why an unsettled agent's result will not come by itself, if so. */
export function whyNoResult({ status, held }: Agent): string | undefined {
  if (status === "paused") return "It does nothing until wait_for_agent or message_agent resumes it.";
  return held ? "The user has taken it over. Its result comes only when they hand it back." : undefined;
}
