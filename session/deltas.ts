/**
 * Each report of a stream holds all of its text so far. Where reports leave a process, to a parent or through Redis,
 * only what is new in them is sent. They are whole until then, because a worker rewrites paths and hides passwords in
 * them, and a path or a password may be split between two pieces.
 */
import type { Up } from "../supervisor/runner.ts";
import { detailIn } from "./launch.ts";

/** A report, as its difference from the previous report of the same stream. */
export interface Delta {
  type: "delta";
  stream: "progress" | "reply" | "tool";
  patch: Patch;
}

type Patch = { value: unknown } | { keep: number; append: string } | { fields: Record<string, Patch> };
type Fields = Record<string, unknown>;

const hasFields = (value: unknown): value is Fields => typeof value === "object" && value !== null;

/** How far two texts start alike. The end of a text changes when a path in it is completed, and so rewritten. */
function sharedLength(old: string, text: string): number {
  if (text.startsWith(old)) return old.length;
  let length = 0;
  while (old[length] === text[length]) length++;
  return length;
}

function diff(old: unknown, value: unknown): Patch {
  if (typeof old === "string" && typeof value === "string") {
    const keep = sharedLength(old, value);
    return { keep, append: value.slice(keep) };
  }
  const isAlike = hasFields(old) && hasFields(value) && Array.isArray(old) === Array.isArray(value);
  if (!isAlike || Object.keys(old).some((key) => !Object.hasOwn(value, key))) return { value };
  const changed = Object.keys(value).filter((key) => value[key] !== old[key]);
  return { fields: Object.fromEntries(changed.map((key) => [key, diff(old[key], value[key])])) };
}

function apply(old: unknown, patch: Patch): unknown {
  if ("append" in patch) return (old as string).slice(0, patch.keep) + patch.append;
  if ("value" in patch) return patch.value;
  const changed = Object.entries(patch.fields).map(([key, each]) => [key, apply((old as Fields)[key], each)] as const);
  const fields = { ...(old as Fields), ...Object.fromEntries(changed) };
  return Array.isArray(old) ? Object.values(fields) : fields;
}

function streamOf(message: Up): Delta["stream"] | undefined {
  const kind = detailIn(message)?.kind ?? message.type;
  return kind === "progress" || kind === "reply" || kind === "tool" ? kind : undefined;
}

/** One end of a channel. Whatever one end packs, the other must unpack, once and in order. */
export class Deltas {
  readonly #latest = new Map<Delta["stream"], unknown>();

  pack(message: Up): Up | Delta {
    const stream = streamOf(message);
    if (!stream) return message;
    // A copy, since pi goes on writing to a reply that is streaming.
    const copy: unknown = JSON.parse(JSON.stringify(message));
    const patch = diff(this.#latest.get(stream), copy);
    this.#latest.set(stream, copy);
    return { type: "delta", stream, patch };
  }

  unpack(packed: Up | Delta): Up {
    if (packed.type !== "delta") return packed;
    const message = apply(this.#latest.get(packed.stream), packed.patch);
    this.#latest.set(packed.stream, message);
    return message as Up;
  }
}
