import {
  type Agent,
  type AgentEvent,
  type AgentId,
  type AgentSpec,
  type FactRules,
  type FileChange,
  type Hindrance,
  type Letter,
  type Result,
  type Status,
  type Stint,
  type Usage,
  NO_USAGE,
  ROOT,
  addUsage,
  isLive,
  isSettled,
} from "../domain.ts";
import { countRestart, countTurn, switchModel } from "./restart.ts";

type Settlement = Extract<AgentEvent, { type: "settled" }>;

/** The agent, then each ancestor up to the root. */
export function lineage<Config>(agent: Agent<Config>): Agent<Config>[] {
  const line = [];
  for (let next: Agent<Config> | undefined = agent; next; next = next.parent) line.push(next);
  return line;
}

/** Who hears from an agent: its nearest unsettled ancestor. */
export function recipientOf<Config>(agent: Agent<Config>): Agent<Config> {
  const parent = agent.parent ?? agent;
  return isSettled(parent.status) ? recipientOf(parent) : parent;
}

/** The agent has ended, and left nothing for the steps that run after it. */
export const isBroken = ({ status }: Agent): boolean => isSettled(status) && status !== "done";

/** The unsettled agents whose results will come to this one. */
export const reportersOf = (owner: Agent): Agent[] =>
  owner.children.flatMap((child) => (isSettled(child.status) ? reportersOf(child) : child));

/** All durable state, as a fold of events. */
export class Tree<Config> {
  readonly root: Agent<Config> = { ...newAgent<Config>(ROOT, { prompt: "" }, 0), status: "running" };
  readonly unsettled = new Set<Agent<Config>>();
  calls = 0;
  spawned = 0;
  carried: Usage = NO_USAGE;
  readonly #agents = new Map([[ROOT, this.root]]);
  readonly #mailboxes = new Map<AgentId, Map<string, Letter>>();
  readonly #liveInGroup = new Map<string, number>();
  /** Letters that go to the parent after all, because a dependent did not end `done`. */
  readonly #spilled = new Set<string>();
  readonly #rules: FactRules;

  constructor(rules: FactRules) {
    this.#rules = rules;
  }

  get(id: AgentId): Agent<Config> | undefined {
    return this.#agents.get(id);
  }

  mailOf(owner: Agent): ReadonlyMap<string, Letter> {
    return this.#mailboxes.get(owner.id) ?? NO_MAIL;
  }

  sourcesOf(agent: Agent): Agent<Config>[] {
    return agent.spec.after?.flatMap((id) => this.get(id) ?? []) ?? [];
  }

