/** What models are told when the user's policy stops a call, or keeps a tool from an agent. */
import { someOf } from "../format.ts";
import { withAdvice } from "./advice.ts";

export const UNVETTED_RESULT = "The call was made, but its result is withheld: the guards could not check it.";

export const toolForbidden = (tool: string): string =>
  `${tool} is not available: the agent's parent cannot call it now.`;

export const GUARD_BLOCKED = "A guard blocked this call.";

export const GUARD_UNANSWERED = "A guard has to ask a person about this call, and got no answer.";

export const CALL_CUT_SHORT = "The call was stopped before it had a result.";

export const RELOADED_IN_CALL = withAdvice(
  "pi reloaded its extensions during this call, which then failed. It may have taken effect.",
  "Check before you repeat it.",
);

/** Why a tool of an extension is kept from an agent. */
export type Withholding = "startsAgents" | "actsOnCheckout";

const REASONS: Record<Withholding, string> = {
  startsAgents: "would start agents that no limit counts",
  actsOnCheckout: "could act on the user's checkout instead of the worktree",
};

export const toolWithheld = (tool: string, why: Withholding): string => `${tool} is not available: it ${REASONS[why]}.`;

export const withheldNote = (tools: string[], why: Withholding): string =>
  `It runs without these tools of extensions, which ${REASONS[why]}: ${someOf(tools)}.`;
