/** Whether the tree takes a spawn or a message. A refusal is a `SupervisorError`. */
import { type Agent, type AgentSpec, ROOT } from "../domain.ts";
import { descendantsOf, labelOf, oneLine, someOf } from "../format.ts";
import { idOf } from "./agent.ts";
import { checkNumber, checkString, checkStrings, checkText } from "./checks.ts";
import { SupervisorError } from "./errors.ts";
import type { EventLog } from "./event-log.ts";
import { STRATEGIES } from "./strategy.ts";
import { type Tree, lineage } from "./tree.ts";

const MAX_MESSAGES = 1000;
const MAX_NAME_LENGTH = 80;

type State<Config> = Pick<EventLog<Config>, "tree" | "limits" | "limitLabels">;

export function checkCalls({ tree, limits, limitLabels }: State<unknown>): void {
  if (tree.calls < limits.maxCalls) return;
  const limit = `${limits.maxCalls} agent calls (${limitLabels.maxCalls ?? "maxCalls"})`;
  throw new SupervisorError("maxCalls", `The limit of ${limit} is used up, so no agent can be started or continued.`);
}

function checkDepth(parent: Agent, { limits, limitLabels }: State<unknown>): void {
  if (parent.depth < limits.maxDepth) return;
  const limit = `${limits.maxDepth} deep (${limitLabels.maxDepth ?? "maxDepth"})`;
  throw new SupervisorError("maxDepth", `Agents nest at most ${limit}, so this one can start no other.`);
}

export function checkMailbox(tree: Tree<unknown>, owner: Agent): void {
  const mail = tree.mailOf(owner);
  if (mail.size < MAX_MESSAGES || [...mail.values()].filter(({ kind }) => kind === "message").length < MAX_MESSAGES)
    return;
  throw new SupervisorError(
    "mailboxFull",
    `The mailbox of ${owner.name} is full: ${MAX_MESSAGES} messages are unread.`,
  );
}

/** Returns the spec with its names made printable and its `after` turned into ids. */
export function admitSpec<Config>(
  spec: AgentSpec<Config>,
  parent: Agent<Config>,
  state: State<Config>,
): AgentSpec<Config> {
  const { tree } = state;
  checkDepth(parent, state);
  checkCalls(state);
  if (!spec.held || spec.prompt !== "") checkText("prompt", spec.prompt);
  checkString("name", spec.name);
  checkString("model", spec.model);
  checkString("group", spec.group);
  checkStrings("fallbackModels", spec.fallbackModels);
  checkStrings("after", spec.after);
  checkNumber("budget", spec.budget, "amount");
  checkNumber("timeout", spec.timeoutSeconds, "amount");
  checkNumber("maxTurns", spec.maxTurns, "capacity");
  checkNumber("maxRestarts", spec.maxRestarts, "count");
  if (spec.key !== undefined) checkKey(spec.key, parent, tree);
  const group = (spec.group && printable(spec.group)) || undefined;
  checkStrategy(spec, group, parent, tree);
  const name = spec.name && printable(spec.name);
  if (name && (name === ROOT || /^agent-\d+$/.test(name)) && name !== nextId(tree)) {
    throw new SupervisorError("invalid", `The name "${name}" would be mistaken for an id.`);
  }
  const after = spec.after?.map((reference) => {
    const source = findAgent(reference, parent, tree);
    if (source.parent === parent) return source.id;
    throw new SupervisorError(
      "invalid",
      `"after" takes only agents of the same parent, and ${labelOf(source)} belongs to ${source.parent?.name}.`,
    );
  });
  return {
    ...spec,
    name: name || undefined,
    group,
    after: after?.length ? [...new Set(after)] : undefined,
  };
}

function checkKey(key: string, parent: Agent, tree: Tree<unknown>): void {
  checkText("key", key);
  if (!tree.keys.forgottenOf(parent)?.has(key)) return;
  const problem = `${parent.name} has had the work of the key "${printable(key)}" done, and its result is forgotten.`;
  throw new SupervisorError("forgotten", `${problem} A larger keepSettled keeps results for longer.`);
}

function checkStrategy(
  { strategy = "one_for_one" }: AgentSpec,
  group: string | undefined,
  parent: Agent,
  tree: Tree<unknown>,
): void {
  if (!STRATEGIES.includes(strategy)) {
    const given = oneLine(JSON.stringify(strategy), 40);
    throw new SupervisorError("invalid", `strategy must be one of ${STRATEGIES.join(", ")}, but is ${given}.`);
  }
  if (group === undefined) {
    if (strategy === "one_for_one") return;
    throw new SupervisorError("invalid", `The strategy ${strategy} needs a group.`);
  }
  const agreed = tree.groups.strategyOf(parent, group) ?? strategy;
  if (agreed === strategy) return;
  const problem = `The group "${group}" has the strategy ${agreed}, and this agent has ${strategy}.`;
  throw new SupervisorError("strategy", `${problem} All its members need the same one.`);
}

export const nextId = (tree: Tree<unknown>): string => idOf(tree.spawned + 1);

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
  if (first)
    throw new SupervisorError(
      "unknownAgent",
      `Several agents are named "${name}". Their ids: ${someOf(namesakes.map(labelOf))}.`,
    );
  const choices =
    descendants.length > 0
      ? `The agents within reach: ${someOf(descendants.toReversed().map(labelOf))}.`
      : "No agent is within reach.";
  throw new SupervisorError("unknownAgent", `There is no agent "${name}". ${choices}`);
}
