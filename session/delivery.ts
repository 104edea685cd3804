/** What follows an agent's final answer: its check, and the landing of its work. The host leads, a step at a time. */
import type { FileEntry } from "@earendil-works/pi-coding-agent";
import type { Letter } from "../domain.ts";
import { mailIn } from "./receipts.ts";

/** The transcript entries for the start and the end of a check, and for an answer that was sent back as a miss. */
export const CHECK_TYPE = "agent-check";
export const CHECK_END_TYPE = "agent-check-end";
export const MISS_TYPE = "agent-check-miss";

export interface CheckReport {
  kind: "passed" | "failed" | "blocked" | "interrupted";
  /** The end of the command's output, or the guard's reason. */
  output: string;
}

export type Ending =
  /** The run ends with the agent's answer. */
  | { do: "finish" }
  | { do: "fail"; cause: string }
  /** The agent gets another turn. After a miss, its answer so far does not count. */
  | { do: "correct"; letter: Letter; isMiss: boolean }
  /** A message or a person comes first. The delivery starts over afterwards. */
  | { do: "listen" };

export type DeliveryStep = { do: "check"; command: string } | Ending;

/** What the host tells a worktree agent whose run begins with its earlier work on its branch. */
export interface Opening {
  /** Tells of the conflicts that were just brought into the worktree. */
  letter?: Letter;
  /** A person has asked for the work to land. The run makes no model request. */
  landsOnly?: boolean;
}

/** The misses since the agent last had a message. The transcript counts them, so that a crash adds none. */
export function missesIn(entries: FileEntry[]): number {
  const isOrder = (letter: Letter): boolean => letter.kind === "message" && letter.author !== "supervisor";
  const since = entries.findLastIndex((entry) => mailIn(entry).some(isOrder));
  return entries.slice(since + 1).filter((entry) => entry.type === "custom" && entry.customType === MISS_TYPE).length;
}
