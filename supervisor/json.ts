import { oneLine } from "../format.ts";
import { SupervisorError } from "./errors.ts";

/** Deep enough for any real data. An object that contains itself ends here too. */
const MAX_DEPTH = 200;

/** A copy that a journal gives back unchanged. Throws for anything that JSON would lose or alter. */
export function copyJson<Value>(value: Value, path: string, depth = 0): Value {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (typeof value !== "object")
    throw notJson(path, typeof value === "number" ? String(value) : `of type ${typeof value}`);
  if (depth >= MAX_DEPTH) throw notJson(path, `circular, or more than ${MAX_DEPTH} levels deep`);
  if (Array.isArray(value)) {
    return Array.from(value, (item: unknown, index) => copyJson(item, `${path}[${index}]`, depth + 1)) as Value;
  }
  const kind = (value as object).constructor?.name;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) throw notJson(path, `a ${kind}`);
  // A spread, unlike an assignment, treats a key named `__proto__` as data.
  const copy: Record<string, unknown> = { ...(value as object) };
  for (const key in copy) {
    if (copy[key] === undefined) delete copy[key];
    else copy[key] = copyJson(copy[key], `${path}.${key}`, depth + 1);
  }
  return copy as Value;
}

const notJson = (path: string, what: string): SupervisorError =>
  new SupervisorError("invalid", `${oneLine(path, 100)} must be JSON, but is ${what}.`);
