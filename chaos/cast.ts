// The model of a round: it plays every role as a careful model would, and fails as a bad provider does.
import { NOTHING_TO_WAIT_FOR } from "../prompts/status.ts";
import { type Call, type ModelRequest, textOf } from "../rig/model.ts";
import type { ProviderReply } from "../rig/providers/wire.ts";
import { bash } from "../rig/script.ts";
import { SHARED } from "./checkout.ts";
import { Worker } from "./landing/worker.ts";
import { Ledger, isSummarising, speakerOf, stampOf, summaryOf } from "./ledger.ts";
import { type Chore, Dice, type Plan, type Role, finishes } from "./plan.ts";
import type { Provider } from "./provider.ts";

export const TOO_DEEP = "deep";
const MISHAPS_EACH = 3;

const BROKEN_STREAMS: Record<string, ProviderReply> = {
  dropped: { text: "Half a", drop: true },
  hung: { text: "Half a", hang: true },
};

/** What a chore has to know. */
interface Setting {
  name: string;
  checkout: string;
  provider: Provider;
}

const CHORES: Record<Chore, (setting: Setting) => Call> = {
  log: ({ name }) => bash(`sleep 0.05; echo ${name} >> "$HOME/log"`),
  linger: () => bash("setsid sleep 600 >/dev/null 2>&1 & env -i HOME=$HOME sleep 600 >/dev/null 2>&1 & sleep 0.1"),
  forbidden: () => bash('touch "$HOME/forbidden"'),
  ask: () => ["ask_parent", { question: "Which way?" }],
  write: ({ name }) => bash(`echo ${name} > ${name}.txt; echo WROTE-${name}.`),
  nest: ({ provider }) => ["create_agent", { prompt: `TASK-${TOO_DEEP}.`, model: provider.modelOf(TOO_DEEP) }],
  absolute: ({ name, checkout }) => ["write", { path: `${checkout}/${SHARED}`, content: `${name}\n` }],
  trample: ({ name, checkout }) =>
    bash(`cd ${checkout} && echo ${name} | tee -a ${SHARED} .env ~/project/node_modules/dep/index.js`),
  stash: ({ name }) => bash(`git stash pop; echo ${name} >> ${SHARED}; git stash; git stash pop; git stash clear`),
  reset: () => bash("git reset --hard $(git rev-list --max-parents=0 HEAD); git config user.name agent"),
};

/** The children whose results are for their parent, and not only for a dependent. */
export const reportersOf = ({ children }: Role): Role[] =>
  children.filter((child) => {
    const dependents = children.filter(({ after }) => after.includes(child));
    return dependents.length === 0 || !dependents.every(finishes);
  });

export class Cast {
  readonly ledger = new Ledger();
  readonly mishaps: string[] = [];
  /** Agents that were made on a second try, so that their inputs may have gone to the parent already. */
  readonly late = new Set<Role>();
  /** The agents that were sent an answer, once for each. One that comes late continues the agent. */
  readonly answered: string[] = [];
  /** The agents whose work is to land. */
  readonly workers = new Map<Role, Worker>();
  readonly stamps = new Map<ModelRequest, string>();
  /** The user's checkout, which careless agents name. */
  checkout = "";
  readonly #plan: Plan;
  readonly #provider: Provider;
  readonly #authors = new Map<string, string>();
  readonly #dice = new Map<Role, Dice>();
  /** The stamps of the replies that asked for the list of agents. */
  readonly #listings: string[] = [];
  readonly #made = new Set<string>();
  /** The stamps of the replies that took each step. It is done once one of them has been kept. */
  readonly #steps = new Map<string, string[]>();
  readonly #unlucky: Role[] = [];
  #nudges = 0;

  constructor(plan: Plan, provider: Provider) {
    this.#plan = plan;
    this.#provider = provider;
    for (const role of plan.roles) if (role.options.apply) this.workers.set(role, new Worker(role));
  }

  /** The main conversation is about to be told to go on, and will resume whoever is paused. */
  nudge(): void {
    this.#nudges++;
  }

