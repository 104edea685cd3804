import {
  type Agent,
  type AgentId,
  type AgentSpec,
  type FactRules,
  type WaitReason,
  type Letter,
  type Result,
  type Status,
  type Usage,
  NO_USAGE,
  ROOT,
  addUsage,
  isLive,
  isSettled,
} from "../domain.ts";
import type { AgentEvent, StoredEvent } from "./events.ts";
import { descendantsOf } from "../format.ts";
import { NOTHING, addChange, allChanges, copyState, newAgent, newTask, numberOf, stateOf } from "./agent.ts";
import { ChurnMap, ChurnSet } from "./churn.ts";
import { Groups } from "./groups.ts";
import { Keys } from "./keys.ts";
import { Mailboxes } from "./mailboxes.ts";
import { isLetGo } from "./notices.ts";
import { countRestart, countTurn, switchModel } from "./restart.ts";
import { exitBecauseOf } from "./strategy.ts";

type Restoration<Config> = Extract<StoredEvent<Config>, { type: "restored" }>;
type Settlement = Extract<AgentEvent, { type: "settled" }>;

/** The agent, then each ancestor up to the root. */
export function lineage<Config>(agent: Agent<Config>): Agent<Config>[] {
  const line = [];
  for (let next: Agent<Config> | undefined = agent; next; next = next.parent) line.push(next);
  return line;
}