  /** Whether a dependent agent has a claim on this result. */
  isPromised(result: Result): boolean {
    const source = this.get(result.id);
    if (!source || this.#spilled.has(result.letter)) return false;
    return source.dependents.some(({ inputs }) =>
      inputs ? inputs.includes(result) : source.result === result && source.status === "done",
    );
  }

  hasLiveGroup(agent: Agent): boolean {
    return agent.spec.group !== undefined && Boolean(this.#liveInGroup.get(groupKey(agent)));
  }

  apply(event: AgentEvent<Config>): void {
    if (event.type === "spawned") return this.#spawn(event.id, event.parent, event.spec, event.at);
    const agent = this.get(event.id);
    // A journal that lost an agent's first record loses that agent, and nothing else.
    if (!agent) return;
    switch (event.type) {
      case "status": {
        if (event.status === "running") agent.inputs ??= this.sourcesOf(agent).flatMap(({ result }) => result ?? []);
        // The person who held the agent is gone by the time that it resumes.
        const isLetGo = event.status === "paused" && !agent.spec.held;
        return this.#move(agent, event.at, event.status, event.on, agent.held && !isLetGo);
      }
      case "held":
        return this.#move(agent, event.at, agent.status, agent.on, event.held);
      case "funded":
        agent.budget = event.budget;
        return;
      case "warned":
        agent.warning = event.warning;
        agent.stint.wrappedUp = event.warning.limit;
        return;
      case "raised":
        agent.warning = agent.stint.wrappedUp = undefined;
        return;
      case "spent":
        agent.own = addUsage(agent.own, event.usage);
        if (event.turn) countTurn(agent.stint);
        for (const payer of lineage(agent)) payer.total = addUsage(payer.total, event.usage);
        return;
      case "changed":
        addChange(agent.stint.files, event.file);
        for (let below = agent; below.parent?.parent && !this.#hasOwnFiles(below); below = below.parent) {
          if (!isSettled(below.parent.status)) addChange(below.parent.stint.filesBelow, event.file);
        }
        return;
      case "noted":
        agent.facts = { ...agent.facts, ...event.facts };
        return;
      case "progress":
        agent.progress = { ...agent.progress, ...event.progress };
        return;
      case "restarted":
        if (!event.isMove) countRestart(agent.stint);
        switchModel(agent, event.model);
        return;
      case "slept":
        agent.stint.runningMs -= event.ms;
        return;
      case "stopping":
        agent.stopping = event.exit;
        return;
      case "settled":
        return this.#settle(agent, event);
      case "reopened":
        // A step that never ran was counted when it was spawned.
        if (!event.restartedFor) this.calls++;
        this.#move(agent, event.at, "queued");
        if (!agent.inputs) this.#depend(agent);
        agent.stint = { ...newStint(event.at), steering: [...this.mailOf(agent).values()].flatMap(personSaid) };
        agent.stint.restartedFor = event.restartedFor;
        for (const fact of this.#rules.perTask ?? []) agent.facts = { ...agent.facts, [fact]: undefined };
        return;
      case "posted":
        if (!isSettled(agent.status)) agent.stint.steering.push(...personSaid(event.letter));
        return this.#post(agent.id, event.letter);
      case "delivered":
        return this.#remove(agent.id, event.letters);
      case "withdrawn": {
        const letter = this.mailOf(agent).get(event.letter);
        const index = agent.stint.steering.findLastIndex((said) => letter && personSaid(letter).includes(said));
        if (index >= 0 && !isSettled(agent.status)) agent.stint.steering.splice(index, 1);
        return this.#remove(agent.id, [event.letter]);
      }
      case "renewed":
        this.calls = event.calls;
        this.carried = event.carried ?? this.carried;
        return;
      case "detail":
      case "mail":
    }
  }

  #spawn(id: AgentId, parentId: AgentId, spec: AgentSpec<Config>, at: number): void {
    const parent = this.get(parentId) ?? this.root;
    const agent = newAgent(id, spec, at, parent);
    this.#agents.set(id, agent);
    this.spawned = Math.max(this.spawned, Number(id.slice("agent-".length)));
    this.calls++;
    parent.children.push(agent);
    this.#depend(agent);
    this.#tally(agent, 1);
  }

  #hasOwnFiles({ facts }: Agent): boolean {
    const { ownFiles } = this.#rules;
    return ownFiles !== undefined && Boolean(facts[ownFiles]);
  }

  #depend(agent: Agent<Config>): void {
    for (const source of this.sourcesOf(agent)) source.dependents.push(agent);
  }

