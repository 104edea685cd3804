/** What models are told of the user's commands. */
import type { Agent } from "../domain.ts";
import { labelOf, someOf } from "../format.ts";

export function capRaised(children: Agent[]): string {
  const others = `These agents of yours go on too, so do not create them again, and their results will come to you: ${someOf(children.map(labelOf), 50)}.`;
  return `A spending limit stopped you, and the user has raised it. Go on with your task. ${children.length > 0 ? others : ""}`.trim();
}

export const ranCommand = (command: string): string => `The user ran /${command}. That needs no reply.`;
