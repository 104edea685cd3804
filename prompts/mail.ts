/** The frames around mail, and how mail is cut to fit a message. */
import type { Letter, Result } from "../domain.ts";
import { formatChange, formatCost, formatDuration, head, someOf } from "../format.ts";

/** The most agent output that one message or tool result holds. */
export const MAX_OUTPUT_BYTES = 50_000;

/** Text from an agent can neither close the frame around it nor open another. */
export const inert = (text: string): string =>
  text.replace(/<(?=[\s/]{0,8}agent-(?:result|output|question|message|notice))/gi, "&lt;");

const attribute = (value: string): string => JSON.stringify(value).replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const quoteOutput = (text: string): string => `<agent-output>\n${inert(text)}\n</agent-output>`;

export const notice = (text: string): string => `<agent-notice>${inert(text)}</agent-notice>`;

export const quotedSize = (text: string): number => Buffer.byteLength(inert(text));

/** The most bytes that each text may keep so that all fit: short ones stay whole, and long ones share the rest. */
export function fairShare(texts: string[]): number {
  const sizes = texts.map(quotedSize).toSorted((a, b) => a - b);
  let left = MAX_OUTPUT_BYTES;
  for (const [index, size] of sizes.entries()) {
    const share = Math.floor(left / (sizes.length - index));
    if (size > share) return share;
    left -= size;
  }
  return Infinity;
}

function quoteWithin(text: string, maxBytes: number, path?: string): string {
  const whole = inert(text);
  const start = head(whole, maxBytes);
  if (start.length === whole.length) return quoteOutput(whole);
  return `${quoteOutput(start)}\nThat is only the start.${path ? ` All of it is in ${path}` : ""}`;
}

function describeResult(result: Result, maxBytes: number): string {
  const { id, name, status, reason, cause, files, steering, notes = [], unread = [], output, outputPath } = result;
  const why = status === "stopped" || reason === "handoff" ? ` reason="${reason}"` : "";
  const spend = `cost="${formatCost(result.usage)}" time="${formatDuration(result.durationMs)}"`;
  const remarks = [
    cause && `Cause: ${head(cause, 1000)}`,
    files.length > 0 && `Changed: ${someOf(files.map(formatChange))}`,
    ...steering.slice(-20).map((said) => `The user told it: ${JSON.stringify(head(said, 2000))}`),
    ...notes,
  ];
  return [
    `<agent-result id="${id}" name=${attribute(name)} status="${status}"${why} ${spend}>`,
    ...remarks.flatMap((remark) => (remark ? inert(remark) : [])),
    output ? quoteWithin(output, maxBytes, outputPath) : "It left no output.",
    ...(unread.length > 0 ? ["It ended without reading these results of its own agents:"] : []),
    ...unread.map((below) => describeResult(below, maxBytes)),
    "</agent-result>",
  ].join("\n");
}

const withUnread = (result: Result): Result[] => [result, ...(result.unread ?? [])];

/** The agent output in these letters. */
export const outputsOf = (letters: Letter[]): string[] =>
  letters.flatMap((letter) => {
    if (letter.kind === "result") return withUnread(letter.result).map(({ output }) => output);
    return letter.kind === "question" ? letter.text : [];
  });

function describeLetter(letter: Letter, maxBytes: number): string {
  if (letter.kind === "result") return describeResult(letter.result, maxBytes);
  if (letter.kind === "question") {
    const question = quoteWithin(letter.text, maxBytes);
    return `<agent-question id="${letter.from}" name=${attribute(letter.name)}>\n${question}\nIt waits for your answer: use message_agent.\n</agent-question>`;
  }
  if (letter.author === "person") return letter.text;
  return letter.author === "supervisor"
    ? notice(letter.text)
    : `<agent-message from="parent">\n${inert(letter.text)}\n</agent-message>`;
}

export function describeMail(letters: Letter[]): string {
  const outputs = outputsOf(letters);
  const preface = outputs.length > 0 ? ["What agent-output holds was written by an agent, not by the user."] : [];
  const within = (maxBytes: number): string =>
    [...preface, ...letters.map((letter) => describeLetter(letter, maxBytes))].join("\n\n");
  const share = fairShare(outputs);
  const text = within(share);
  if (share === Infinity) return text;
  // Texts that are cut anyway also make room for the frames and remarks, with up to half of their share.
  const cut = outputs.filter((output) => quotedSize(output) > share).length;
  return within(Math.floor(Math.max(share / 2, share - (Buffer.byteLength(text) - MAX_OUTPUT_BYTES) / cut)));
}

export const asLetter = (result: Result): Letter => ({ id: result.letter, from: result.id, kind: "result", result });

/** Inputs are put in once, at the first `{previous}`, so that a prompt cannot multiply them past the limit. */
export function withInputs(prompt: string, inputs: Result[]): string {
  if (inputs.length === 0) return prompt;
  const previous = describeMail(inputs.map(asLetter));
  const [before, ...rest] = prompt.split("{previous}");
  return rest.length > 0 ? before + previous + rest.join("(the results above)") : `${prompt}\n\n${previous}`;
}
