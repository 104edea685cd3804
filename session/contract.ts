import { existsSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { messageOf, oneLine } from "../format.ts";
import { DEMANDS, MISSES } from "../prompts/agent.ts";

/** What an agent's result must be like. With `output` the sections are looked for in that file. */
export interface Contract {
  output?: string;
  schema?: object;
  json?: boolean;
  sections?: string[];
}

const MAX_PROBLEMS = 8;

export const demandsOf = ({ output, schema, json, sections }: Contract): string[] => [
  ...(output ? [DEMANDS.output(output)] : []),
  ...(json || schema ? [DEMANDS.json] : []),
  ...(schema ? [DEMANDS.schema(schema)] : []),
  ...(sections?.length ? [DEMANDS.sections(sections)] : []),
];

/** Changes whenever the output file is written. */
export function outputStamp(contract: Contract | undefined, cwd: string): string | undefined {
  const path = contract?.output && resolve(cwd, contract.output);
  const stat = path && existsSync(path) ? statSync(path) : undefined;
  return stat?.isFile() && stat.size > 0 ? `${stat.mtimeMs} ${stat.size}` : undefined;
}

/** No line of JSON starts or ends with one. */
const FENCE = /^[ \t]*`{3,}[a-z]*|`{3,9}[a-z]{0,9}[ \t]{0,9}$/im;

/** The answer's JSON: all of it, or its last code block. Throws if there is none. */
export function parseAnswer(answer: string): unknown {
  const parts = answer.split(FENCE);
  return JSON.parse((parts.length > 2 && parts.at(-2)) || answer.trim());
}

/** The one result check. `hasWritten` says whether one of the agent's own tools wrote the output file. */
export function problemsWith(answer: string, contract: Contract, cwd: string, hasWritten = false): string[] {
  const { output, schema, json, sections = [] } = contract;
  if (output && !(hasWritten && outputStamp(contract, cwd))) return [MISSES.output(output)];
  const document = output && sections.length > 0 ? readFileSync(resolve(cwd, output), "utf8") : answer;
  const headings = document.split("\n").flatMap((line) => (/^\W{0,3}(?:#|\*\*)/.test(line) ? bare(line) : []));
  const missing = sections.filter((title) => !headings.some((heading) => heading.includes(bare(title))));
  const problems = missing.map(MISSES.section);
  if (!json && !schema) return problems;
  try {
    const value = parseAnswer(answer);
    return [...problems, ...(schema ? errorsOf(schema, value) : [])];
  } catch (error) {
    return [...problems, MISSES.json(oneLine(messageOf(error)))];
  }
}

const bare = (heading: string): string =>
  ` ${heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim()} `;

const errorsOf = (schema: object, value: unknown): string[] =>
  Value.Errors(schema, value)
    .slice(0, MAX_PROBLEMS)
    .map(({ instancePath, message }) => `${instancePath || "The top level"} ${message}.`);

const TYPES = Type.Enum(["object", "array", "string", "number", "integer", "boolean", "null"]);
const SELF = { $ref: "#" };
const each = (keywords: string, rule: object): object =>
  Object.fromEntries(keywords.split(" ").map((key) => [key, rule]));

/** The validator takes a nonsense schema for one that accepts anything, so schemas are checked against this first. */
const SCHEMA_OF_SCHEMAS = {
  type: ["object", "boolean"],
  properties: {
    type: { anyOf: [TYPES, { type: "array", items: TYPES, minItems: 1 }] },
    items: { anyOf: [SELF, { type: "array", items: SELF }] },
    required: { type: "array", items: { type: "string" } },
    enum: { type: "array", minItems: 1 },
    pattern: { type: "string", format: "regex" },
    $ref: { type: "string", pattern: "^#" },
    ...each("properties patternProperties $defs definitions", { type: "object", additionalProperties: SELF }),
    ...each("additionalProperties not if then else contains propertyNames", SELF),
    ...each("anyOf allOf oneOf prefixItems", { type: "array", items: SELF, minItems: 1 }),
    ...each("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf", { type: "number" }),
    ...each("minLength maxLength minItems maxItems minProperties maxProperties", { type: "integer", minimum: 0 }),
  },
};

/** Throws unless this is a JSON Schema that an answer could be held to. */
export function checkSchema(schema: object): void {
  const problems = errorsOf(SCHEMA_OF_SCHEMAS, schema);
  if (!Object.keys(schema).some((key) => key === "const" || key in SCHEMA_OF_SCHEMAS.properties)) {
    problems.push('It has no keyword such as "type" or "properties".');
  }
  JSON.stringify(schema, (key, value: unknown) => {
    if (key !== "$ref" || typeof value !== "string" || !value.startsWith("#/")) return value;
    if (!Value.Pointer.Has(schema, decodeURIComponent(value.slice(1)))) problems.push(`${value} leads nowhere.`);
    return value;
  });
  try {
    if (problems.length === 0) Value.Check(schema, null);
  } catch {
    problems.push("It refers to itself without end.");
  }
  if (problems.length > 0) throw new Error(`"schema" is not a valid JSON Schema: ${problems.join(" ")}`);
}
