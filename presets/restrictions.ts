/** Every key that restricts an agent, in the formats that people bring. docs/presets.md has the same table. */
import type { Field, FieldSource } from "./fields.ts";
import { isRecord } from "../system/files.ts";
import { normalKey } from "./frontmatter.ts";
import { hooksIn, permissionsIn } from "./permissions.ts";
import { withinEdits } from "./text.ts";
import { EVERYTHING, allowedIn, deniedIn } from "./tool-lists.ts";
import { ADDED, BUILT_IN, READING, SHELLS, splitScope } from "./tool-names.ts";
import type { ToolLimit, ToolRules } from "./tools.ts";

/** What restricts an agent besides its tools and limits. Bounds are journaled with the agent's config. */
export interface Bounds {
  /** The presets that the agent and its descendants may spawn. */
  allowedAgents?: string[];
  /** How deep in the tree the agent's descendants may be. */
  maxDepth?: number;
  /** The agent's file tools reach only its own directory. */
  staysInside?: boolean;
  noContextFiles?: boolean;
  noUserContextFile?: boolean;
}

interface Settings {
  disabled?: boolean;
  /** A model may start this preset only with the user's consent. */
  needsConsent?: boolean;
  budget?: number;
  timeout?: number;
  maxTurns?: number;
}

/** What one key asks for. */
export interface Restriction extends Omit<ToolLimit, "key">, Bounds, Settings {
  noSkills?: boolean;
  /** The agent gets only the skills that the preset names. */
  noOtherSkills?: boolean;
}

export interface Restrictions extends ToolRules, Settings {
  /** Undefined: the parent's. */
  skills?: string[];
  bounds?: Bounds;
}

interface Row {
  keys: string[];
  read(field: Field): Restriction | Restriction[] | false;
  /** The key is `tools` or `disallowed_tools`, under any of their names. */
  isList?: boolean;
  /** Other products give these keys other forms too, so a value that cannot be read means read-only, and no error. */
  lenient?: boolean;
  /** The keys are everyday words, which resemble too many others to be checked for typos. */
  everyday?: boolean;
}

const READ_ONLY: Restriction = { allow: [READING] };
const UNENFORCED: Restriction = { ...READ_ONLY, unenforced: true };
const READ_ONLY_MODES = ["plan", "readonly", "read-only", "read_only"];
const OPEN_MODES = [
  ..."default inherit manual auto acceptedits dontask bypasspermissions delegate ignore".split(" "),
  ..."yolo auto-edit auto_edit workspace-write danger-full-access".split(" "),
];

const isSet = (field: Field): boolean => field.raw !== "";
const isOff = (field: Field): boolean => isSet(field) && !field.flag();
const seconds = (field: Field, unit: string, factor: number): Restriction => ({
  timeout: (field.number(unit, /^(\d+(?:\.\d+)?)$/) ?? 0) * factor,
});

/** A mode that we do not know may restrict something, so it counts as read-only. */
function modeOf(field: Field): Restriction | false {
  if (field.is(...READ_ONLY_MODES)) return READ_ONLY;
  return isSet(field) && !field.is(...OPEN_MODES) ? UNENFORCED : false;
}

const countIn = (value: unknown): number | undefined =>
  typeof value === "string" && /^\d+$/.test(value) ? Number(value) : undefined;

