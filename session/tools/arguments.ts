/** Reads tool arguments as models send them: with fillers (empty values for unused options) and other tools' names. */
import type { TSchema } from "typebox";
import { oneLine } from "../../format.ts";
import { checkCommand } from "../../presets/checks.ts";
import { isRecord } from "../../system/files.ts";
import { withAdvice } from "../../prompts/advice.ts";

type Arguments = Record<string, unknown>;

/** The part of JSON Schema that the tools' parameters use. */
interface Shape {
  type?: string | string[];
  enum?: unknown[];
  properties?: Record<string, Shape>;
  required?: string[];
  items?: Shape;
}

/** The enum value that means "not set". */
const UNSET = "default";

/**
 * Each option, with the names that other tools use for it. A name maps to the first of these options that the tool has.
 */
const SYNONYMS = Object.entries({
  prompt: "task message",
  message: "prompt task text content",
  question: "message prompt",
  task: "prompt message",
  agent: "subagenttype agenttype preset",
  member: "agent subagenttype agenttype",
  name: "taskname",
  working_dir: "cwd workdir workingdirectory",
  reasoning_effort: "thinking thinkinglevel effort",
  fork: "forkcontext inheritcontext",
  schema: "outputschema",
  ids: "id agentid agentids taskid target targets name names agent agents",
  id: "ids agentid taskid target to name agent",
}).map(([option, words]) => ({ option, words: words.split(" ") }));

const inSeconds = (ms: unknown): Arguments | undefined =>
  Number(ms) >= 0 ? { timeout: Number(ms) / 1000 } : undefined;
const onlyAs = (usual: unknown) => (value: unknown) => (String(value) === String(usual) ? {} : undefined);
const inBackground = (value: unknown): Arguments | undefined =>
  String(value) === "false" ? { run_in_background: false } : onlyAs(true)(value);
/** A command alone, as text or as `{ command }`. */
function asCommand(value: unknown): Arguments | undefined {
  const command = isRecord(value) && Object.keys(value).length === 1 ? value.command : value;
  return typeof command === "string" ? { verify: command } : undefined;
}

/**
 * Other tools' options whose values need translating. A row applies to tools that have the option named in `beside`.
 * `read` returns undefined for a value that asks for behaviour that the tool does not have.
 */
const FOREIGN_OPTIONS: { words: string[]; beside: string; read: (value: unknown) => Arguments | undefined }[] = [
  { words: ["timeoutms", "maxruntimems"], beside: "timeout", read: inSeconds },
  { words: ["runinbackground", "background", "async"], beside: "spawning", read: inBackground },
  {
    words: ["isolation"],
    beside: "worktree",
    read: (value) => (value === "worktree" ? { worktree: true } : (onlyAs("off")(value) ?? onlyAs("none")(value))),
  },
  {
    words: ["context", "forkturns"],
    beside: "fork",
    read: (value) =>
      value === "fork" || value === "all" ? { fork: true } : (onlyAs("fresh")(value) ?? onlyAs("none")(value)),
  },
  { words: ["gate"], beside: "verify", read: asCommand },
  { words: ["block", "wait"], beside: "ids", read: onlyAs(true) },
  { words: ["block", "wait", "verbose", "interrupt"], beside: "id", read: onlyAs(false) },
];

/**
 * Adds a value that means "not set" to each optional parameter, since some models must fill in every option. Text,
 * lists and objects can be empty; a number or a flag gets `null`; an enum gets a word, since not every provider takes
 * `null` there.
 */
export function withUnsetValues(parameters: TSchema): TSchema {
  const { properties = {}, required = [] } = parameters as Shape;
  const declared = Object.entries(properties).map(([key, shape]): [string, Shape] => {
    if (required.includes(key)) return [key, shape];
    if (shape.enum) return [key, { ...shape, enum: [UNSET, ...shape.enum] }];
    const { type } = shape;
    return [key, type === "number" || type === "boolean" ? { ...shape, type: [type, "null"] } : shape];
  });
  return { ...parameters, properties: Object.fromEntries(declared) };
}

