import type { Field } from "./fields.ts";
import { BUILT_IN } from "./tool-names.ts";

export const EVERYTHING = ["*", "all", "all tools", "inherit", "true"];

/** A list of allowed tools, in which `-bash` or `bash: false` denies one, and `+grep` adds one to all the others. */
export function allowedIn(field: Field): { allow?: string[]; deny: string[] } {
  const switches = field.switches();
  if (switches) {
    const { on, off } = switches;
    // `"*": false` beside allowed tools adds nothing, since an allowlist already denies the rest.
    return on.length > 0 ? { allow: on, deny: off.filter((name) => name !== "*") } : { deny: off };
  }
  const entries = field.is(...EVERYTHING) ? undefined : entriesOf(field);
  if (!entries) return { deny: [] };
  const denied = entries.filter((entry) => /^[-!]/.test(entry));
  const wanted = entries.filter((entry) => !denied.includes(entry));
  const deny = denied.map(unsigned);
  if (denied.length > 0 && wanted.length === 0) return { deny };
  // Beside an extension that is named, "all" is all of pi's own.
  const all = wanted.some((entry) => /^ext:/i.test(entry)) ? BUILT_IN : "*";
  const names = wanted.map((entry) => (/^(?:all|\*)$/i.test(entry) ? all : unsigned(entry)));
  const onlyAdds = wanted.length > 0 && wanted.every((entry) => entry.startsWith("+"));
  return { allow: onlyAdds ? ["*", ...names] : names, deny };
}

export function deniedIn(field: Field): string[] {
  return (entriesOf(field) ?? []).map((entry) => (/^all$/i.test(entry) ? "*" : unsigned(entry)));
}

const unsigned = (entry: string): string => entry.replace(/^[-+!]/, "");

/** Splits a list of tools at commas and spaces, except within a scope such as `Bash(git add:*)`. */
function entriesOf(field: Field): string[] | undefined {
  const items = field.list();
  if (!items) return undefined;
  const names: string[] = [];
  let depth = 0;
  for (const [piece] of items.join(",").matchAll(/[()]|[\s,]+|[^\s,()]+/g)) {
    if (piece === "(") depth++;
    if (depth > 0) names.push((names.pop() ?? "") + piece);
    else if (/^[^\s,)]/.test(piece) && piece !== "-") names.push(piece);
    if (piece === ")" && depth > 0) depth--;
  }
  if (depth > 0) throw new Error("a list of tools has a ( without its ).");
  if (names.some((name) => /^(?:except|but|no|not|without)$/i.test(name))) {
    throw new Error("tools must be a list of names. Put the exceptions in disallowed_tools.");
  }
  return names;
}
