import { Type } from "typebox";
import { currentResult, isSettled } from "../domain.ts";
import { labelOf } from "../format.ts";
import { treeTool } from "../host/tool.ts";
import { NOBODY_ANSWERS } from "../prompts/agent.ts";
import { MESSAGE_OUTCOMES, STARTS_WITHOUT_INPUT, restartedSteps, resultGoesTo } from "../prompts/status.ts";
import { WORDING } from "../prompts/tools.ts";
import { recipientOf } from "../supervisor/tree.ts";
import { AGENT_FIELDS, agentData } from "./shapes.ts";

export const messageAgent = treeTool({
  name: "message_agent",
  description: WORDING.message_agent.tool,
  audience: "parents",
  parameters: Type.Object({
    id: Type.String(),
    message: Type.String(),
    budget: Type.Optional(Type.Number({ description: WORDING.message_agent.budget })),
  }),
  outputSchema: Type.Object({ ...AGENT_FIELDS, outcome: Type.String({ description: "answered, sent or continued" }) }),
  async run({ id, message, budget }, { state, commands, caller }) {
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
  },
});

export const askParent = treeTool({
  name: "ask_parent",
  description: WORDING.ask_parent.tool,
  audience: "children",
  parameters: Type.Object({ question: Type.String() }),
  outputSchema: Type.Object({ answer: Type.String() }),
  async run({ question }, { commands, caller, signal }) {
    const given = await commands.ask(caller, question, signal);
    const answer = given ?? NOBODY_ANSWERS;
    return { text: answer, data: { answer }, details: { isUnanswered: given === undefined } };
  },
});
