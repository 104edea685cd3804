/** Reads the two keys that hold per-call rules, `permission` and `hooks`. Both readers throw on an unknown form. */
import { isRecord } from "../system/files.ts";
import { FILE_TOOLS, SHELLS, coversGit, namesShell, splitScope } from "./tool-names.ts";
import type { ToolLimit } from "./tools.ts";

/** The whole-tool restriction that replaces a per-call rule, which cannot be enforced. */
interface CallRestriction extends Omit<ToolLimit, "key"> {
  noSkills?: boolean;
  staysInside?: boolean;
}

interface Rule {
  tool: string;
  /** The commands or paths that the rule applies to. Undefined means all. */
  scope?: string;
  effect: "allow" | "ask" | "deny";
}

const EFFECTS = new Map<string, Rule["effect"]>([
  ...["allow", "true", "yes"].map((word) => [word, "allow"] as const),
  ...["deny", "false", "no"].map((word) => [word, "deny"] as const),
  ["ask", "ask"],
]);

/**
 * OpenCode's and the pi packages' rules. A tool stays only if all its calls are allowed; a shell that allows
 * `git diff` and the like leaves the `git` tool.
 */
export function permissionsIn(value: unknown): CallRestriction[] {
  if (isToolList(value)) return [{ allow: value }];
  const rules = rulesIn(value);
  const verdicts = [...Map.groupBy(rules, ({ tool }) => tool)].map(([tool, own]) => ({ tool, ...verdictOf(own) }));
  const fallback = verdicts.find(({ tool }) => tool === "*")?.effect ?? "allow";
  const named = verdicts.filter(({ tool }) => tool !== "*");
  const restrictions = named.flatMap(({ tool, effect, leavesGit }): CallRestriction[] => {
    if (effect === "allow") return [];
    if (tool === "skill") return [{ noSkills: true }];
    if (tool === "path") return [{ deny: [...FILE_TOOLS, ...SHELLS, "git"], unenforced: true }];
    if (tool === "external_directory") {
      // "ask" is the default in those products, so only "deny" restricts anything.
      const denies = rules.some((rule) => rule.tool === tool && rule.effect === "deny");
      return denies ? [{ staysInside: true, deny: SHELLS, unenforced: true }] : [];
    }
    return [{ deny: namesShell(tool) && !leavesGit ? [tool, "git"] : [tool], unenforced: effect !== "deny" }];
  });
  if (fallback === "allow") return restrictions;
  // Rules for some calls of a tool leave its other calls to the fallback.
  const isWhole = (tool: string): boolean => rules.some((rule) => rule.tool === tool && rule.scope === undefined);
  const allow = named.flatMap(({ tool, leavesGit }) => {
    const scopes = rules.filter((rule) => rule.tool === tool && rule.effect === "allow");
    const git = namesShell(tool) && leavesGit && scopes.some(({ scope }) => coversGit(scope ?? "*")) ? ["git"] : [];
    return [...(isWhole(tool) ? [tool] : scopes.map(({ scope }) => `${tool}(${scope})`)), ...git];
  });
  const write = allow.includes("edit") ? ["write"] : [];
  return [...restrictions, { allow: [...allow, ...write], unenforced: fallback !== "deny" }];
}

const isToolList = (value: unknown): value is string[] =>
  Array.isArray(value) &&
  value.every((item) => typeof item === "string") &&
  value.some((item) => FILE_TOOLS.includes(item.toLowerCase()));

/** The overall effect of one tool's rules. `some` means that the effect depends on the call. */
function verdictOf(rules: Rule[]): { effect: Rule["effect"] | "some"; leavesGit: boolean } {
  const general = rules.findLast(({ scope }) => scope === undefined)?.effect ?? "allow";
  const scoped = rules.filter(({ scope }) => scope !== undefined);
  const forGit = scoped.filter(({ scope = "" }) => coversGit(scope)).map(({ effect }) => effect);
  return {
    effect: scoped.every(({ effect }) => effect === general) ? general : "some",
    leavesGit: forGit.length > 0 ? forGit.every((effect) => effect === "allow") : general === "allow",
  };
}

function rulesIn(value: unknown): Rule[] {
  if (typeof value === "string") return [ruleOf("*", "*", value)];
  if (Array.isArray(value)) {
    return value.map((item: unknown) => {
      if (!isRecord(item)) throw new Error("not a rule");
      return ruleOf(item.action, item.resource ?? "*", item.effect);
    });
  }
  return Object.entries(value as object).flatMap(([key, setting]: [string, unknown]) => {
    if (isRecord(setting)) return Object.entries(setting).map(([scope, effect]) => ruleOf(key, scope, effect));
    if (!Array.isArray(setting)) return [ruleOf(key, "*", setting)];
    // As in Claude Code's settings: `deny: [Edit, Bash(rm:*)]`.
    return setting.map((entry) => splitScope(String(entry))).map(({ name, scope }) => ruleOf(name, scope ?? "*", key));
  });
}

function ruleOf(tool: unknown, scope: unknown, word: unknown): Rule {
  const effect = typeof word === "string" ? EFFECTS.get(word.trim().toLowerCase()) : undefined;
  if (typeof tool !== "string" || typeof scope !== "string" || !effect) throw new Error("not a rule");
  return { tool: tool.trim().toLowerCase(), scope: /^\*+$/.test(scope) ? undefined : scope, effect };
}

const BEFORE_A_CALL = /pre.?tool.?use|before.?tool\b/i;

/** No hook is run, so the tools that one would have vetted are taken away. */
export function hooksIn(value: unknown): CallRestriction[] {
  if (!isRecord(value)) {
    if (BEFORE_A_CALL.test(JSON.stringify(value))) throw new Error("not a mapping of events");
    return [];
  }
  const hooks = Object.entries(value).flatMap(([event, list]) => (BEFORE_A_CALL.test(event) && list) || []);
  const deny = hooks.flatMap((hook) => toolsMatchedBy(isRecord(hook) ? hook.matcher : undefined));
  return [{ deny: deny.some(namesShell) ? [...deny, "git"] : deny, unenforced: true }];
}

/** A matcher is a regular expression. One that is more than names and `.*` counts as matching every tool. */
function toolsMatchedBy(matcher: unknown): string[] {
  if (typeof matcher !== "string") return ["*"];
  const names = matcher.replace(/^\^?\((.*)\)\$?$/, "$1").split(/[|,]/);
  return names.map((part) => {
    const name = splitScope(part.trim().replace(/^\^|\$$/g, "")).name.replace(/\.[*+]/g, "*");
    const isPlain = /^[\w*-]+$/.test(name) && !/__\(/.test(part);
    return isPlain ? name : "*";
  });
}
