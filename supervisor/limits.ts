/** The limits on a whole tree. To add one, give it a field and a row here, and enforce it where it applies. */
import { oneLine } from "../format.ts";
import { type NumberKind, checkNumber } from "./checks.ts";
import { SupervisorError } from "./errors.ts";

export interface Limits {
  maxDepth: number;
  /** Spawns and continuations, tree-wide. */
  maxCalls: number;
  maxRunning: number;
  /** Running agents per provider, which is the part of a model's name before the slash. */
  providerLimits: Record<string, number>;
  /** Dollars. */
  maxBudget?: number;
  maxTokens?: number;
  stallSeconds: number;
}

/** The limits that are one number. */
export type LimitKey = Exclude<keyof Limits, "providerLimits">;

/** What the user calls each limit, for messages. By default a limit is called by its key. */
export type LimitLabels = Partial<Record<keyof Limits, string>>;

const LIMITS: { [Key in LimitKey]: { kind: NumberKind; byDefault: Limits[Key] } } = {
  maxDepth: { kind: "count", byDefault: 10 },
  maxCalls: { kind: "count", byDefault: 100 },
  maxRunning: { kind: "capacity", byDefault: 8 },
  maxBudget: { kind: "amount", byDefault: undefined },
  maxTokens: { kind: "amount", byDefault: undefined },
  stallSeconds: { kind: "amount", byDefault: 300 },
};

export const LIMIT_KEYS = Object.keys(LIMITS) as LimitKey[];

/** Checks limits from any source, and fills in the defaults. */
export function checkLimits(wanted: Partial<Record<keyof Limits, unknown>>, labels: LimitLabels = {}): Limits {
  const known: string[] = [...LIMIT_KEYS, "providerLimits"];
  // A misspelt limit would be no limit.
  const [unknown] = Object.entries(wanted).find(([key, value]) => value !== undefined && !known.includes(key)) ?? [];
  if (unknown) {
    throw new SupervisorError("invalid", `"${oneLine(unknown)}" is not a limit. These are: ${known.join(", ")}.`);
  }
  const numbers = LIMIT_KEYS.map((key) => {
    checkNumber(labels[key] ?? key, wanted[key], LIMITS[key].kind);
    return [key, wanted[key] ?? LIMITS[key].byDefault];
  });
  const providerLimits = checkProviderLimits(labels.providerLimits ?? "providerLimits", wanted.providerLimits);
  return { ...Object.fromEntries(numbers), providerLimits } as Limits;
}

function checkProviderLimits(label: string, caps: unknown = {}): Limits["providerLimits"] {
  if (typeof caps !== "object" || caps === null || Array.isArray(caps)) {
    throw new SupervisorError("invalid", `${label} must be an object such as {"acme": 2}.`);
  }
  for (const [provider, cap] of Object.entries(caps)) checkNumber(`${label}.${oneLine(provider)}`, cap, "capacity");
  return { ...caps };
}

export const DEFAULT_LIMITS: Limits = checkLimits({});
