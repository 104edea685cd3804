import { currentResult, isSettled } from "../domain.ts";
import { labelOf } from "../format.ts";
import { NOBODY_ANSWERS } from "../prompts/agent.ts";
import { MESSAGE_OUTCOMES, STARTS_WITHOUT_INPUT, restartedSteps, resultGoesTo } from "../prompts/status.ts";
import { recipientOf } from "../supervisor/tree.ts";
import type { Run } from "./declarations.ts";
import { agentData } from "./shapes.ts";

export const messageAgent: Run<"message_agent"> = async ({ id, message, budget }, { state, commands, caller }) => {
  const agent = state.agents.find(id, { as: caller.id });
  const wasBlocked = currentResult(agent)?.reason === "dependency";
  const outcome = await commands.message(agent, message, { as: caller.id, budget });
  const siblings = outcome === "continued" ? (agent.parent?.children ?? []) : [];
  const steps = siblings.filter(
    ({ currentTask, status }) => currentTask.restartedFor === agent.id && !isSettled(status),
  );
  const next =
    outcome === "continued" &&
    (steps.length > 0 ? restartedSteps(steps) : resultGoesTo(agent, recipientOf(agent) === caller));
  const text = [`${labelOf(agent)}: ${wasBlocked ? STARTS_WITHOUT_INPUT : MESSAGE_OUTCOMES[outcome]}`, next]
    .filter(Boolean)
    .join(" ");
  return { text, data: { ...agentData(agent), outcome } };
};

export const askParent: Run<"ask_parent"> = async ({ question }, { commands, caller, signal }) => {
  const given = await commands.ask(caller, question, signal);
  const answer = given ?? NOBODY_ANSWERS;
  return { text: answer, data: { answer }, details: { isUnanswered: given === undefined } };
};
