/** Which other agents' branches a worker needs before it gets a message. */
import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import { contentText } from "@earendil-works/pi-ai";
import { type FileEntry, convertToLlm, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import type { Letter, Result } from "../domain.ts";
import type { Down } from "../supervisor/runner.ts";
import { type MailDetails, mailIn } from "../session/receipts.ts";
import { branchesNamedIn } from "../workspace/branch.ts";
import type { ApplyOrder, Assignment } from "./protocol.ts";

/** Results state their branches as facts. A model or a person can also name any branch in free text. */
export function branchesNeededFor(message: Down | Assignment | ApplyOrder): string[] {
  if (message.type === "apply") return [message.branch];
  if (message.type === "mail") return message.letters.flatMap(inLetter);
  if (message.type === "answer") return inAnswer(message.value);
  if (message.type !== "start") return [];
  const { prompt, inputs, mail, config } = message.start;
  return [
    ...[prompt, config.role, config.forkRole ?? ""].flatMap(branchesNamedIn),
    ...inputs.flatMap(inResult),
    ...mail.flatMap(inLetter),
    ...config.entries.flatMap(inEntry),
  ];
}

function inResult({ worktree, hostNotes = [], notes = [], output, steering, unread = [] }: Result): string[] {
  return [
    ...(worktree ? [worktree.branch] : []),
    ...hostNotes.flatMap((note) => ("branch" in note ? note.branch : [])),
    // Version 0.1 stored an earlier step's branch only in `notes`.
    ...[output, ...steering, ...notes].flatMap(branchesNamedIn),
    ...unread.flatMap(inResult),
  ];
}

const inLetter = (letter: Letter): string[] =>
  letter.kind === "result" ? inResult(letter.result) : branchesNamedIn(letter.text);

/** A fork, or an agent that moves to another worker, may act on any branch that its transcript tells of. */
function inEntry(entry: FileEntry): string[] {
  if (entry.type === "session") return [];
  const texts = convertToLlm(sessionEntryToContextMessages(entry)).map(({ content }) => contentText(content));
  return [...mailIn(entry).flatMap(inLetter), ...texts.flatMap(branchesNamedIn)];
}

type ToolResult = AgentToolResult<Partial<MailDetails> | undefined>;

const isToolResult = (value: unknown): value is ToolResult =>
  value instanceof Object && "details" in value && "content" in value && Array.isArray(value.content);

/** What `wait_for_agent` gives a script, which includes results that were delivered before. */
interface ScriptData {
  results?: Record<string, { branch?: string; output?: string; notes?: string[] }>;
}

/** The answers that can name a branch: a person's text in a dialog, a borrowed tool's `result`, and our tools' results. */
function inAnswer(value: unknown): string[] {
  if (typeof value === "string") return branchesNamedIn(value);
  const borrowed = (value as { result?: Partial<ToolResult> } | undefined)?.result?.content;
  if (Array.isArray(borrowed)) return branchesNamedIn(contentText(borrowed));
  if (!isToolResult(value)) return [];
  const results = Object.values((value.structuredContent as ScriptData | undefined)?.results ?? {});
  const scriptTexts = results.flatMap(({ branch = "", output = "", notes = [] }) => [branch, output, ...notes]);
  return [
    ...(value.details?.mail ?? []).flatMap(inLetter),
    ...[contentText(value.content), ...scriptTexts].flatMap(branchesNamedIn),
  ];
}
