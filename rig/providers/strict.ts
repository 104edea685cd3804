// OpenAI's strict functions: the schemas that the API accepts, and the arguments that a strict model then sends.
import { demand } from "./wire.ts";

interface Schema {
  type?: string | string[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: unknown;
  items?: Schema | Schema[];
  anyOf?: Schema[];
  enum?: unknown[];
}

export interface FunctionTool {
  name: string;
  strict?: boolean | null;
  parameters?: Schema;
}

export function checkStrict(name: string, schema: Schema): void {
  const { type, properties = {}, required = [], additionalProperties, items = [] } = schema;
  if (type === "object") {
    demand(additionalProperties === false, `${name}: a strict object must be closed`);
    for (const key of Object.keys(properties)) demand(required.includes(key), `${name}: strict needs ${key} required`);
  }
  for (const inner of [...Object.values(properties), items].flat()) checkStrict(name, inner);
}

const BLANKS: Record<string, unknown> = { string: "", number: 0, integer: 0, boolean: false, array: [] };
const allowsNull = ({ type, anyOf = [] }: Schema): boolean => [type].flat().includes("null") || anyOf.some(allowsNull);
const blandest = (rule: Schema): unknown =>
  allowsNull(rule) ? null : (rule.enum?.[0] ?? BLANKS[String(rule.type)] ?? {});

/** A function that does not say whether it is strict is made strict, so its model gives every option a value. */
export function filledIn(args: unknown, tool: FunctionTool | undefined): unknown {
  if (!tool?.parameters || typeof tool.strict === "boolean") return args;
  // An object that is declared open cannot be made strict.
  if (JSON.stringify(tool.parameters).includes('"additionalProperties":true')) return args;
  const blanks = Object.entries(tool.parameters.properties ?? {}).map(([key, rule]) => [key, blandest(rule)] as const);
  return { ...Object.fromEntries(blanks), ...(args as object) };
}
