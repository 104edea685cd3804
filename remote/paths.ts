import { escaped } from "../session/confinement/paths.ts";

export type Pair = [from: string, to: string];

/**
 * Makes a function that copies a JSON value with each `from` in its texts replaced, longest first and in one pass.
 * With `whole`, a path is not matched inside a longer name. A model's thinking is left alone, since it is signed.
 */
export function translator(pairs: Pair[], whole = false): <Value>(value: Value) => Value {
  const targets = new Map(pairs);
  const sources = [...targets.keys()].toSorted((a, b) => b.length - a.length).map(escaped);
  const pattern = new RegExp(whole ? `(?<![\\w.~/-])(?:${sources.join("|")})(?![\\w.-])` : sources.join("|"), "g");
  const swap = (key: string, value: unknown): unknown =>
    typeof value === "string" && key !== "thinking"
      ? value.replace(pattern, (from) => targets.get(from) ?? from)
      : value;
  return <Value>(value: Value): Value => JSON.parse(JSON.stringify(value, swap)) as Value;
}

export const reversed = (pairs: Pair[]): Pair[] => pairs.map(([from, to]) => [to, from]);