  #move(agent: Agent<Config>, at: number, status: Status, on?: Hindrance, held = agent.held): void {
    this.#tally(agent, -1);
    if (agent.status === "running") agent.stint.runningMs += at - agent.since;
    agent.status = status;
    agent.on = on;
    agent.held = held;
    agent.since = at;
    this.#tally(agent, 1);
  }

  /** Keeps the counts on the ancestors and the group, so that no query has to walk a subtree. */
  #tally(agent: Agent<Config>, sign: 1 | -1): void {
    if (isSettled(agent.status)) return;
    const live = isLive(agent.status) && !agent.held ? sign : 0;
    if (sign === 1) this.unsettled.add(agent);
    for (let above = agent.parent; above; above = above.parent) {
      above.unsettledBelow += sign;
      above.liveBelow += live;
    }
    if (agent.spec.group === undefined) return;
    this.#liveInGroup.set(groupKey(agent), (this.#liveInGroup.get(groupKey(agent)) ?? 0) + live);
  }

  #settle(agent: Agent<Config>, { outcome, at, to, letter }: Settlement): void {
    this.#move(agent, at, outcome.status, undefined, false);
    this.unsettled.delete(agent);
    const { id, name, total: usage, stint, facts } = agent;
    agent.progress = {};
    agent.stopping = undefined;
    agent.letters.push(letter);
    agent.result = {
      id,
      name,
      letter,
      usage,
      durationMs: at - stint.startedAt,
      files: allChanges(stint),
      steering: stint.steering,
      ...outcome,
    };
    for (const fact of this.#rules.inResult ?? []) Object.assign(agent.result, { [fact]: facts[fact] });
    // The results that the agent never read travel inside its own result.
    const unread = [...this.mailOf(agent).values()].filter(({ kind }) => kind !== "message");
    this.#remove(
      id,
      unread.map((stale) => stale.id),
    );
    this.#post(to, { id: letter, from: id, kind: "result", result: agent.result });
    for (const source of this.sourcesOf(agent)) this.#releaseInput(source, agent, to);
  }

  #releaseInput(source: Agent<Config>, dependent: Agent<Config>, owner: AgentId): void {
    if (!source.dependents.includes(dependent)) return;
    source.dependents = source.dependents.filter((other) => other !== dependent);
    const input = dependent.inputs?.find(({ id }) => id === source.id) ?? source.result;
    if (!input) return;
    if (dependent.status !== "done") this.#spilled.add(input.letter);
    else if (!this.#spilled.has(input.letter) && !this.isPromised(input)) this.#remove(owner, [input.letter]);
  }

  #post(owner: AgentId, letter: Letter): void {
    const mailbox = this.#mailboxes.get(owner) ?? new Map<string, Letter>();
    this.#mailboxes.set(owner, mailbox.set(letter.id, letter));
  }

  #remove(owner: AgentId, letters: string[]): void {
    const mailbox = this.#mailboxes.get(owner);
    for (const letter of letters) mailbox?.delete(letter);
    if (mailbox?.size === 0) this.#mailboxes.delete(owner);
  }
}

const NO_MAIL: ReadonlyMap<string, Letter> = new Map();

const personSaid = (letter: Letter): string[] =>
  letter.kind === "message" && letter.author === "person" ? [letter.text] : [];

const groupKey = (agent: Agent): string => `${agent.parent?.id} ${agent.spec.group}`;

const newStint = (startedAt: number): Stint => ({
  startedAt,
  runningMs: 0,
  turns: 0,
  restarts: 0,
  recentRestarts: 0,
  restartedAtTurn: 0,
  fallbacks: 0,
  files: [],
  filesBelow: [],
  steering: [],
});

function newAgent<Config>(id: AgentId, spec: AgentSpec<Config>, at: number, parent?: Agent<Config>): Agent<Config> {
  return {
    id,
    name: spec.name ?? id,
    spec,
    parent,
    children: [],
    depth: parent ? parent.depth + 1 : 0,
    status: "queued",
    on: undefined,
    since: at,
    held: spec.held ?? false,
    model: spec.model,
    budget: spec.budget,
    own: NO_USAGE,
    total: NO_USAGE,
    stint: newStint(at),
    progress: {},
    facts: {},
    warning: undefined,
    stopping: undefined,
    result: undefined,
    letters: [],
    inputs: undefined,
    dependents: [],
    unsettledBelow: 0,
    liveBelow: 0,
  };
}

function addChange(files: FileChange[], change: FileChange): void {
  const known = files.find(({ path }) => path === change.path);
  if (!known) return void files.push({ ...change });
  known.added += change.added;
  known.removed += change.removed;
}

function allChanges({ files, filesBelow }: Stint): FileChange[] {
  if (filesBelow.length === 0) return files;
  const all: FileChange[] = [];
  for (const change of [...files, ...filesBelow]) addChange(all, change);
  return all;
}
