/** The limits that the user sets with `/agents limit`. They are entries of pi's session, so they last as long as it does. */
import type { CustomEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { oneLine } from "../format.ts";
import { type LimitLabels, type Limits, DEFAULT_LIMITS, LIMIT_KEYS, checkLimits } from "../supervisor/limits.ts";
import { type TreeSettings, numberOrText, variableOf } from "./settings.ts";

export const LIMIT_ENTRY = "agent-tree-limit";
export const PER_PROVIDER = "providerLimits.";

/** `key` is a limit, or `providerLimits.` and a provider. `none` lifts a cap, and `default` takes the change back. */
export interface LimitChange {
  key: string;
  value: number | "none" | "default";
}

export interface SessionLimits {
  limits: Partial<Limits>;
  labels: LimitLabels;
  /** The keys that are changed for this session. */
  changed: ReadonlySet<string>;
}

const providerOf = (key: string): string | undefined =>
  key.startsWith(PER_PROVIDER) ? key.slice(PER_PROVIDER.length) : undefined;

export const limitEntries = (entries: SessionEntry[]): CustomEntry[] =>
  entries.filter((entry): entry is CustomEntry => entry.type === "custom" && entry.customType === LIMIT_ENTRY);

/** A limit goes by its key in any letter case, by its setting and by its variable. */
export function limitCalled(name: string, providers: string[]): string {
  const wanted = name.toLowerCase().replace(/^agenttree\./, "");
  const key =
    LIMIT_KEYS.find((each) => [each, variableOf(each)].some((form) => form.toLowerCase() === wanted)) ??
    providers.map((provider) => PER_PROVIDER + provider).find((each) => each.toLowerCase() === wanted);
  if (key) return key;
  const keys = [...LIMIT_KEYS, ...providers.map((provider) => PER_PROVIDER + provider)];
  throw new Error(`"${oneLine(name, 60)}" is not a limit. These are: ${keys.join(", ")}.`);
}

/** Throws if the limit cannot have that value. */
export function changeOf(key: string, text: string): LimitChange {
  const word = text.toLowerCase();
  const mayBeLifted = DEFAULT_LIMITS[key as keyof Limits] === undefined;
  if (word === "default" || (word === "none" && mayBeLifted)) return { key, value: word };
  const value = numberOrText(key === "maxBudget" ? text.replace(/^\$/, "") : text);
  const provider = providerOf(key);
  checkLimits(provider ? { providerLimits: { [provider]: value } } : { [key]: value });
  return { key, value: Number(value) };
}

/** The session's changes override the settings and the environment. */
export function withChanges(settings: TreeSettings, entries: SessionEntry[]): SessionLimits {
  const latest = new Map(limitEntries(entries).map(({ data }) => [(data as LimitChange).key, data as LimitChange]));
  const changes = [...latest.values()].filter(({ value }) => value !== "default");
  const providerLimits = { ...settings.limits.providerLimits };
  const limits = { ...settings.limits, providerLimits };
  const labels = { ...settings.limitLabels };
  for (const { key, value } of changes) {
    const number = typeof value === "number" ? value : undefined;
    const provider = providerOf(key);
    if (!provider) {
      Object.assign(limits, { [key]: number });
      Object.assign(labels, { [key]: `/agents limit ${key}` });
    } else if (number) providerLimits[provider] = number;
    else delete providerLimits[provider];
  }
  return { limits, labels, changed: new Set(changes.map(({ key }) => key)) };
}
