import type { FileEntry } from "@earendil-works/pi-coding-agent";
import type { Letter } from "../domain.ts";
import { MAIL_TYPE, mailIn } from "./receipts.ts";
import { REPORT_START_TYPE } from "./report.ts";
import { ownEntries } from "./transcript.ts";

const isToolResult = (entry: FileEntry): boolean => entry.type === "message" && entry.message.role === "toolResult";
const isMail = (entry: FileEntry): boolean => entry.type === "custom_message" && entry.customType === MAIL_TYPE;
/** A request that failed, or that a switch of model broke off, is stored too, but is no reply. */
const isReply = (entry: FileEntry): boolean =>
  entry.type === "message" && entry.message.role === "assistant" && entry.message.stopReason === "stop";
const startsAnew = (entry: FileEntry): boolean => entry.type === "custom" && entry.customType === REPORT_START_TYPE;

const isFromPerson = (letter: Letter): boolean => letter.kind === "message" && letter.author === "person";

/** The output of a person's `!command` comes from the supervisor, but does not lead back to the task. */
const leadsBack = (letter: Letter): boolean =>
  letter.kind === "message" && letter.author !== "person" && letter.cue?.kind !== "shell";

/**
 * Whether a person wrote to the agent between two steps of its work, and the agent has only talked since. Its last
 * reply may then be an answer to the person, and no report.
 */
export function endsWithAside(transcript: FileEntry[]): boolean {
  const entries = ownEntries(transcript);
  const since = entries.slice(entries.findLastIndex(isToolResult) + 1 || Infinity);
  const replyAt = since.findIndex(isReply);
  if (replyAt < 0 || since.some(startsAnew)) return false;
  const [before = [], after = []] = [since.slice(0, replyAt), since.slice(replyAt)].map((part) =>
    part.filter(isMail).flatMap(mailIn),
  );
  const isBackAtWork = [...before, ...after].some(leadsBack) || after.some(({ kind }) => kind === "result");
  return before.some(isFromPerson) && !isBackAtWork;
}
