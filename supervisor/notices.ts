import type { Agent, Letter, Message, Notice } from "../domain.ts";
import { labelOf, someOf } from "../format.ts";

function textOf(notice: Notice): string {
  if (notice.kind === "limitNear") return `The ${notice.limit} limit is near. Wrap up, and say what is left to do.`;
  if (notice.kind === "limitRaised") return `The ${notice.limit} limit has been raised.`;
  if (notice.kind === "letGo") return "Go on with your task.";
  const paused = someOf(notice.paused.map(labelOf));
  return `${labelOf(notice.source)} is done, and its result is kept for these paused agents: ${paused}.`;
}

export const isLetGo = (letter: Letter): boolean => letter.kind === "message" && letter.notice?.kind === "letGo";

/** The message that carries a notice. Its text states the fact, for a runner that has no words of its own for it. */
export const messageWith = (notice: Notice, about: Agent): Message => ({
  kind: "message",
  from: about.id,
  author: "supervisor",
  text: textOf(notice),
  notice,
});
