// One round: a planned tree runs in real pi while the planned blows fall.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../format.ts";
import { type Home, type Process, cleanUp, killAll, makeHome, processesOf, readProc, write } from "../rig/home.ts";
import type { Model } from "../rig/model.ts";
import { type Pi, type RpcRecord, startPi } from "../rig/pi.ts";
import { until } from "../rig/script.ts";
import { audit, deliveriesOf } from "./audit.ts";
import { Cast, TOO_DEEP } from "./cast.ts";
import { Checkout } from "./checkout.ts";
import { landingPlanOf } from "./landing/plan.ts";
import { User } from "./landing/user.ts";
import { isSummarising } from "./ledger.ts";
import { type Blow, MAX_DEPTH, type Plan, isCareless, planOf } from "./plan.ts";
import { COMPACT_AT, PROVIDERS, type Provider, type Request } from "./provider.ts";

const PATIENCE_MS = 40_000;
const MAX_REQUESTS = 1000;
/** A blow whose requests do not come falls after this long. */
const LULL_MS = 1500;
/** The same for a blow that waits for a step of a landing. */
const CUE_MS = 10_000;

const FILES = {
  ".pi/agent/agents/sturdy.md": "---\nspawning: true\nmax_restarts: 20\n---\nWork.",
  ".pi/agent/extensions/user.ts": `export default (pi) => {
    pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
    pi.on("tool_call", async ({ input }, ctx) => {
      if (input.command?.includes("forbidden") && !(await ctx.ui.confirm("Allow?", input.command))) return { block: true };
    });
  };`,
};

const isRefusedReload = ({ error }: RpcRecord): boolean => String(error).endsWith("before reloading.");

export interface Report {
  seed: number;
  /** The broken promises. */
  faults: string[];
  /** What happened, one word for each time. */
  happenings: string[];
  /** A faulty round's home is kept, with the provider's requests in it. */
  home?: string;
}

const KINDS = { tree: planOf, landing: landingPlanOf };

/** What is not named takes turns by the seed. */
export interface Choices {
  kind?: string;
  provider?: string;
}

function choose<Entry>(what: string, all: Record<string, Entry>, seed: number, named?: string): [string, Entry] {
  const names = Object.keys(all);
  const name = named ?? names[seed % names.length] ?? "";
  const entry = all[name];
  if (!entry) throw new Error(`There is no ${what} "${name}". These are: ${names.join(", ")}.`);
  return [name, entry];
}

export async function playRound(seed: number, choices: Choices = {}): Promise<Report> {
  const [name, provider] = choose("provider", PROVIDERS, seed, choices.provider);
  const [kind, makePlan] = choose("kind", KINDS, seed, choices.kind);
  const plan = makePlan(seed);
  const cast = new Cast(plan, provider);
  const model = await provider.start((request) =>
    model.requests.length > MAX_REQUESTS ? undefined : cast.reply(request),
  );
  const home = makeHome(model, {
    files: FILES,
    models: [plan.root.name, ...plan.roles.map(({ name }) => name), TOO_DEEP],
    settings: {
      retry: { baseDelayMs: 10, maxRetries: 1 },
      compaction: { reserveTokens: provider.contextWindow - COMPACT_AT, keepRecentTokens: 50 },
      agentTree: { maxDepth: MAX_DEPTH, maxRunning: plan.maxRunning, stallSeconds: 1.5 },
    },
  });
  cast.checkout = home.cwd;
  const round = new Round(plan, cast, provider, model, home);
  const faults = await round.play().catch((error: unknown) => [`stuck: ${messageOf(error)}`]);
  faults.push(...new Set(cast.ledger.faults), ...new Set(model.rejected?.().map((rule) => `wire: ${rule}`)));
  round.user?.leave();
  killAll(home);
  model.close();
  const compactions = model.requests.filter(isSummarising).map(() => "summary");
  const agents = plan.roles.map(() => "agent");
  const careless = plan.roles.flatMap(({ chores }) => chores.filter(isCareless));
  const setbacks = [...cast.workers.values()].flatMap((worker) => worker.setbacks);
  const edits = round.user?.edits.map(() => "edit") ?? [];
  const landed = Array.from(round.user?.sightings ?? [], () => "landed");
  const report = {
    seed,
    faults,
    happenings: [kind, name, agents, careless, round.blows, cast.mishaps, compactions, setbacks, edits, landed].flat(),
  };
  if (faults.length === 0) return (cleanUp(home), report);
  const requests = model.requests.map((each) => ({ ...each, stamp: cast.stamps.get(each) }));
  write(join(home.root, "requests.json"), { blows: round.blows, requests });
  return { ...report, home: home.root };
}

