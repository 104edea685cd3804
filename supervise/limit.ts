import { addUsage, tokensOf } from "../domain.ts";
import { counted, formatCost, formatDollars, formatTokens } from "../format.ts";
import { freedAgents } from "../host/raised-caps.ts";
import type { Services } from "../host/services.ts";
import { PER_PROVIDER, changeOf, limitCalled } from "../host/session-limits.ts";
import type { TreeState } from "../host/state.ts";
import { type LimitKey, LIMIT_KEYS } from "../supervisor/limits.ts";
import type { Subcommand } from "./subcommand.ts";
import { choice } from "./choices.ts";
import { columns } from "./text.ts";

const MEANINGS: Partial<Record<LimitKey, string>> = {
  maxDepth: "Levels of agents",
  maxCalls: "Spawns and continuations",
  maxRunning: "Agents running at once",
  maxBudget: "Dollars for all agents",
  maxTokens: "Tokens for all agents",
  stallSeconds: "Silence before a restart",
};

const providersOf = ({ models, state }: Services): string[] => [
  ...new Set([
    ...models.choices().available.map(({ provider }) => provider),
    ...Object.keys(state.agents.limits.providerLimits),
  ]),
];

function valueOf({ agents: { limits } }: TreeState, key: string): string {
  const value = key.startsWith(PER_PROVIDER)
    ? limits.providerLimits[key.slice(PER_PROVIDER.length)]
    : limits[key as LimitKey];
  if (value === undefined) return "none";
  return key === "maxBudget" ? formatDollars(value) : String(value);
}

function usedOf({ agents: { tree } }: TreeState, key: string): string {
  const spent = addUsage(tree.root.total, tree.carried);
  const used: Record<string, string | number> = {
    maxCalls: tree.calls,
    maxBudget: formatCost(spent),
    maxTokens: formatTokens(tokensOf(spent)),
  };
  return String(used[key] ?? "");
}

function sourceOf(state: TreeState, key: string): string {
  const { setup } = state;
  if (setup.limits.changed.has(key)) return "this session";
  if (key.startsWith(PER_PROVIDER)) return valueOf(state, key) === "none" ? "default" : "agentTree.providerLimits";
  return setup.settings.sources?.[key as LimitKey] ?? "default";
}

const tableOf = (state: TreeState, keys: string[]): string =>
  columns([
    ["limit", "value", "used", "set by"],
    ...keys.map((key) => [key, valueOf(state, key), usedOf(state, key), sourceOf(state, key)]),
  ]);

export const limit: Subcommand = {
  takes: "[key value]",
  does: "Show the limits, or change one for this session",
  choices: (_services, before) => (before ? [] : LIMIT_KEYS.map((key) => choice(key, MEANINGS[key]))),
  run(args, place) {
    const { state, commands } = place;
    const [name, ...values] = args.split(/[\s=]+/).filter(Boolean);
    if (!name) {
      const providers = Object.keys(state.agents.limits.providerLimits).map((provider) => PER_PROVIDER + provider);
      const footer = state.setup.settings.problem ?? "To change one for this session: /agents limit <key> <value>";
      return `${tableOf(state, [...LIMIT_KEYS, ...providers])}\n${footer}`;
    }
    const key = limitCalled(name, providersOf(place));
    if (values.length === 0) return tableOf(state, [key]);
    commands.changeLimit(changeOf(key, values.join(" ")));
    const freed = freedAgents(state.agents, state.root).length;
    const next = freed > 0 ? ` /agents resume continues ${counted(freed, "stopped agent")}.` : "";
    return `${key} is now ${valueOf(state, key)} for this session.${next}`;
  },
};