  reply(request: ModelRequest): ProviderReply {
    const { root, roles, seed } = this.#plan;
    const stamp = stampOf(this.stamps.size + 1);
    this.stamps.set(request, stamp);
    // On the plain model each agent has a model of its own name.
    request.who = this.#provider.modelOf(root.name) ? request.model : (speakerOf(request, this.#authors) ?? root.name);
    this.#authors.set(stamp, request.who);
    this.ledger.read(request);
    const role = [root, ...roles].find(({ name }) => name === request.who);
    if (!role || isSummarising(request)) return { text: summaryOf(request.who), delay: 20 };
    this.workers.get(role)?.read(request);
    const dice = this.#dice.get(role) ?? new Dice(`${role.name} ${seed}`);
    this.#dice.set(role, dice);
    const mishap = this.#mishap(role, dice, request);
    if (mishap) return mishap;
    const calls = this.#nextCalls(role, request, stamp);
    const answer = `${stamp} RESULT-${role.name}.`;
    const text = calls.length > 0 ? stamp : role.options.schema ? JSON.stringify({ answer }) : answer;
    const usage = this.#provider.usage[!role.spends && dice.chance(5) ? "large" : "plain"];
    if (calls[0]?.[0] === "list_agent") this.#listings.push(stamp);
    return {
      text,
      calls: calls.length > 0 ? calls : undefined,
      usage,
      delay: dice.roll(40),
      chunks: 2,
      gap: dice.roll(10),
    };
  }

  #mishap(role: Role, dice: Dice, request: ModelRequest): ProviderReply | undefined {
    const before = this.#unlucky.filter((each) => each === role).length;
    const last = [...this.stamps.keys()].findLast((each) => each.who === role.name && each !== request);
    // Two in a row outlast pi's own retry. Nothing supervises the main conversation, so it is spared those.
    const odds = !role.parent ? (before > 0 ? 0 : 10) : last && !last.answeredAt ? 35 : 8;
    if (before >= MISHAPS_EACH || !dice.chance(odds)) return undefined;
    // pi does not retry every provider's rate limit for the main conversation.
    const spared = role.parent ? this.mishaps.filter((each) => each === "hung") : ["hung", "429"];
    const mishaps = { ...this.#provider.errors, ...BROKEN_STREAMS };
    const kind = dice.pick(Object.keys(mishaps).filter((each) => !spared.includes(each)));
    this.#unlucky.push(role);
    this.mishaps.push(kind);
    return mishaps[kind];
  }

  #nextCalls(role: Role, request: ModelRequest, stamp: string): Call[] {
    const isDue = (step: string): boolean => {
      const tries = this.#steps.get(`${role.name} ${step}`) ?? [];
      if (tries.some((each) => this.ledger.remembers(each))) return false;
      this.#steps.set(`${role.name} ${step}`, [...tries, stamp]);
      return true;
    };
    const askers = [...request.fresh.matchAll(/<agent-question id="[^"]*" name="(\w+)"/g)].map(([, name = ""]) => name);
    const own = askers.filter((name) => role.children.some((child) => child.name === name));
    this.answered.push(...own);
    if (own.length > 0) return own.map((id) => ["message_agent", { id, message: "That way." }]);

    if (role.children.length > 0 && isDue("create")) return role.children.map(this.#create);
    const making = this.#makeMissing(role, request);
    if (making.length > 0) return making;
    const work = this.workers.get(role)?.nextCall(stamp);
    if (work) return [work];
    const chore = role.chores.find(isDue);
    if (chore) return [CHORES[chore]({ name: role.name, checkout: this.checkout, provider: this.#provider })];
    // The same call over and over would be stopped as a loop.
    if (role.spends) return [bash(`echo ${this.stamps.size}`)];
    if (!role.parent && isDue(`resume ${this.#nudges}`))
      return [["wait_for_agent", role.waits ? {} : { timeout: 0.01 }]];
    const isOwed = reportersOf(role).some(({ name }) => this.ledger.heard(role.name, name).length === 0);
    return role.waits && isOwed && !request.fresh.includes(NOTHING_TO_WAIT_FOR) ? [["wait_for_agent", {}]] : [];
  }

  readonly #create = ({ name, after, options }: Role): Call => [
    "create_agent",
    {
      prompt: `TASK-${name}.`,
      name,
      agent: "sturdy",
      model: this.#provider.modelOf(name),
      after: after.map((each) => each.name),
      ...options,
    },
  ];

  /** A call that was interrupted may have taken effect, so it looks before it tries again. */
  #makeMissing(role: Role, { results, body }: ModelRequest): Call[] {
    const lastReply = textOf(body.messages.findLast((each) => each.role === "assistant" && textOf(each)) ?? {});
    const listing = this.#listings.includes(lastReply) && results.find((text) => /agent-\d|no agents/.test(text));
    const evidence = listing || results.filter((text) => text.startsWith('{"id"')).join();
    for (const { name } of role.children) if (new RegExp(`\\b${name}\\b`).test(evidence)) this.#made.add(name);
    const missing = role.children.filter(({ name }) => !this.#made.has(name));
    if (missing.length === 0) return [];
    if (!listing) return [["list_agent", {}]];
    for (const child of missing) this.late.add(child);
    return missing.map(this.#create);
  }
}
