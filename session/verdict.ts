import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Exit } from "../domain.ts";
import { type Contract, problemsWith, wantsLastReply } from "./contract.ts";
import { type Words, reportOf } from "./report.ts";

/** What an agent has to show once it has nothing more to do. */
export interface Work {
  reply?: AssistantMessage;
  words: Words[];
  contract?: Contract;
  cwd: string;
  hasWrittenOutput: boolean;
}

export type Verdict = { do: "exit"; exit: Exit } | { do: "askAgain" } | { do: "correct"; problems: string[] };

const failure = (cause: string): Verdict => ({ do: "exit", exit: { kind: "fatal", cause } });

/** Whether the agent's run ends with this work, or it gets another turn. */
export function verdictOn({ reply, words, contract, cwd, hasWrittenOutput }: Work): Verdict {
  const [last, previous] = words.toReversed();
  if (reply?.stopReason === "length") return failure("The reply was cut off at the model's output limit.");
  if (reply?.stopReason === "aborted" || !last?.isAnswer) return { do: "exit", exit: { kind: "interrupted" } };
  if (!last.text) {
    return previous?.isAnswer && !previous.text ? failure("The model's reply was empty, twice.") : { do: "askAgain" };
  }
  const output = wantsLastReply(contract) ? last.text : reportOf(words);
  const problems = contract ? problemsWith(output, contract, cwd, hasWrittenOutput) : [];
  return problems.length > 0 ? { do: "correct", problems } : { do: "exit", exit: { kind: "finished", output } };
}
