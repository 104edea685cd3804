import { type KnownTools, deniedBy, grantedBy, splitScope } from "./tool-names.ts";

/** What one restricting key of a file does to the tools. */
export interface ToolLimit {
  key: string;
  /** If set, the only tools allowed. */
  allow?: string[];
  deny?: string[];
  /** The key asks for something finer, which cannot be enforced. */
  unenforced?: boolean;
}

/** A preset's rules about tools. They are journaled with an agent's config. */
export interface ToolRules {
  /** Undefined: the parent's. */
  tools?: string[];
  disallowedTools: string[];
  limits?: ToolLimit[];
}

export const allowsAll = ({ tools, limits, disallowedTools }: ToolRules): boolean =>
  !tools && !limits && disallowedTools.length === 0;

/** The tools of `ceiling` that the rules leave, and the entries of `tools` that name none of the ceiling. */
export function selectTools(
  { tools, disallowedTools, limits = [] }: ToolRules,
  ceiling: string[],
  known: KnownTools = [],
): { tools: string[]; dropped: string[] } {
  let left = ceiling;
  for (const { allow, deny = [] } of [{ allow: tools, deny: disallowedTools }, ...limits]) {
    const grants = allow?.map((entry) => grantedBy(entry, known));
    const denials = deny.map((entry) => deniedBy(entry, known));
    left = left.filter((tool) => (grants?.some((test) => test(tool)) ?? true) && !denials.some((test) => test(tool)));
  }
  return { tools: left, dropped: [...new Set(tools)].filter((entry) => !ceiling.some(grantedBy(entry, known))) };
}

const isScoped = (entry: string): boolean => splitScope(entry).scope !== undefined;

function scopesIn({ tools, disallowedTools, limits = [] }: ToolRules): string[] {
  const lists = [tools, disallowedTools, ...limits.flatMap(({ allow, deny }) => [allow, deny])];
  return lists.flatMap((list) => list?.filter(isScoped) ?? []);
}

export const hasUnenforced = (rules: ToolRules): boolean =>
  rules.limits?.some(({ unenforced }) => unenforced) === true || scopesIn(rules).length > 0;

/** The tools of `ceiling` that an agent loses to a restriction that cannot be enforced, each with its cause. */
export function withheldTools(
  rules: ToolRules,
  ceiling: string[],
  known: KnownTools,
): { cause: string; tools: string[] }[] {
  const { tools, disallowedTools, limits = [] } = rules;
  const unscoped = (entries?: string[]): string[] | undefined => entries?.map((entry) => splitScope(entry).name);
  const plainDenials = (entries: string[] = []): string[] => entries.filter((entry) => !isScoped(entry));
  const enforced = limits
    .filter(({ unenforced }) => !unenforced)
    .map(({ key, allow, deny }) => ({ key, allow: unscoped(allow), deny: plainDenials(deny) }));
  const meant = { tools: unscoped(tools), disallowedTools: plainDenials(disallowedTools), limits: enforced };
  const kept = selectTools(rules, ceiling, known).tools;
  let lost = selectTools(meant, ceiling, known).tools.filter((tool) => !kept.includes(tool));

  const scopes = scopesIn(rules).map((key) => ({ key, deny: [key] }));
  return [...limits.filter(({ unenforced }) => unenforced), ...scopes].flatMap((limit) => {
    const left = selectTools({ disallowedTools: [], limits: [limit] }, lost, known).tools;
    const taken = lost.filter((tool) => !left.includes(tool));
    lost = left;
    return taken.length > 0 ? [{ cause: limit.key, tools: taken }] : [];
  });
}