const TABLE: Row[] = [
  { keys: ["tools"], read: allowedIn, isList: true },
  {
    keys: ["allowed_tools", "allow_tools", "include_tools", "enabled_tools"],
    read: allowedIn,
    isList: true,
    lenient: true,
  },
  { keys: ["disallowed_tools"], read: (field) => ({ deny: deniedIn(field) }), isList: true },
  {
    keys: ["exclude", "excluded", "deny", "denied", "disabled", "blocked", "forbidden"].map((word) => `${word}_tools`),
    read: (field) => ({ deny: deniedIn(field) }),
    isList: true,
    lenient: true,
  },
  { keys: ["readonly"], read: (field) => field.flag() && READ_ONLY, lenient: true },
  { keys: ["enable_write_tools"], read: (field) => isOff(field) && READ_ONLY, lenient: true },
  { keys: ["permission_mode", "approval_mode", "sandbox_mode"], read: modeOf },
  { keys: ["mode", "sandbox"], read: (field) => field.is(...READ_ONLY_MODES) && READ_ONLY, everyday: true },
  {
    keys: ["permission", "permissions"],
    read: (field) => (field.is("", ...READ_ONLY_MODES, ...OPEN_MODES) ? modeOf(field) : permissionsIn(field.raw)),
    lenient: true,
  },
  { keys: ["hooks"], read: (field) => hooksIn(field.raw), lenient: true },
  // These keys ask for a sandbox or another machine, so the agent must not change this machine.
  { keys: ["launcher", "machine"], read: (field) => !field.is("", "false", "local") && UNENFORCED, everyday: true },
  { keys: ["kind"], read: (field) => field.is("remote") && UNENFORCED, everyday: true },
  { keys: ["tool_timeout_ms"], read: (field) => isSet(field) && { deny: SHELLS, unenforced: true } },

  {
    keys: ["isolated"],
    read: (field) => field.flag() && { allow: [BUILT_IN], deny: ["Task"], noSkills: true, noContextFiles: true },
    lenient: true,
  },
  { keys: ["extensions"], read: extensionToolsIn },
  {
    keys: ["exclude_extensions"],
    read: (field) => ({ deny: field.list()?.map((name) => `ext:${name}`) }),
    lenient: true,
  },
  { keys: ["enable_mcp_tools"], read: (field) => isOff(field) && { deny: ["mcp"] }, lenient: true },
  { keys: ["inherit_skills"], read: (field) => isOff(field) && { noOtherSkills: true } },
  { keys: ["inherit_project_context"], read: (field) => isOff(field) && { noContextFiles: true } },
  { keys: ["inherit_global_context"], read: (field) => isOff(field) && { noUserContextFile: true } },

  { keys: ["allowed_agents", "allowed_subagents", "subagent_agents"], read: allowedAgentsIn, lenient: true },
  { keys: ["agents"], read: (field) => isNameList(field.raw) && allowedAgentsIn(field), everyday: true },
  { keys: ["allow_nested_subagents"], read: (field) => isOff(field) && { deny: ["Task"] } },
  { keys: ["max_subagent_depth"], read: (field) => ({ maxDepth: field.number("a whole number", /^(\d+)$/) }) },

  { keys: ["enabled", "enable"], read: (field) => isOff(field) && { disabled: true } },
  { keys: ["disabled", "disable"], read: (field) => field.flag() && { disabled: true } },
  { keys: ["disable_model_invocation"], read: (field) => field.flag() && { needsConsent: true } },
  { keys: ["infer"], read: (field) => field.is("false") && { needsConsent: true }, everyday: true },

  {
    keys: ["budget", "max_budget_usd"],
    read: (field) => ({ budget: field.number("dollars, such as 0.50", /^\$?(\d+(?:\.\d*)?|\.\d+)$/) }),
  },
  { keys: ["timeout"], read: (field) => ({ timeout: field.number("seconds, such as 600", /^(\d+(?:\.\d+)?) ?s?$/) }) },
  { keys: ["timeout_ms", "max_runtime_ms"], read: (field) => seconds(field, "milliseconds", 0.001) },
  { keys: ["timeout_seconds"], read: (field) => seconds(field, "seconds", 1) },
  { keys: ["timeout_mins", "timeout_minutes"], read: (field) => seconds(field, "minutes", 60) },
  { keys: ["max_turns"], read: (field) => ({ maxTurns: field.number("a whole number", /^(\d+)$/) }) },
  { keys: ["steps", "max_steps"], read: (field) => ({ maxTurns: countIn(field.raw) }), everyday: true },
  { keys: ["tool_budget"], read: ({ raw }) => ({ maxTurns: countIn(isRecord(raw) ? raw.hard : raw) }) },
];

/** Keys that are read elsewhere, and would also widen what an agent may do if a typo made them go unread. */
const OTHER_KEYS = [
  "skills",
  "skill",
  "worktree",
  "isolation",
  "working_dir",
  "pin_model",
  "runner",
  "verify",
  "apply",
];

const spelt = (key: string): { key: string; normal: string } => ({ key, normal: normalKey(key) });
const TABLE_KEYS = TABLE.flatMap((row) => row.keys.map((key) => ({ ...spelt(key), row })));
const GUARDED_KEYS = [...TABLE_KEYS.filter(({ row }) => !row.everyday), ...OTHER_KEYS.map(spelt)];
const KNOWN_KEYS = new Set(["name", "description", ...[...TABLE_KEYS, ...GUARDED_KEYS].map(({ normal }) => normal)]);

