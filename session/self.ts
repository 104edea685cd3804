/** How an extension asks whether it runs in an agent, or for one. docs/extensions.md describes it. */

export const SELF_CHANNEL = "agent-tree:self";

export interface Self {
  id: string;
  name: string;
  cwd: string;
}

export function answerSelf(request: unknown, self: Self | undefined): void {
  const { reply } = (request ?? {}) as { reply?: unknown };
  if (typeof reply !== "function") throw new Error(`${SELF_CHANNEL} takes an object with a "reply" function.`);
  (reply as (self: Self | undefined) => void)(self && { ...self });
}