export const subtreeOf = <Config>(agent: Agent<Config>): Agent<Config>[] => [agent, ...descendantsOf(agent)];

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
  readonly unsettled = new ChurnSet<Agent<Config>>();
  /** Settled agents whose results have all been delivered, oldest first. Kept only with `tracksDelivery`. */
  readonly delivered = new ChurnSet<Agent<Config>>();
  readonly groups = new Groups<Config>();
  readonly keys = new Keys<Config>();
  calls = 0;
  spawned = 0;
  carried: Usage = NO_USAGE;
  readonly #agents = new ChurnMap<AgentId, Agent<Config>>();
  readonly #mailboxes = new Mailboxes((sender) => this.#noteDelivered(sender));
  readonly #rules: FactRules;
  readonly #tracksDelivery: boolean;

  constructor(rules: FactRules, tracksDelivery: boolean) {
    this.#tracksDelivery = tracksDelivery;
    this.#rules = rules;
    this.#agents.set(ROOT, this.root);
  }

  get size(): number {
    return this.#agents.size;
  }

  get(id: AgentId): Agent<Config> | undefined {
    return this.#agents.get(id);
  }

  mailOf(owner: Agent): ReadonlyMap<string, Letter> {
    return this.#mailboxes.of(owner.id);
  }

  lettersOf(owner: Agent): readonly Letter[] {
    return this.#mailboxes.lettersOf(owner.id);
  }

  sourcesOf(agent: Agent): Agent<Config>[] {
    return agent.spec.after?.flatMap((id) => this.get(id) ?? []) ?? [];
  }

  /** Whether a dependent agent has a claim on this result. */
  isPromised(result: Result): boolean {
    const source = this.get(result.id);
    if (!source?.dependents.length || this.#mailboxes.spilled.has(result.letter)) return false;
    const isSame = (other?: Result): boolean => other?.letter === result.letter;
    return source.dependents.some(({ inputs }) =>
      inputs ? inputs.some(isSame) : isSame(source.result) && source.status === "done",
    );
  }

  /** Drops settled agents that have no children. What they spent stays in their ancestors' totals. */
  forget(agents: Agent<Config>[]): void {
    for (const agent of agents) {
      this.keys.forget(agent);
      this.#agents.delete(agent.id);
      this.#mailboxes.clear(agent.id);
    }
    for (const [parent, gone] of Map.groupBy(agents, ({ parent = this.root }) => parent)) {
      if (gone.length > FEW) parent.children = parent.children.filter(({ id }) => this.#agents.has(id));
      else for (const child of gone) parent.children.splice(parent.children.indexOf(child), 1);
    }
  }

  /** The fewest events that fold to this tree. */
  checkpoint(at: number): StoredEvent<Config>[] {
    const dependents = new Set([...this.#agents.values()].flatMap((agent) => agent.dependents));
    const agents = Array.from(this.#agents.values(), (agent): Restoration<Config> => ({
      type: "restored",
      id: agent.id,
      at,
      parent: agent.parent?.id,
      state: stateOf(agent),
      mail: [...this.mailOf(agent).values()],
      spilled: [...this.mailOf(agent).keys()].filter((letter) => this.#mailboxes.spilled.has(letter)),
      isDependent: dependents.has(agent),
      forgottenKeys: [...(this.keys.forgottenOf(agent) ?? [])],
      spawned: this.spawned,
    }));
    return [
      ...agents,
      { type: "ordered", id: ROOT, at, delivered: Array.from(this.delivered, ({ id }) => id) },
      { type: "renewed", id: ROOT, at, calls: this.calls, carried: this.carried },
    ];
  }

  apply(event: AgentEvent<Config>): void {
    if (event.type === "spawned") return this.#spawn(event.id, event.parent, event.spec, event.at);
    if (event.type === "restored") return this.#restore(event);
    const agent = this.get(event.id);
    // A journal that lost an agent's first record loses that agent, and nothing else.
    if (!agent) return;
    switch (event.type) {
      case "status": {
        if (event.status === "running") agent.inputs ??= this.#inputsOf(agent);
        // The person who held the agent is gone by the time that it resumes.
        const isLeft = event.status === "paused" && !agent.spec.held;
        return this.#move(agent, event.at, event.status, event.on, agent.held && !isLeft);
      }
      case "held":
        return this.#move(agent, event.at, agent.status, agent.on, event.held);
      case "funded":
        agent.budget = event.budget;
        return;
      case "warned":
        agent.warning = event.warning;
        agent.currentTask.wrappedUp = event.warning.limit;
        return;
      case "raised":
        agent.warning = agent.currentTask.wrappedUp = undefined;
        return;
      case "spent":
        agent.own = addUsage(agent.own, event.usage);
        if (event.turn) countTurn(agent.currentTask);
        for (const payer of lineage(agent)) payer.total = addUsage(payer.total, event.usage);
        return;
      case "changed":
        addChange(agent.currentTask.files, event.file);
        for (let below = agent; below.parent?.parent && !this.#hasOwnFiles(below); below = below.parent) {
          if (!isSettled(below.parent.status)) addChange(below.parent.currentTask.filesBelow, event.file);
        }
        return;
      case "noted":
        agent.facts = { ...agent.facts, ...event.facts };
        return;
      case "progress":
        agent.progress = { ...agent.progress, ...event.progress };
        return;
      case "restarted":
        agent.currentTask.notBefore = event.notBefore;
        if (event.alongWith) agent.currentTask.restarts++;
        else if (!event.isMove) countRestart(agent.currentTask);
        if (!event.alongWith) switchModel(agent, event.model);
        return;
      case "switched":
        agent.model = event.model;
        return;
      case "slept":
        agent.currentTask.runningMs -= event.ms;
        return;
      case "stopping":
        agent.stopping = event.exit;
        return;
      case "settled":
        return this.#settle(agent, event);
      case "reopened":
        // A step that never ran was counted when it was spawned.
        if (!event.restartedFor && !event.isFree) this.calls++;
        this.delivered.delete(agent);
        this.#move(agent, event.at, "queued");
        if (!agent.inputs) this.#depend(agent);
        agent.currentTask = { ...newTask(event.at), steering: this.lettersOf(agent).flatMap(personSaid) };
        agent.currentTask.restartedFor = event.restartedFor;
        for (const fact of this.#rules.perTask ?? []) agent.facts = { ...agent.facts, [fact]: undefined };
        return;
      case "posted":
        if (!isSettled(agent.status)) agent.currentTask.steering.push(...personSaid(event.letter));
        return this.#mailboxes.post(agent.id, event.letter);
      case "delivered":
        return this.#mailboxes.remove(agent.id, event.letters);
      case "withdrawn": {
        const letter = this.mailOf(agent).get(event.letter);
        const index = agent.currentTask.steering.findLastIndex((said) => letter && personSaid(letter).includes(said));
        if (index >= 0 && !isSettled(agent.status)) agent.currentTask.steering.splice(index, 1);
        return this.#mailboxes.remove(agent.id, [event.letter]);
      }
      case "renewed":
        this.calls = event.calls;
        this.carried = event.carried ?? this.carried;
        return;
      case "ordered":
        for (const next of event.delivered.flatMap((id) => this.get(id) ?? [])) {
          if (this.delivered.delete(next)) this.delivered.add(next);
        }
        return;
      case "underway":
      case "detail":
      case "mail":
    }
  }

  #spawn(id: AgentId, parentId: AgentId, spec: AgentSpec<Config>, at: number): void {
    const agent = newAgent(id, spec, at, this.get(parentId) ?? this.root);
    this.spawned = Math.max(this.spawned, numberOf(id));
    this.calls++;
    this.#depend(agent);
    this.#attach(agent);
  }

  #restore(event: Restoration<Config>): void {
    const { id, at, parent, state, mail, spilled, isDependent, forgottenKeys = [], spawned } = event;
    const agent = parent === undefined ? this.root : newAgent(id, state.spec, at, this.get(parent) ?? this.root);
    Object.assign(agent, copyState(state));
    this.spawned = spawned;
    for (const letter of mail) this.#mailboxes.post(id, letter);
    for (const letter of spilled) this.#mailboxes.spilled.add(letter);
    for (const key of forgottenKeys) this.keys.addForgotten(agent, key);
    if (agent === this.root) return;
    if (isDependent) this.#depend(agent);
    this.#attach(agent);
    // Its results are in its ancestors' mailboxes, which were restored before it.
    if (!this.#mailboxes.holdsResultOf(id)) this.#noteDelivered(id);
  }

  #attach(agent: Agent<Config>): void {
    this.#agents.set(agent.id, agent);
    this.keys.add(agent);
    agent.parent?.children.push(agent);
    if (!isSettled(agent.status)) this.unsettled.add(agent);
    this.#tally(agent, 1);
  }

  #noteDelivered(id: AgentId): void {
    const agent = this.#tracksDelivery && this.get(id);
    if (agent && isSettled(agent.status)) this.delivered.add(agent);
  }

  #hasOwnFiles({ facts }: Agent): boolean {
    const { ownFiles } = this.#rules;
    return ownFiles !== undefined && Boolean(facts[ownFiles]);
  }

  #inputsOf(agent: Agent): Result[] {
    return agent.spec.after ? this.sourcesOf(agent).flatMap(({ result }) => result ?? []) : [];
  }

  #depend(agent: Agent<Config>): void {
    for (const source of this.sourcesOf(agent)) source.dependents.push(agent);
  }

  #move(agent: Agent<Config>, at: number, status: Status, on?: WaitReason, held = agent.held): void {
    this.#tally(agent, -1);
    if (agent.status === "running") agent.currentTask.runningMs += at - agent.since;
    if (isSettled(status)) this.unsettled.delete(agent);
    else if (isSettled(agent.status)) this.unsettled.add(agent);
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
    for (let above = agent.parent; above; above = above.parent) {
      above.unsettledBelow += sign;
      above.liveBelow += live;
    }
    this.groups.tally(agent, live);
  }

  #settle(agent: Agent<Config>, { outcome, at, to, letter }: Settlement): void {
    this.#move(agent, at, outcome.status, undefined, false);
    this.groups.leave(agent);
    this.keys.release(agent);
    const { id, name, total: usage, currentTask, facts } = agent;
    agent.progress = NOTHING;
    agent.stopping = undefined;
    // A first `push` would reserve room for 17.
    if (agent.letters.length === 0) agent.letters = [letter];
    else agent.letters.push(letter);
    agent.result = {
      id,
      name,
      letter,
      usage,
      durationMs: at - currentTask.startedAt,
      files: allChanges(currentTask),
      steering: currentTask.steering,
      ...outcome,
    };
    for (const fact of this.#rules.inResult ?? []) Object.assign(agent.result, { [fact]: facts[fact] });
    // The results that the agent never read travel inside its own result, and it has no task to go on with.
    this.#mailboxes.clear(id, (stale) => stale.kind !== "message" || isLetGo(stale));
    this.#mailboxes.post(to, { id: letter, from: id, kind: "result", result: agent.result });
    for (const source of this.sourcesOf(agent)) this.#releaseInput(source, agent, to);
    // Part of this same event, so that no crash can come between one member's end and the others' stop.
    for (const member of this.groups.affectedBy(agent, outcome.status))
      member.stopping ??= exitBecauseOf(name, outcome);
  }

  #releaseInput(source: Agent<Config>, dependent: Agent<Config>, owner: AgentId): void {
    if (!source.dependents.includes(dependent)) return;
    source.dependents = source.dependents.filter((other) => other !== dependent);
    const input = dependent.inputs?.find(({ id }) => id === source.id) ?? source.result;
    // A result that the parent has read already is no longer anybody's to claim.
    if (!input || !this.#mailboxes.holdsResultOf(source.id)) return;
    const { spilled } = this.#mailboxes;
    if (dependent.status !== "done") spilled.add(input.letter);
    else if (!spilled.has(input.letter) && !this.isPromised(input)) this.#mailboxes.remove(owner, [input.letter]);
  }
}

/** Up to this many children are faster cut out one by one than filtered. */
const FEW = 16;

const personSaid = (letter: Letter): string[] =>
  letter.kind === "message" && letter.author === "person" ? [letter.text] : [];