class Round {
  readonly blows: string[] = [];
  readonly user?: User;
  readonly #faults: string[] = [];
  readonly #launched: Pi[] = [];
  readonly #plan: Plan;
  readonly #cast: Cast;
  readonly #provider: Provider;
  readonly #checkout: Checkout;
  readonly #model: Model<Request>;
  readonly #home: Home;
  #pi: Pi;

  constructor(plan: Plan, cast: Cast, provider: Provider, model: Model<Request>, home: Home) {
    [this.#plan, this.#cast, this.#provider, this.#model, this.#home] = [plan, cast, provider, model, home];
    this.#checkout = new Checkout(home);
    this.user = plan.edits && new User(home, plan);
    this.#pi = this.#launch();
  }

  /** Returns the broken promises. */
  play(): Promise<string[]> {
    const timeout = sleep(8 * PATIENCE_MS, ["stuck: the round did not end"], { ref: false });
    return Promise.race([this.#play(), timeout]);
  }

  async #play(): Promise<string[]> {
    const [plan, cast, home, { requests }] = [this.#plan, this.#cast, this.#home, this.#model];
    const isOver = (): boolean =>
      deliveriesOf(plan).every(([to, of]) => cast.ledger.heard(to.name, of.name).length > 0);
    await this.#goOn();
    await until("the first request", () => requests.length, PATIENCE_MS);
    for (const blow of plan.blows) {
      const due = requests.length + blow.requests;
      const isDue = (): boolean => (!blow.cue && requests.length >= due) || isOver();
      const turn = until("a blow's turn", isDue, blow.cue ? CUE_MS : LULL_MS).catch(() => {});
      await (blow.cue && this.user ? Promise.race([turn, this.user.next(blow.cue)]) : turn);
      if (blow.delayMs > 0) await sleep(blow.delayMs);
      await this.#strike(blow);
    }
    // Nobody prompts any more, so a wake-up that was missed shows as a lost result. A busy machine is only slow.
    for (let seen = -1; !isOver() && requests.length > seen;) {
      seen = requests.length;
      await until("the results", isOver, PATIENCE_MS).catch(() => {});
    }
    await this.#rest();
    await this.#expectGone("their agents", (command) => command.startsWith("sleep"));
    // Whatever is wrongly still owed comes with this prompt.
    await this.#goOn();
    await this.#rest();
    const { cost } = (await this.#pi.send<{ cost: number }>({ type: "get_session_stats" })).data;
    await this.#end("SIGTERM");
    this.user?.leave();
    const errors = this.#launched
      .flatMap(({ events }) => events)
      .filter((event) => event.type === "extension_error" && !isRefusedReload(event));
    const cuts = this.blows.filter((kind) => ["kill", "quit", "switch", "kill-agent"].includes(kind)).length;
    return [
      ...this.#faults,
      ...errors.map((error) => `error: ${JSON.stringify(error)}`),
      ...audit({
        plan,
        cast,
        home,
        checkout: this.#checkout,
        user: this.user,
        provider: this.#provider,
        requests: requests.filter(({ isWarming }) => !isWarming),
        warmings: requests.filter(({ isWarming }) => isWarming),
        cuts,
        cost,
      }),
    ];
  }

  async #strike({ kind }: Blow): Promise<void> {
    const pi = this.#pi;
    if (kind === "kill-agent") return this.#killAgent();
    if (kind === "reload") return this.#reload();
    this.blows.push(kind);
    if (kind === "abort" || kind === "compact") await pi.send({ type: kind });
    else if (kind === "switch") {
      const { sessionFile } = (await pi.send({ type: "get_state" })).data;
      await pi.send({ type: "new_session" });
      await this.#expectGone("the session", (command) => command.startsWith("sleep"));
      await this.#expectSilence(() => pi.send({ type: "switch_session", sessionPath: sessionFile }));
    } else {
      await this.#end(kind === "kill" ? "SIGKILL" : "SIGTERM");
      await this.#expectSilence(() => (this.#pi = this.#launch("--continue")).send({ type: "get_state" }));
    }
    await this.#goOn();
  }

  /** pi reloads only while the main conversation is idle. */
  async #reload(): Promise<void> {
    const pi = this.#pi;
    const isBusy = (await pi.send({ type: "get_state" })).data.isStreaming;
    if (isBusy) await pi.send({ type: "abort" });
    const refusals = (): number => pi.events.filter(isRefusedReload).length;
    const before = refusals();
    await pi.prompt("/again");
    if (refusals() === before) this.blows.push("reload");
    if (isBusy) await this.#goOn();
  }

  async #killAgent(): Promise<void> {
    const names = this.#plan.roles.filter(({ options }) => options.runner === "process").map(({ name }) => name);
    const isAtWork = (): boolean => this.#model.requests.some(({ who }) => names.includes(who));
    await until("a subprocess", isAtWork, 3 * LULL_MS).catch(() => {});
    const isAgent = ({ pid, command }: Process): boolean =>
      (command === "pi" || command.includes("process/entry")) && readProc(pid, "environ").includes("PI_AGENT_RUN=");
    const victim = processesOf(this.#home).find(isAgent);
    try {
      if (victim && process.kill(victim.pid, "SIGKILL")) this.blows.push("kill-agent");
    } catch {
      // It ended by itself in the meantime.
    }
  }

  #launch(...args: string[]): Pi {
    const pi = startPi(this.#home, {
      args: ["--mode", "rpc", "--exclude-tools", "edit", ...args],
      onDialog: ({ method }) =>
        method === "input" ? { value: "Either." } : method === "confirm" && { confirmed: false },
    });
    this.#launched.push(pi);
    return pi;
  }

