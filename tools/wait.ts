import { currentResult } from "../domain.ts";
import { agentLine } from "../format.ts";
import type { AgentConfig } from "../host/config.ts";
import type { ToolAnswer, ToolCall } from "../host/tool.ts";
import { describeMail } from "../prompts/mail.ts";
import { NOTHING_TO_WAIT_FOR, NO_RESULT_YET, whereResultIs, whyNoResult } from "../prompts/status.ts";
import { checkNumber } from "../supervisor/checks.ts";
import type { Claim } from "../supervisor/waits.ts";
import type { Run } from "./declarations.ts";
import { resultsData, sightingsOf } from "./shapes.ts";

/** Delivers what a claim took, and says where the other agents stand. */
export function answerClaim(
  { agents, letters }: Claim<AgentConfig>,
  { state, caller, inScript }: ToolCall,
): ToolAnswer {
  const delivered = new Set(letters.map(({ id }) => id));
  const others = agents.flatMap((agent) => {
    const result = currentResult(agent);
    if (!result) return [`${agentLine(agent)}.`, NO_RESULT_YET, whyNoResult(agent)].filter(Boolean).join(" ");
    if (delivered.has(result.letter)) return [];
    // A result that is in the mailbox and was not taken belongs to a dependent agent, or to another wait of this
    // message.
    const isOwed = state.agents.tree.isPromised(result);
    return `${agentLine(agent)}. ${whereResultIs(agent, state.results.pathOf(result), caller, isOwed)}`;
  });
  const text = [describeMail(letters), ...others].filter(Boolean).join("\n") || NOTHING_TO_WAIT_FOR;
  const details = sightingsOf(agents.filter((agent) => !delivered.has(currentResult(agent)?.letter ?? "")));
  return { text, letters, data: { results: resultsData(state, agents, inScript) }, details };
}

export const waitForAgent: Run<"wait_for_agent"> = async ({ ids, timeout }, call) => {
  const { commands, caller, signal, inScript } = call;
  checkNumber("timeout", timeout, "amount");
  const timeoutMs = timeout && timeout * 1000;
  const onQuestion = inScript ? "escalate" : "interrupt";
  return answerClaim(await commands.wait(ids, { caller, signal, timeoutMs, inScript, onQuestion }), call);
};

export const terminateAgent: Run<"terminate_agent"> = async ({ ids }, call) => {
  const { commands, caller, signal, inScript } = call;
  await commands.stop(ids, { as: caller.id });
  return answerClaim(await commands.wait(ids, { caller, signal, inScript }), call);
};
