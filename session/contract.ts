import { existsSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf, oneLine } from "../format.ts";
import { DEMANDS, MISSES } from "../prompts/agent.ts";
import { mismatches } from "./schema.ts";

/** What an agent's result must be like. With `output` the sections are looked for in that file. */
export interface Contract {
  output?: string;
  schema?: object;
  json?: boolean;
  sections?: string[];
  /** A shell command of the parent's, which must pass on the agent's final files. */
  verify?: string;
}

export const demandsOf = ({ output, schema, json, sections, verify }: Contract): string[] => [
  ...(output ? [DEMANDS.output(output)] : []),
  ...(json || schema ? [DEMANDS.json] : []),
  ...(schema ? [DEMANDS.schema(schema)] : []),
  ...(sections?.length ? [DEMANDS.sections(sections)] : []),
  ...(verify ? [DEMANDS.verify(verify)] : []),
];

/** The output file's modification time and size, to detect a write. Undefined if the file is missing or empty. */
export function outputStamp(contract: Contract | undefined, cwd: string): string | undefined {
  const path = contract?.output && resolve(cwd, contract.output);
  const stat = path && existsSync(path) ? statSync(path) : undefined;
  return stat?.isFile() && stat.size > 0 ? `${stat.mtimeMs} ${stat.size}` : undefined;
}

/** Whether the agent's last reply must stand alone: a program reads it, or the report is in a file. */
export const wantsLastReply = ({ output, schema, json }: Contract = {}): boolean => Boolean(output ?? schema ?? json);

/** A Markdown code fence. No line of JSON starts or ends with one, so splitting on fences is safe. */
const FENCE = /^[ \t]*`{3,}[a-z]*|`{3,9}[a-z]{0,9}[ \t]{0,9}$/im;

/** The answer's JSON: all of it, or its last code block. Throws if there is none. */
export function parseAnswer(answer: string): unknown {
  const parts = answer.split(FENCE);
  return JSON.parse((parts.length > 2 && parts.at(-2)) || answer.trim());
}

/** How an answer falls short of its contract. `hasWritten`: one of the agent's own tools wrote the output file. */
export function problemsWith(answer: string, contract: Contract, cwd: string, hasWritten = false): string[] {
  const { output, schema, json, sections = [] } = contract;
  if (output && !(hasWritten && outputStamp(contract, cwd))) return [MISSES.output(output)];
  const document = output && sections.length > 0 ? readFileSync(resolve(cwd, output), "utf8") : answer;
  const headings = document
    .split("\n")
    .flatMap((line) => (/^\W{0,3}(?:#|\*\*)/.test(line) ? normalizeHeading(line) : []));
  const missing = sections.filter((title) => !headings.some((heading) => heading.includes(normalizeHeading(title))));
  const problems = missing.map(MISSES.section);
  if (!json && !schema) return problems;
  try {
    const value = parseAnswer(answer);
    return [...problems, ...(schema ? mismatches(schema, value, answer.length) : [])];
  } catch (error) {
    return [...problems, MISSES.json(oneLine(messageOf(error)))];
  }
}

const normalizeHeading = (heading: string): string =>
  ` ${heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim()} `;
