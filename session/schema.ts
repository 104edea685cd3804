/** Checks of JSON Schemas, and of answers against them. Each is bounded in time, since it runs on pi's own thread. */
import { Script, createContext } from "node:vm";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { someOf } from "../format.ts";
import { MISSES } from "../prompts/agent.ts";

const MAX_SCHEMA_BYTES = 64_000;
const MAX_SCHEMA_DEPTH = 64;
const MAX_PROBLEMS = 8;
/** A check may take this long, and a millisecond more for each KB of the answer. */
const CHECK_MS = 400;
/** Saying where an answer fails is only a help, so it gets less time. */
const EXPLAIN_MS = 100;

/**
 * Runs `work` with a time limit; undefined on timeout. Only `vm` can interrupt a regular expression that backtracks.
 */
function within<Answer>(ms: number, work: () => Answer): Answer | undefined {
  try {
    return new Script("work()").runInContext(createContext({ work }), { timeout: Math.ceil(ms) }) as Answer;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  }
}

const errorsOf = (schema: object, value: unknown): string[] =>
  Value.Errors(schema, value)
    .slice(0, MAX_PROBLEMS)
    .map(({ instancePath, message }) => `${instancePath || "The top level"} ${message}.`);

const targetOf = (schema: object, pointer: string): unknown =>
  Value.Pointer.Get(schema, decodeURIComponent(pointer.slice(1)));

/** The schema without its own `$id`, and with the references that go by that name as plain pointers. */
function unnamed(schema: object): object {
  const { $id: id, ...rest } = schema as { $id?: unknown };
  if (typeof id !== "string" || id.startsWith("#")) return schema;
  const base = id.replace(/#$/, "");
  const localise = (key: string, value: unknown): unknown =>
    key === "$ref" && typeof value === "string" && value.split("#")[0] === base
      ? value.slice(base.length) || "#"
      : value;
  return JSON.parse(JSON.stringify(rest, localise)) as object;
}

/** With these keywords, what a `$ref` accepts depends on where it stands. */
const NEEDS_CONTEXT = /"(?:\$id|\$anchor|\$dynamic\w+|\$recursive\w+|unevaluated\w+)":/;

/** Follows each `$ref` once for each part of the value. Otherwise a recursive `oneOf` takes exponential time. */
function matches(schema: object, value: unknown): boolean {
  const source = JSON.stringify(schema);
  if (NEEDS_CONTEXT.test(source)) return Value.Check(schema, value);
  const verdicts = new Map<string, Map<unknown, boolean>>();
  const follow = (pointer: string, part: unknown): boolean => {
    const known = verdicts.get(pointer) ?? new Map<unknown, boolean>();
    verdicts.set(pointer, known);
    const verdict = known.get(part) ?? Value.Check(targetOf(remembering, pointer) as object, part);
    known.set(part, verdict);
    return verdict;
  };
  const remembering = JSON.parse(source, (_key, node: { $ref?: unknown } | null) => {
    if (typeof node?.$ref !== "string") return node;
    const { $ref: pointer, ...rest } = node;
    return Type.Refine(rest, (part) => follow(pointer, part));
  }) as object;
  return Value.Check(remembering, value);
}

/** How a value, read from an answer of `length` characters, falls short of the schema. */
export function mismatches(given: object, value: unknown, length: number): string[] {
  const schema = unnamed(given);
  const extraMs = length / 1000;
  const isMatch = within(CHECK_MS + extraMs, () => matches(schema, value));
  if (isMatch === undefined) return [MISSES.uncheckable];
  return isMatch ? [] : (within(EXPLAIN_MS + extraMs, () => errorsOf(schema, value)) ?? [MISSES.schema]);
}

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
    $ref: { type: "string" },
    patternProperties: { type: "object", propertyNames: { format: "regex" }, additionalProperties: SELF },
    ...each("properties $defs definitions", { type: "object", additionalProperties: SELF }),
    ...each("additionalProperties not if then else contains propertyNames", SELF),
    ...each("anyOf allOf oneOf prefixItems", { type: "array", items: SELF, minItems: 1 }),
    ...each("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf", { type: "number" }),
    ...each("minLength maxLength minItems maxItems minProperties maxProperties", { type: "integer", minimum: 0 }),
  },
};

const isDeeperThan = (depth: number, node: unknown): boolean =>
  typeof node === "object" &&
  node !== null &&
  (depth === 0 || Object.values(node).some((part) => isDeeperThan(depth - 1, part)));

/** The references that name no part of this schema. Nothing is ever fetched for one. */
function danglingRefs(schema: object): string[] {
  const references = new Set<string>();
  const anchors = new Set<string>();
  JSON.stringify(schema, (key, value: unknown) => {
    if (typeof value !== "string") return value;
    if (key === "$ref" || key === "$dynamicRef") references.add(value);
    else if (key === "$anchor" || key === "$dynamicAnchor") anchors.add(`#${value}`);
    else if (key === "$id") anchors.add(value);
    return value;
  });
  const leadsToSchema = (reference: string): boolean => {
    if (!/^#(?:\/|$)/.test(reference)) return anchors.has(reference);
    try {
      return Value.Check({ type: SCHEMA_OF_SCHEMAS.type }, targetOf(schema, reference));
    } catch {
      // The reference's percent-encoding is broken.
      return false;
    }
  };
  return [...references].filter((reference) => !leadsToSchema(reference));
}

function faultsOf(schema: object): string[] {
  const faults = Value.Check(SCHEMA_OF_SCHEMAS, schema) ? [] : errorsOf(SCHEMA_OF_SCHEMAS, schema);
  if (!Object.keys(schema).some((key) => key === "const" || key in SCHEMA_OF_SCHEMAS.properties)) {
    faults.push('It has no keyword such as "type" or "properties".');
  }
  const dangling = danglingRefs(schema);
  if (dangling.length > 0) faults.push(`${someOf(dangling, MAX_PROBLEMS)} leads nowhere in it.`);
  try {
    if (faults.length === 0) matches(schema, null);
  } catch {
    faults.push("It refers to itself without end.");
  }
  return faults;
}

/** Throws unless this is a JSON Schema that an answer could be held to. */
export function checkSchema(schema: object): void {
  if (isDeeperThan(MAX_SCHEMA_DEPTH, schema)) throw new Error(`"schema" is over ${MAX_SCHEMA_DEPTH} levels deep.`);
  const bytes = Buffer.byteLength(JSON.stringify(schema));
  if (bytes > MAX_SCHEMA_BYTES) throw new Error(`"schema" is over ${MAX_SCHEMA_BYTES / 1000} KB.`);
  const faults = within(CHECK_MS + bytes / 100, () => faultsOf(unnamed(schema))) ?? ["It takes too long to check."];
  if (faults.length > 0) throw new Error(`"schema" is not a valid JSON Schema: ${faults.join(" ")}`);
}
