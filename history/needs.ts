/** Whether anything still needs the folder of a deleted session. */
import { holderOf, readJournal } from "./journal.ts";
import { WorkReader } from "./work.ts";

/** Throws if the journal cannot be read. */
export async function needOf(folder: string): Promise<"locked" | "work" | "unreadable" | undefined> {
  if (holderOf(folder) !== undefined) return "locked";
  const { agents, isDamaged } = readJournal(folder);
  if (isDamaged) return "unreadable";
  const reader = new WorkReader();
  for (const agent of agents) {
    if (!agent.worktree) continue;
    const { changes, hasCheckout, branch } = await reader.of(agent, agent.worktree);
    if (changes === "unapplied" || hasCheckout || (branch && agent.hasLeftovers)) return "work";
  }
  return undefined;
}
