import { type Result, currentResult } from "../../domain.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import type { AgentConfig, TreeAgent } from "../config.ts";

/** The result of an unsettled agent, which stays owed to its parent. `onLetter` runs before the parent is woken. */
export function nextResult(
  supervisor: Pick<Supervisor<AgentConfig>, "subscribe">,
  agent: TreeAgent,
  onLetter?: (letter: string) => void,
): Promise<Result | undefined> {
  return new Promise((resolve) => {
    const unsubscribe = supervisor.subscribe((event) => {
      if (event.id !== agent.id) return;
      if (event.type === "settled") onLetter?.(event.letter);
      else if (event.type !== "status" || event.status !== "paused") return;
      unsubscribe();
      resolve(currentResult(agent));
    });
  });
}
