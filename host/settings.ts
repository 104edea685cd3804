import { SettingsManager } from "@earendil-works/pi-coding-agent";
import { messageOf, oneLine } from "../format.ts";
import { isRecord } from "../system/files.ts";
import {
  type LimitKey,
  type LimitLabels,
  type Limits,
  DEFAULT_LIMITS,
  LIMIT_KEYS,
  checkLimits,
} from "../supervisor/limits.ts";

const KEYS = [
  ...LIMIT_KEYS,
  "providerLimits",
  "allowedModels",
  "excludeExtensions",
  "includeExtensions",
  "worktreeTools",
  "worktreeSetup",
  "sandbox",
  "confirmProjectAgents",
];

export interface TreeSettings {
  limits: Partial<Limits>;
  /** The setting that each limit came from, for messages. */
  limitLabels?: LimitLabels;
  /** The same, for only the limits that the user has set. */
  sources?: LimitLabels;
  allowedModels?: string[];
  confirmProjectAgents: boolean;
  /** Describes a malformed value. While it is set nothing is spawned, so that a mistake never means "unlimited". */
  problem?: string;
}

/** The `agentTree` key of pi's settings. */
export function sectionOf(settings: object): Record<string, unknown> {
  const { agentTree = {} } = settings as { agentTree?: unknown };
  if (!isRecord(agentTree)) throw new Error("agentTree in pi's settings must be an object.");
  return agentTree;
}

export function textList(section: Record<string, unknown>, key: string): string[] | undefined {
  const value = section[key];
  if (value === undefined || (Array.isArray(value) && value.every((item) => typeof item === "string"))) return value;
  throw new Error(`agentTree.${key} must be a list of strings.`);
}

function flag(section: Record<string, unknown>, key: string): boolean | undefined {
  const value = section[key];
  if (value === undefined || typeof value === "boolean") return value;
  throw new Error(`agentTree.${key} must be true or false.`);
}

function text(section: Record<string, unknown>, key: string): string | undefined {
  const value = section[key];
  if (value === undefined || typeof value === "string") return value;
  throw new Error(`agentTree.${key} must be a string.`);
}

/** Only the user can turn the sandbox off, and a project names a setup command only once it is trusted. */
export function readWorktreeSettings(user: object, trusted: object): { sandbox?: boolean; worktreeSetup?: string } {
  return { sandbox: flag(sectionOf(user), "sandbox"), worktreeSetup: text(sectionOf(trusted), "worktreeSetup") };
}

export function readSettings(settings: object, env: NodeJS.ProcessEnv): TreeSettings {
  try {
    const section = sectionOf(settings);
    // A misspelt limit would be no limit.
    const unknown = Object.keys(section).find((key) => !KEYS.includes(key));
    if (unknown) throw new Error(`agentTree.${oneLine(unknown)} is not a setting. These are: ${KEYS.join(", ")}.`);
    for (const key of ["excludeExtensions", "includeExtensions", "worktreeTools"]) textList(section, key);
    flag(section, "sandbox");
    text(section, "worktreeSetup");
    const { limits, limitLabels, sources } = readLimits(section, env);
    return {
      limits: { ...limits, stallSeconds: limits.stallSeconds ?? defaultStallSeconds(settings) },
      limitLabels,
      sources,
      allowedModels: textList(section, "allowedModels"),
      confirmProjectAgents: flag(section, "confirmProjectAgents") ?? true,
    };
  } catch (error) {
    return {
      limits: {},
      confirmProjectAgents: false,
      problem: `${messageOf(error)} No agent starts until that is fixed.`,
    };
  }
}

/** At least pi's own HTTP idle timeout, which a user with a slow model has raised. There, 0 means no limit. */
function defaultStallSeconds(settings: object): number {
  const idleMs = SettingsManager.inMemory(settings).getHttpIdleTimeoutMs() || Infinity;
  return Math.max(DEFAULT_LIMITS.stallSeconds, idleMs / 1000);
}

/** Parses a plain number. Anything else stays text, for the error message to show. */
export const numberOrText = (text: string): number | string =>
  /^(?:\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : text;

/** `maxDepth` is `TEAM_MAX_DEPTH`. */
export const variableOf = (key: LimitKey): string => `TEAM_${key.replace(/[A-Z]/g, "_$&").toUpperCase()}`;

/** The environment overrides the settings. */
function readLimits(
  section: Record<string, unknown>,
  env: NodeJS.ProcessEnv,
): Pick<TreeSettings, "limits" | "limitLabels" | "sources"> {
  const limits: Record<string, unknown> = { providerLimits: section.providerLimits };
  const limitLabels: LimitLabels = { providerLimits: "agentTree.providerLimits" };
  const sources: LimitLabels = {};
  for (const key of LIMIT_KEYS) {
    const variable = variableOf(key);
    const value = env[variable]?.trim();
    limits[key] = value ? numberOrText(value) : section[key];
    if (value) sources[key] = variable;
    else if (key in section) sources[key] = `agentTree.${key}`;
    limitLabels[key] = sources[key] ?? `${variable} or agentTree.${key}`;
  }
  checkLimits(limits, limitLabels);
  return { limits, limitLabels, sources };
}
