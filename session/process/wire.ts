import type { Down, Start, Up } from "../../domain.ts";
import { type Launch, detailIn } from "../launch.ts";
import type { Marks } from "../../system/reaper.ts";

/** pi does not start without a model, and the agent's own may come from an extension that has yet to load. */
export const PLACEHOLDER = { provider: "agent-tree", id: "placeholder" };

/** The first message to a subprocess. It goes over IPC, because other processes can read arguments and environment. */
export interface Briefing {
  type: "briefing";
  start: Start<Launch>;
  marks: Marks;
  /** The API keys given on the command line, by provider. */
  apiKeys: Record<string, string>;
  /** The providers that extensions have registered, as far as they are plain data. */
  providers: Record<string, object>;
}

export type ToChild = Briefing | Down;

/** A message to the host. The `agentTree` key tells it from anything that an extension sends on the same channel. */
export interface ToHost {
  agentTree: "ready" | { lane?: string; patch: Patch };
}

type Patch = { value: unknown } | { append: string } | { fields: Record<string, Patch> };
type Fields = Record<string, unknown>;

const hasFields = (value: unknown): value is Fields => typeof value === "object" && value !== null;

function diff(old: unknown, value: unknown): Patch {
  if (typeof old === "string" && typeof value === "string" && value.startsWith(old))
    return { append: value.slice(old.length) };
  const isAlike = hasFields(old) && hasFields(value) && Array.isArray(old) === Array.isArray(value);
  if (!isAlike || Object.keys(old).some((key) => !Object.hasOwn(value, key))) return { value };
  const changed = Object.keys(value).filter((key) => value[key] !== old[key]);
  return { fields: Object.fromEntries(changed.map((key) => [key, diff(old[key], value[key])])) };
}

function apply(old: unknown, patch: Patch): unknown {
  if ("append" in patch) return (old as string) + patch.append;
  if ("value" in patch) return patch.value;
  const changed = Object.entries(patch.fields).map(([key, each]) => [key, apply((old as Fields)[key], each)] as const);
  const fields = { ...(old as Fields), ...Object.fromEntries(changed) };
  return Array.isArray(old) ? Object.values(fields) : fields;
}

function laneOf(message: Up): string | undefined {
  const kind = detailIn(message)?.kind ?? message.type;
  return kind === "progress" || kind === "reply" || kind === "tool" ? kind : undefined;
}

/** One end of a channel. A stream's reports repeat all of its text so far, so only what is new in them crosses. */
export class Wire {
  readonly #latest = new Map<string, unknown>();

  pack(message: Up): ToHost {
    const lane = laneOf(message);
    if (!lane) return { agentTree: { patch: { value: message } } };
    // A copy, since pi goes on writing to a reply that is streaming.
    const copy: unknown = JSON.parse(JSON.stringify(message));
    const patch = diff(this.#latest.get(lane), copy);
    this.#latest.set(lane, copy);
    return { agentTree: { lane, patch } };
  }

  unpack({ lane = "", patch }: Exclude<ToHost["agentTree"], string>): Up {
    const message = apply(this.#latest.get(lane), patch);
    if (lane) this.#latest.set(lane, message);
    return message as Up;
  }
}
