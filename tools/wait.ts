import { Type } from "typebox";
import { currentResult } from "../domain.ts";
import { agentLine } from "../format.ts";
import { fitFor } from "../host/allowance.ts";
import type { AgentConfig } from "../host/config.ts";
import { type ToolAnswer, type ToolCall, treeTool } from "../host/tool.ts";
import { describeMail } from "../prompts/mail.ts";
import { NOTHING_TO_WAIT_FOR, NO_RESULT_YET, whereResultIs, whyNoResult } from "../prompts/status.ts";
import { WORDING } from "../prompts/tools.ts";
import { checkNumber } from "../supervisor/admission.ts";
import type { Claim } from "../supervisor/waits.ts";
import { RESULTS, resultsData } from "./shapes.ts";

const CLAIM_SCHEMA = Type.Object({ results: RESULTS });

/** Delivers what a claim took, and says where the other agents stand. */
export async function answerClaim(
  { agents, letters: taken }: Claim<AgentConfig>,
  { host, caller, inScript }: ToolCall,
): Promise<ToolAnswer> {
  const letters = inScript ? host.results.expand(taken) : fitFor(host, caller, taken, "call");
  const delivered = new Set(letters.map(({ id }) => id));
  const others = agents.flatMap((agent) => {
    const result = currentResult(agent);
    if (!result) return [`${agentLine(agent)}.`, NO_RESULT_YET, whyNoResult(agent)].filter(Boolean).join(" ");
    if (delivered.has(result.letter)) return [];
    // What is in the mailbox and was not taken is a dependent's, or another wait of this message has it.
    const isOwed = host.supervisor.tree.isPromised(result);
    return `${agentLine(agent)}. ${whereResultIs(agent, host.results.pathOf(result), caller, isOwed)}`;
  });
  const text = [describeMail(letters), ...others].filter(Boolean).join("\n") || NOTHING_TO_WAIT_FOR;
  return { text, letters, data: { results: await resultsData(host, agents, inScript) } };
}

export const waitForAgent = treeTool({
  name: "wait_for_agent",
  description: WORDING.wait_for_agent.tool,
  audience: "parents",
  parameters: Type.Object({
    ids: Type.Optional(Type.Array(Type.String())),
    timeout: Type.Optional(Type.Number({ description: WORDING.wait_for_agent.timeout })),
  }),
  outputSchema: CLAIM_SCHEMA,
  async run({ ids, timeout }, call) {
    const { host, caller, signal, inScript } = call;
    const { supervisor } = host;
    const as = caller.id;
    checkNumber("timeout", timeout, "amount");
    if (supervisor.tree.unsettled.size > 0) host.checkWritable();
    // Without a UI no person could ever hand a held agent back.
    if (!host.socket.now.ctx.hasUI) for (const id of ids ?? []) supervisor.hold(supervisor.find(id, { as }), false);
    const timeoutMs = timeout && timeout * 1000;
    return answerClaim(
      await supervisor.claim(ids, { as, signal, timeoutMs, caller: inScript ? "deaf" : "listening" }),
      call,
    );
  },
});

export const terminateAgent = treeTool({
  name: "terminate_agent",
  description: WORDING.terminate_agent.tool,
  audience: "parents",
  parameters: Type.Object({ ids: Type.Array(Type.String()) }),
  outputSchema: CLAIM_SCHEMA,
  async run({ ids }, call) {
    const { supervisor } = call.host;
    const as = call.caller.id;
    await supervisor.stop(ids, { as });
    return answerClaim(await supervisor.claim(ids, { as, signal: call.signal }), call);
  },
});