/** All the restrictions in a file's keys. Where several keys restrict the same thing, the narrowest holds. */
export function restrictionsOf(source: FieldSource): Restrictions {
  refuseNearMisses(source.keys);
  const written = new Set(source.keys.map(normalKey));
  const found = TABLE_KEYS.filter(({ normal }) => written.has(normal)).flatMap(({ key, row }) =>
    restrictionsIn(source.field(key), row),
  );
  const has = (name: keyof Restriction): true | undefined => found.some((each) => each[name]) || undefined;
  // As in a tool call, a limit of 0 is no limit.
  const least = (name: "budget" | "timeout" | "maxTurns"): number | undefined =>
    smallest(found.flatMap((each) => each[name] || []));
  const rules = toolRulesOf(found);
  const named = source.field("skills", "skill");
  const skills = named.is(...EVERYTHING) ? undefined : (named.list() ?? (has("noOtherSkills") && []));
  const agentLists = [...found.map(({ allowedAgents }) => allowedAgents), agentsInScopes(rules.tools)];
  return {
    ...rules,
    skills: has("noSkills") ? [] : skills,
    disabled: has("disabled"),
    needsConsent: has("needsConsent"),
    budget: least("budget"),
    timeout: least("timeout"),
    maxTurns: least("maxTurns"),
    bounds: {
      allowedAgents: agentLists.reduce((a, b) => (a && b ? a.filter((name) => b.includes(name)) : (a ?? b))),
      maxDepth: smallest(found.flatMap(({ maxDepth }) => maxDepth ?? [])),
      staysInside: has("staysInside"),
      noContextFiles: has("noContextFiles"),
      noUserContextFile: has("noUserContextFile"),
    },
  };
}

type Found = Restriction & { key: string; row: Row };

function restrictionsIn(field: Field, row: Row): Found[] {
  let restrictions: Restriction[];
  try {
    restrictions = [row.read(field) || []].flat();
  } catch (error) {
    if (!row.lenient) throw error;
    restrictions = [UNENFORCED];
  }
  return restrictions.map((restriction) => ({ ...restriction, key: field.key, row }));
}

/** The first list of allowed tools says which ones the agent wants. All else narrows that. */
function toolRulesOf(found: Found[]): ToolRules {
  const isList = ({ row, unenforced }: Found): boolean => !unenforced && row.isList === true;
  const wanted = found.find((each) => isList(each) && each.allow);
  const limits = found.flatMap((each): ToolLimit[] => {
    const { key, allow, unenforced } = each;
    const deny = isList(each) ? undefined : each.deny;
    return each !== wanted && (allow || deny?.length) ? [{ key, allow, deny, unenforced }] : [];
  });
  return {
    tools: wanted?.allow,
    disallowedTools: found.filter(isList).flatMap(({ deny = [] }) => deny),
    limits: limits.length > 0 ? limits : undefined,
  };
}

/**
 * Throws on a key that looks like a mistyped restriction. Ignoring it like other unknown keys would allow everything.
 */
function refuseNearMisses(keys: string[]): void {
  for (const key of keys.filter((each) => !KNOWN_KEYS.has(normalKey(each)))) {
    const written = normalKey(key);
    const meant = GUARDED_KEYS.find(({ normal: right }) => {
      // In a short word another first letter makes another word: `books`, `pools`.
      return (right.length > 6 || written[0] === right[0]) && withinEdits(written, right, right.length > 11 ? 2 : 1);
    });
    if (meant) throw new Error(`unknown key "${key}". Did you mean ${meant.key}?`);
  }
}

export const isExtensionFile = (entry: string): boolean => /[/\\]|\.[cm]?[jt]s$/.test(entry);

/** Files are extensions to add. Names, or an empty list, say whose tools the agent may have; all guards still apply. */
function extensionToolsIn(field: Field): Restriction | false {
  const entries = field.is(...EVERYTHING) ? ["*"] : (field.list() ?? []);
  const names = entries.filter((entry) => !isExtensionFile(entry));
  if (names.includes("*") || (entries.length > 0 && names.length === 0)) return false;
  return { allow: [BUILT_IN, ADDED, ...names.map((name) => `ext:${name}`)] };
}

function allowedAgentsIn(field: Field): Restriction | false {
  const names = field.is(...EVERYTHING) ? ["*"] : (field.list() ?? []);
  if (names.length === 0) return { deny: ["Task"] };
  return !names.includes("*") && { allowedAgents: names.map((name) => name.toLowerCase()) };
}

/** Claude Code's `Agent(scout, reviewer)`. */
function agentsInScopes(tools: string[] = []): string[] | undefined {
  const scopes = tools.map(splitScope).flatMap(({ name, scope }) => (/^(?:task|agent)$/i.test(name) && scope) || []);
  return scopes.length > 0 ? scopes.flatMap((scope) => scope.toLowerCase().split(/\s*,\s*/)) : undefined;
}

const isNameList = (value: unknown): boolean => Array.isArray(value) && value.every((item) => typeof item === "string");

const smallest = (numbers: number[]): number | undefined => (numbers.length > 0 ? Math.min(...numbers) : undefined);
