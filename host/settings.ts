import { SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Limits } from "../domain.ts";
import { messageOf, oneLine } from "../format.ts";
import { isRecord } from "../presets/files.ts";
import { DEFAULT_LIMITS, LIMIT_KINDS, checkNumber } from "../supervisor/admission.ts";

const VARIABLES: Record<keyof typeof LIMIT_KINDS, string> = {
  maxDepth: "TEAM_MAX_DEPTH",
  maxCalls: "TEAM_MAX_CALLS",
  maxRunning: "TEAM_MAX_RUNNING",
  maxBudget: "TEAM_MAX_BUDGET",
  maxTokens: "TEAM_MAX_TOKENS",
  stallSeconds: "TEAM_STALL_SECONDS",
};

const KEYS = [
  ...Object.keys(VARIABLES),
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
  allowedModels?: string[];
  confirmProjectAgents: boolean;
  /** A malformed value. While there is one, nothing is spawned: it must never come to mean "unlimited". */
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
    const limits = readLimits(section, env);
    return {
      limits: { ...limits, stallSeconds: limits.stallSeconds ?? defaultStallSeconds(settings) },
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

/** A user whose model is slow has told pi so, and 0 there means no limit. */
function defaultStallSeconds(settings: object): number {
  const idleMs = SettingsManager.inMemory(settings).getHttpIdleTimeoutMs() || Infinity;
  return Math.max(DEFAULT_LIMITS.stallSeconds, idleMs / 1000);
}

/** What is not a plain number stays text, for the error to show. */
const numberOrText = (text: string): number | string => (/^(?:\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : text);

function readLimits(section: Record<string, unknown>, env: NodeJS.ProcessEnv): Partial<Limits> {
  const limits: Record<string, unknown> = {};
  for (const key of Object.keys(VARIABLES) as (keyof typeof VARIABLES)[]) {
    const variable = env[VARIABLES[key]]?.trim();
    limits[key] = variable ? numberOrText(variable) : section[key];
    checkNumber(variable ? VARIABLES[key] : `agentTree.${key}`, limits[key], LIMIT_KINDS[key]);
  }
  const { providerLimits = {} } = section;
  if (!isRecord(providerLimits)) throw new Error('agentTree.providerLimits must be an object such as {"acme": 2}.');
  for (const [provider, cap] of Object.entries(providerLimits))
    checkNumber(`agentTree.providerLimits.${provider}`, cap, "capacity");
  return { ...limits, providerLimits: providerLimits as Record<string, number> };
}
