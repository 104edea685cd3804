import { type Agent, type AgentSpec, type Limits, ROOT } from "../domain.ts";
import { descendantsOf, labelOf, oneLine, someOf } from "../format.ts";
import { type Tree, lineage } from "./tree.ts";

/** The checks at the door. Each throws an error that says what was expected and what came. */

const MAX_TEXT_BYTES = 1_000_000;
const MAX_MESSAGES = 1000;
const MAX_NAME_LENGTH = 80;

export const DEFAULT_LIMITS: Limits = {
  maxDepth: 10,
  maxCalls: 100,
  maxRunning: 8,
  providerLimits: {},
  stallSeconds: 300,
};

const NUMBERS = {
  amount: { expected: "a number above 0", holds: (value: number): boolean => value > 0 },
  count: { expected: "a whole number, 0 or more", holds: (value: number): boolean => value >= 0 && isWhole(value) },
  capacity: { expected: "a whole number, 1 or more", holds: (value: number): boolean => value >= 1 && isWhole(value) },
};
const isWhole = (value: number): boolean => Math.floor(value) === value;

export const LIMIT_KINDS = {
  maxDepth: "count",
  maxCalls: "count",
  maxRunning: "capacity",
  maxBudget: "amount",
  maxTokens: "amount",
  stallSeconds: "amount",
} as const;

export function checkNumber(name: string, value: unknown, kind: keyof typeof NUMBERS): void {
  if (value === undefined || (typeof value === "number" && NUMBERS[kind].holds(value))) return;
  throw new Error(
    `${name} must be ${NUMBERS[kind].expected}, but is ${oneLine(typeof value === "number" ? String(value) : JSON.stringify(value), 40)}.`,
  );
}

export function admitLimits(wanted: Partial<Limits>): Limits {
  const given = Object.entries(wanted).filter(([, value]) => value !== undefined);
  const known = [...Object.keys(LIMIT_KINDS), "providerLimits"];
  // A misspelt limit would be no limit.
  const [unknown] = given.find(([key]) => !known.includes(key)) ?? [];
  if (unknown) throw new Error(`"${oneLine(unknown)}" is not a limit. These are: ${known.join(", ")}.`);
  const limits = { ...DEFAULT_LIMITS, ...Object.fromEntries(given) };
  for (const [key, kind] of Object.entries(LIMIT_KINDS)) checkNumber(key, limits[key as keyof Limits], kind);
  for (const [provider, cap] of Object.entries(limits.providerLimits)) {
    checkNumber(`providerLimits.${provider}`, cap, "capacity");
  }
  return limits;
}

export function checkText(name: string, text: string): void {
  if (typeof text !== "string" || !text.trim()) throw new Error(`The ${name} is empty.`);
  const bytes = Buffer.byteLength(text);
  if (bytes <= MAX_TEXT_BYTES) return;
  throw new Error(`The ${name} is ${bytes} bytes, and the limit is 1 MB. Put it in a file and name that instead.`);
}

export function checkCalls(tree: Tree<unknown>, { maxCalls }: Limits): void {
  if (tree.calls < maxCalls) return;
  throw new Error(
    `The limit of ${maxCalls} agent calls (maxCalls, TEAM_MAX_CALLS) is used up, so no agent can be started or continued.`,
  );
}

export function checkMailbox(tree: Tree<unknown>, owner: Agent): void {
  const mail = tree.mailOf(owner);
  if (mail.size < MAX_MESSAGES || [...mail.values()].filter(({ kind }) => kind === "message").length < MAX_MESSAGES)
    return;
  throw new Error(`The mailbox of ${owner.name} is full: ${MAX_MESSAGES} messages are unread.`);
}

/** Returns the spec with its names made printable and its `after` turned into ids. */
export function admitSpec<Config>(
  spec: AgentSpec<Config>,
  parent: Agent<Config>,
  tree: Tree<Config>,
  limits: Limits,
): AgentSpec<Config> {
  if (parent.depth >= limits.maxDepth) {
    throw new Error(
      `Agents nest at most ${limits.maxDepth} deep (maxDepth, TEAM_MAX_DEPTH), so this one can start no other.`,
    );
  }
  checkCalls(tree, limits);
  if (!spec.held || spec.prompt !== "") checkText("prompt", spec.prompt);
  checkNumber("budget", spec.budget, "amount");
  checkNumber("timeout", spec.timeoutSeconds, "amount");
  checkNumber("maxTurns", spec.maxTurns, "capacity");
  checkNumber("maxRestarts", spec.maxRestarts, "count");
  const name = spec.name && printable(spec.name);
  if (name && (name === ROOT || /^agent-\d+$/.test(name)) && name !== nextId(tree)) {
    throw new Error(`The name "${name}" would be mistaken for an id. Choose another.`);
  }
  const after = spec.after?.map((reference) => {
    const source = findAgent(reference, parent, tree);
    if (source.parent === parent) return source.id;
    throw new Error(`"after" takes only your own agents, and ${labelOf(source)} belongs to ${source.parent?.name}.`);
  });
  return {
    ...spec,
    name: name || undefined,
    group: spec.group && printable(spec.group),
    after: after?.length ? [...new Set(after)] : undefined,
  };
}

export const nextId = (tree: Tree<unknown>): string => `agent-${tree.spawned + 1}`;

const printable = (name: string): string => oneLine(name, MAX_NAME_LENGTH);

/** An id, or the newest agent of that name: the caller's own children first, then further down. */
export function findAgent<Config>(reference: string, caller: Agent<Config>, tree: Tree<Config>): Agent<Config> {
  const byId = tree.get(reference);
  if (byId && byId !== caller && lineage(byId).includes(caller)) return byId;
  const name = printable(reference);
  const child = caller.children.findLast((agent) => agent.name === name);
  if (child) return child;
  const descendants = descendantsOf(caller);
  const namesakes = descendants.filter((agent) => agent.name === name);
  const [first] = namesakes;
  if (first && namesakes.every(({ parent }) => parent === first.parent)) return namesakes.at(-1) ?? first;
  if (first) throw new Error(`Several agents are named "${name}". Use an id: ${someOf(namesakes.map(labelOf))}.`);
  const choices =
    descendants.length > 0 ? `Yours are: ${someOf(descendants.toReversed().map(labelOf))}.` : "You have none.";
  throw new Error(`You have no agent "${name}". ${choices}`);
}
