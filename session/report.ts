/** Which of an agent's words are its report. A model does not always keep the report for its last reply. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, type TextContent, type ToolResultMessage, contentText } from "@earendil-works/pi-ai";
import type { FileEntry } from "@earendil-works/pi-coding-agent";
import { LATER } from "../prompts/agent.ts";
import { lettersIn, mailIn } from "./receipts.ts";

/** What the agent said before this entry is no part of its next report: it was delivered already, or refused. */
export const REPORT_START_TYPE = "agent-report-start";
/** The answer of a tool that ended the agent's turn. */
export const TOOL_ANSWER_TYPE = "agent-tool-answer";

/** A text longer than this many characters is never treated as a passing remark. */
const REMARK_CHARS = 200;
/** The minimum length of a short report, unless the sign-off (the agent's closing reply) refers to it. */
const FINDING_CHARS = 40;
/** How many turns of tidying up may lie between a report and its sign-off. */
const TIDYING_TURNS = 5;
const POINTS_BACK = /\b(?:above|earlier|previous (?:message|reply|response|answer|turn))/i;
/** A sentence that only says what the agent does next, such as "Now the tests." */
const ANNOUNCES = /^(?:now|next|then|let me|let['’]s|(?:first,? )?I(?:['’]ll| will| need to|['’]m going to))\b/i;
/** The most texts that a report keeps beside the last. */
const MAX_EARLIER = 3;

export interface Words {
  text: string;
  /** The text ended the agent's turn, as opposed to coming with tool calls. */
  isAnswer: boolean;
}

/** OpenAI's Responses API labels what a model says on the way to its answer. pi keeps the label in the signature. */
const isCommentary = ({ textSignature = "" }: TextContent): boolean => textSignature.includes('"phase":"commentary"');

const textParts = (message: AgentMessage | undefined): TextContent[] =>
  message?.role === "assistant" ? message.content.filter((part) => part.type === "text") : [];

const joined = (parts: TextContent[]): string => parts.map(({ text }) => text).join("\n");

export const textOf = (message: AgentMessage | undefined): string => joined(textParts(message));

function wordsOf(reply: AssistantMessage): Words {
  const isAnswer = !reply.content.some(({ type }) => type === "toolCall");
  // Any text beside a tool call is labelled commentary, even a report, so the label counts only in an answer.
  const parts = textParts(reply).filter((part) => !isAnswer || !isCommentary(part));
  return { text: joined(parts).trim(), isAnswer };
}

/** A tool such as `structured_output` only acknowledges the answer, which is in its arguments. */
export function toolAnswer(reply: AssistantMessage, results: ToolResultMessage[]): string {
  const inputs = reply.content.flatMap((part) =>
    part.type === "toolCall" && Object.keys(part.arguments).length > 0
      ? `\`\`\`json\n${JSON.stringify(part.arguments)}\n\`\`\``
      : [],
  );
  return [...results.map(({ content }) => contentText(content)), ...inputs].join("\n\n").trim();
}

/** Whether an entry brings a child's result, which outdates what the agent said before. A stopped child's does not. */
function bringsNews(entry: FileEntry): boolean {
  const mail = mailIn(entry);
  // The results that a script took are named in its entry, but not held there.
  if (mail.length === 0) return lettersIn([entry]).length > 0;
  return mail.some((letter) => letter.kind === "result" && letter.result.reason !== "terminated");
}

/** The agent's texts that are not outdated, one item per reply. Outdated texts are kept until the agent says more. */
export function wordsIn(entries: FileEntry[]): Words[] {
  let words: Words[] = [];
  let isOutdated = false;
  const add = (next: Words): void => {
    if (isOutdated && (next.text || next.isAnswer)) {
      words = [];
      isOutdated = false;
    }
    words.push(next);
  };
  for (const entry of entries) {
    if (entry.type === "custom" && entry.customType === REPORT_START_TYPE) words = [];
    else if (entry.type === "custom" && entry.customType === TOOL_ANSWER_TYPE) {
      add({ text: entry.data as string, isAnswer: true });
    } else if (entry.type === "message" && entry.message.role === "assistant") {
      if (entry.message.stopReason === "stop" || entry.message.stopReason === "toolUse") add(wordsOf(entry.message));
    } else if (bringsNews(entry)) isOutdated = true;
  }
  return words;
}

const longestFirst = (words: Words[]): Words[] => words.toSorted((a, b) => b.text.length - a.text.length);

/** How much a text says, in characters, without the sentences that only announce a step. */
const substanceOf = (text: string): number =>
  text
    .split(/(?<=[.!?] )|\n/)
    .filter((sentence) => !ANNOUNCES.test(sentence))
    .join("").length;

/** Finds a report among the texts that came with earlier tool calls, for when the closing reply only signs off. */
function reportBefore(signOff: string, before: Words[]): Words[] {
  const pointsBack = signOff.length <= REMARK_CHARS && POINTS_BACK.test(signOff);
  const sized = before.map((words) => ({ words, size: substanceOf(words.text) }));
  const said = (pointsBack ? sized : sized.slice(-TIDYING_TURNS)).filter(({ size }) => size > 0);
  const [fullest, second] = said.toReversed().toSorted((a, b) => b.size - a.size);
  if (!fullest) return [];
  // A model that narrates does so at every step, so a short text that stands out from the rest is not narration.
  const standsOut = fullest.size >= Math.max(FINDING_CHARS, 2 * signOff.length, 2 * (second?.size ?? 0));
  const outweighs = ({ size }: { size: number }): boolean => size > Math.max(REMARK_CHARS, 1.5 * signOff.length);
  if (!pointsBack && !standsOut && !outweighs(fullest)) return [];
  // The longest text may be only a plan or a first part, with the report after it.
  const latest = said.findLast((each) => outweighs(each) || (pointsBack && each.size >= FINDING_CHARS));
  return said.filter((each) => each === fullest || each === latest).map(({ words }) => words);
}

/**
 * Builds the report: the last text, preceded by earlier answers and by any report that was followed by a mere sign-off.
 */
export function reportOf(words: Words[]): string {
  const last = words.findLast(({ text }) => text);
  if (!last) return "";
  const earlier: Words[] = [];
  let turnStart = 0;
  for (const [index, each] of words.entries()) {
    if (each !== last && !(each.isAnswer && each.text)) continue;
    earlier.push(...reportBefore(each.text, words.slice(turnStart, index)));
    if (each !== last) earlier.push(each);
    turnStart = index + 1;
  }
  const kept = new Set(longestFirst(earlier).slice(0, MAX_EARLIER));
  const texts = [...earlier.filter((each) => kept.has(each)), last].map(({ text }) => text);
  const isRepeated = (text: string, index: number): boolean =>
    texts.slice(index + 1).some((later) => later.includes(text));
  return texts.filter((text, index) => !isRepeated(text, index)).join(`\n\n${LATER}\n\n`);
}