/** Renames arguments to the tool's own options, and drops fillers. Anything ambiguous is left for `refuseUnknown`. */
export function translate(parameters: TSchema, args: unknown): unknown {
  const { properties, items } = parameters as Shape;
  if (items && Array.isArray(args)) return args.map((item) => translate(items, item));
  if (!properties || !isRecord(args)) return args;
  const isOption = (key: string): boolean => Object.hasOwn(properties, key);
  const given = Object.entries(args).filter(([key, value]) => !isFiller(key, value, properties[key]));
  const result = new Map(given.filter(([key]) => isOption(key)));
  for (const [key, value] of given.filter(([key]) => !isOption(key))) {
    const meant = Object.entries(meaningOf(key, value, properties) ?? { [key]: value });
    const contradicts = meant.some(([option, item]) => result.has(option) && !isSame(result.get(option), item));
    for (const [option, item] of contradicts ? [[key, value] as const] : meant) {
      if (!isFiller(option, item, properties[option])) result.set(option, item);
    }
  }
  // pi would turn `true` into the text "true", a command that always passes.
  if (isOption("verify") && result.has("verify")) checkCommand(result.get("verify"));
  // A description is a label, which serves as the name of an agent that has none.
  const label = result.get("description");
  if (isOption("name") && typeof label === "string") {
    result.delete("description");
    if (!result.has("name")) result.set("name", slugOf(label));
  }
  return Object.fromEntries([...result].map(([key, value]) => [key, translate(properties[key] ?? {}, value)]));
}

/** Throws on an unknown option. Ignoring it would be unsafe, since it may have been meant as a restriction. */
export function refuseUnknown(parameters: TSchema, args: unknown): void {
  const { properties, items } = parameters as Shape;
  if (items && Array.isArray(args)) for (const item of args) refuseUnknown(items, item);
  if (!properties || !isRecord(args)) return;
  const options = Object.keys(properties);
  const unknown = Object.keys(args).filter((key) => !options.includes(key));
  if (unknown.length > 0) {
    const shown = unknown.map((key) => `"${oneLine(key, 40)}": ${oneLine(JSON.stringify(args[key]) ?? "", 40)}`);
    const choices = options.length > 0 ? `The options are: ${options.join(", ")}.` : "There are no options.";
    throw new Error(
      withAdvice(`Nothing was done, because this is not understood: ${oneLine(shown.join(", "), 400)}.`, choices),
    );
  }
  for (const key of options) refuseUnknown(properties[key] ?? {}, args[key]);
}

function meaningOf(key: string, value: unknown, properties: Record<string, Shape>): Arguments | undefined {
  const word = normalizeKey(key);
  const foreign = FOREIGN_OPTIONS.find(({ words, beside }) => words.includes(word) && beside in properties);
  if (foreign) return foreign.read(value);
  const option =
    Object.keys(properties).find((each) => normalizeKey(each) === word) ??
    SYNONYMS.find((synonym) => synonym.words.includes(word) && synonym.option in properties)?.option;
  if (option === undefined) return undefined;
  const values = [value].flat();
  if ([properties[option]?.type].flat().includes("array")) return { [option]: values };
  return values.length === 1 ? { [option]: values[0] } : undefined;
}

function isFiller(key: string, value: unknown, shape?: Shape): boolean {
  if (value === null || value === undefined) return true;
  if (typeof value === "string") return value.trim() === "" || (value === UNSET && shape?.enum !== undefined);
  if (value === false) return shape?.type === "string";
  // For an option of another tool, an empty list may be a restriction: `tools: []`.
  if (typeof value === "object") return shape !== undefined && Object.values(value).every((item) => item === "");
  return value === 0 && (key === "budget" || key === "timeout");
}

const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

const normalizeKey = (key: string): string => key.toLowerCase().replace(/[_-]/g, "");

const slugOf = (label: string): string =>
  (
    oneLine(label)
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? []
  )
    .slice(0, 5)
    .join("-");
