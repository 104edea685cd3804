import type { Limits } from "../domain.ts";
import { messageOf, oneLine } from "../format.ts";
import { isRecord } from "../presets/files.ts";
import { LIMIT_KINDS, checkNumber } from "../supervisor/admission.ts";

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

export function readSettings(settings: object, env: NodeJS.ProcessEnv): TreeSettings {
  try {
    const section = sectionOf(settings);
    // A misspelt limit would be no limit.
    const unknown = Object.keys(section).find((key) => !KEYS.includes(key));
    if (unknown) throw new Error(`agentTree.${oneLine(unknown)} is not a setting. These are: ${KEYS.join(", ")}.`);
    textList(section, "excludeExtensions");
    const { confirmProjectAgents = true } = section;
    if (typeof confirmProjectAgents !== "boolean")
      throw new Error("agentTree.confirmProjectAgents must be true or false.");
    return {
      limits: readLimits(section, env),
      allowedModels: textList(section, "allowedModels"),
      confirmProjectAgents,
    };
  } catch (error) {
    return {
      limits: {},
      confirmProjectAgents: false,
      problem: `${messageOf(error)} No agent starts until that is fixed.`,
    };
  }
}

/** What is not a plain number stays text, for the error to show. */
const numberOrText = (text: string): number | string => (/^(?:\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : text);

function readLimits(section: Record<string, unknown>, env: NodeJS.ProcessEnv): Partial<Limits> {
  const limits: Record<string, unknown> = {};
  for (const key of Object.keys(VARIABLES) as (keyof typeof VARIABLES)[]) {
    const text = env[VARIABLES[key]]?.trim();
    limits[key] = text ? numberOrText(text) : section[key];
    checkNumber(text ? VARIABLES[key] : `agentTree.${key}`, limits[key], LIMIT_KINDS[key]);
  }
  const { providerLimits = {} } = section;
  if (!isRecord(providerLimits)) throw new Error('agentTree.providerLimits must be an object such as {"acme": 2}.');
  for (const [provider, cap] of Object.entries(providerLimits))
    checkNumber(`agentTree.providerLimits.${provider}`, cap, "capacity");
  return { ...limits, providerLimits: providerLimits as Record<string, number> };
}