  /** pi refuses a prompt while it compacts. */
  async #goOn(): Promise<void> {
    this.#cast.nudge();
    await until("pi to take a prompt", async () => (await this.#pi.prompt("Go on.")).success, PATIENCE_MS);
  }

  async #rest(): Promise<void> {
    const isResting = async (): Promise<boolean> => {
      const seen = this.#model.requests.length;
      await sleep(120);
      const { isStreaming, isCompacting } = (await this.#pi.send({ type: "get_state" })).data;
      return !isStreaming && !isCompacting && seen === this.#model.requests.length;
    };
    await until("pi to rest", isResting, PATIENCE_MS);
  }

  async #end(signal: NodeJS.Signals): Promise<void> {
    await this.#pi.stop(signal);
    if (signal === "SIGTERM" && this.#pi.child.signalCode === "SIGKILL") this.#faults.push("stuck: pi did not quit");
    await this.#expectGone("pi", () => true);
  }

  async #expectGone(owner: string, matches: (command: string) => boolean): Promise<void> {
    const left = (): string[] =>
      processesOf(this.#home)
        .map(({ command }) => command)
        .filter(matches);
    await until("processes to end", () => left().length === 0, 15_000).catch(() => {
      this.#faults.push(`leftover: ${left().join(", ")} outlived ${owner}`);
    });
  }

  async #expectSilence(reopen: () => Promise<unknown>): Promise<void> {
    // A request that left just before may still be on its way in.
    await sleep(30);
    const seen = this.#model.requests.length;
    await reopen();
    await sleep(60);
    if (this.#model.requests.length > seen) this.#faults.push("unasked: reopening the session called the model");
  }
}
