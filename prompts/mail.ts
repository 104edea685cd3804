/** The frames around mail, and how mail is cut to fit a message. */
import type { Letter, Result } from "../domain.ts";
import { formatChange, formatCost, formatDuration, head, someOf } from "../format.ts";
import { isForParentOnly } from "../notes.ts";
import { inert, notice } from "./frames.ts";
import { noteSentences } from "./notes.ts";
import { describeNotice } from "./notices.ts";
import { waysOn } from "./status.ts";

/** The most that the results and questions in one message take, with their frames. */
export const MAX_MAIL_BYTES = 50_000;
/** Cutting a shorter text saves less than the mark and the path cost. */
const MIN_SHARE_BYTES = 200;
const CUT_MARK = "\n[… cut …]\n";

const attribute = (value: string): string => JSON.stringify(value).replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const quoteOutput = (text: string): string => `<agent-output>\n${inert(text)}\n</agent-output>`;

/** A tool's text without the frames of `quoteOutput`, for a view that shows the text as it is. */
export const unquoteOutput = (text: string): string => text.replace(/^<\/?agent-output>\n?/gm, "");

/** The start and the end of a text, in at most `maxBytes`. A report's conclusion is at one or the other. */
export function bothEnds(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const half = Math.floor((maxBytes - Buffer.byteLength(CUT_MARK)) / 2);
  const end = Buffer.from(text.slice(-half)).subarray(-half).toString();
  // The cut may fall inside a character.
  return head(text, half) + CUT_MARK + end.replace(/^\uFFFD+/, "");
}

/** `isOwn`: the reader controls the agent, so the reader is told how to continue the agent. */
function describeResult(result: Result, isOwn: boolean): string {
  const { id, name, status, reason, cause, files, steering, unread = [], output, outputPath } = result;
  const why = status === "stopped" || reason === "handoff" ? ` reason="${reason}"` : "";
  const spend = `cost="${formatCost(result.usage)}" time="${formatDuration(result.durationMs)}"`;
  const remarks = [
    cause && `Cause: ${head(cause, 1000)}`,
    files.length > 0 && `Changed: ${someOf(files.map(formatChange))}`,
    ...steering.slice(-20).map((said) => `The user told it: ${JSON.stringify(head(said, 2000))}`),
    ...noteSentences(result),
    isOwn && waysOn[reason],
  ];
  return [
    `<agent-result id="${id}" name=${attribute(name)} status="${status}"${why} ${spend}>`,
    ...remarks.flatMap((remark) => (remark ? inert(remark) : [])),
    output ? quoteOutput(output) : "It left no output.",
    ...(outputPath ? [`That is only a part. All of it is in ${outputPath}`] : []),
    ...(unread.length > 0 ? ["It ended without reading these results of its own agents:"] : []),
    ...unread.map((below) => describeResult(below, false)),
    "</agent-result>",
  ].join("\n");
}

function describeLetter(letter: Letter, isOwn: boolean): string {
  if (letter.kind === "result") return describeResult(letter.result, isOwn);
  if (letter.kind === "question") {
    const question = quoteOutput(letter.text);
    return `<agent-question id="${letter.from}" name=${attribute(letter.name)}>\n${question}\nIt waits for your answer: use message_agent.\n</agent-question>`;
  }
  if (letter.author === "person") return letter.text;
  return letter.author === "supervisor"
    ? notice(letter.notice ? describeNotice(letter.notice) : letter.text)
    : `<agent-message from="parent">\n${inert(letter.text)}\n</agent-message>`;
}

const isFromAgent = ({ kind }: Letter): boolean => kind !== "message";

function framed(letters: Letter[], isOwn = true): string {
  const preface = letters.some(isFromAgent)
    ? ["What agent-output holds was written by an agent, not by the user."]
    : [];
  return [...preface, ...letters.map((letter) => describeLetter(letter, isOwn))].join("\n\n");
}

/** The bytes of the results and questions. Messages are never cut, so they do not count. */
export const mailSize = (letters: Letter[]): number => Buffer.byteLength(framed(letters.filter(isFromAgent)));

export function mapResults(letters: Letter[], change: (result: Result) => Result): Letter[] {
  return letters.map((letter) => {
    if (letter.kind !== "result") return letter;
    return { ...letter, result: { ...change(letter.result), unread: letter.result.unread?.map(change) } };
  });
}

/** The bytes of each text in these letters that an agent wrote. */
function outputSizes(letters: Letter[]): number[] {
  const outputs = letters.flatMap((letter) => {
    if (letter.kind === "result") return [letter.result, ...(letter.result.unread ?? [])].map(({ output }) => output);
    return letter.kind === "question" ? letter.text : [];
  });
  return outputs.map((output) => Buffer.byteLength(inert(output)));
}

/** The most bytes that each text may keep so that all fit: short ones stay whole, and long ones share the rest. */
function fairShare(sizes: number[], maxBytes: number): number {
  let left = maxBytes;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - index));
    if (size > share) return Math.max(MIN_SHARE_BYTES, share);
    left -= size;
  }
  return Infinity;
}

/** Cuts the longest texts until the letters fit. Frames and remarks are never cut, and may overrun by half. */
export function fitMail(letters: Letter[], maxBytes: number, pathOf: (result: Result) => string | undefined): Letter[] {
  if (mailSize(letters) <= maxBytes) return letters;
  const sizes = outputSizes(letters);
  const cutBeside = (frames: Letter[]): Letter[] => {
    const frameBytes = outputSizes(frames).reduce((rest, size) => rest - size, mailSize(frames));
    const share = fairShare(sizes, Math.max(maxBytes / 2, maxBytes - frameBytes));
    const cut = (text: string): string => bothEnds(inert(text), share);
    return mapResults(letters, (result) => {
      const output = cut(result.output);
      return output === inert(result.output) ? result : { ...result, output, outputPath: pathOf(result) };
    }).map((letter) => (letter.kind === "question" ? { ...letter, text: cut(letter.text) } : letter));
  };
  // The first cut shows how much the paths add to the frames.
  return cutBeside(cutBeside(letters));
}

export const describeMail = (letters: Letter[], isOwn = true): string =>
  framed(
    fitMail(letters, MAX_MAIL_BYTES, ({ outputPath }) => outputPath),
    isOwn,
  );

export const asLetter = (result: Result): Letter => ({ id: result.letter, from: result.id, kind: "result", result });

const withoutParentNotes = (result: Result): Result => ({
  ...result,
  hostNotes: result.hostNotes?.filter((note) => !isForParentOnly(note)),
});

/** Inputs are put in once, at the first `{previous}`, so that a prompt cannot multiply them past the limit. */
export function withInputs(prompt: string, inputs: Result[]): string {
  if (inputs.length === 0) return prompt;
  const previous = describeMail(mapResults(inputs.map(asLetter), withoutParentNotes), false);
  const [before, ...rest] = prompt.split("{previous}");
  return rest.length > 0 ? before + previous + rest.join("(the results above)") : `${prompt}\n\n${previous}`;
}
