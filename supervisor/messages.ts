/** What a message does to an agent: it answers a question, steers a run, or continues the agent. */
import { type Agent, type AgentId, type Author, type Message, isSettled } from "../domain.ts";
import { checkCalls, checkMailbox } from "./admission.ts";
import { checkNumber, checkText } from "./checks.ts";
import { SupervisorError } from "./errors.ts";
import { messageWith } from "./notices.ts";
import type { Parts } from "./wiring.ts";

export interface MessageOptions {
  /** Extra dollars. */
  budget?: number;
  author?: Author;
  /** Deliver it when the agent has ended its turn, instead of at the next turn boundary. */
  followUp?: boolean;
  /** Further fields of the letter. */
  more?: Partial<Message>;
}

export type Delivery = "answered" | "sent" | "continued";

export function checkMessage(text: string, { budget }: MessageOptions): void {
  checkText("message", text);
  checkNumber("budget", budget, "amount");
  if (budget === Infinity) throw new SupervisorError("invalid", "Extra budget must be a finite number.");
}

/** The agent must not be ending. */
export function deliverMessage<Config>(
  { log, actors, budgets, mailroom, questions, waits }: Parts<Config>,
  agent: Agent<Config>,
  { from, text, budget, author = "parent", followUp, more }: MessageOptions & { from: AgentId; text: string },
): Delivery {
  const { id } = agent;
  const wasAwake = actors.has(agent);
  const wasSettled = isSettled(agent.status);
  actors.checkOpen();
  checkMailbox(log.tree, agent);
  if (wasSettled) {
    checkCalls(log);
    budgets.checkContinuation(agent, budget);
  }

  if (budget) log.record({ type: "funded", id, budget: Math.max(agent.budget ?? 0, agent.total.cost) + budget });
  const isAnswer = !followUp && questions.answer(agent, text);
  // The letter comes first: after a crash in between, an agent must not be open with nothing to do.
  if (!isAnswer) mailroom.post(agent, { kind: "message", from, author, text, followUp, ...more });
  if (budget) {
    if (agent.warning?.limit === "budget") log.record({ type: "raised", id });
    mailroom.post(agent, { ...messageWith({ kind: "limitRaised", limit: "budget" }, agent), followUp });
  }
  if (isAnswer) return "answered";

  if (wasSettled) log.record({ type: "reopened", id });
  for (const each of [agent, ...(wasSettled ? actors.awaitedBy(agent) : [])]) actors.resume(each);
  actors.of(agent).cancelHandBack();
  if (wasSettled) actors.restartStepsAfter(agent);
  if (!followUp) waits.interrupt(agent);
  return wasAwake ? "sent" : "continued";
}
