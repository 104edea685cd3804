import * as fc from "fast-check";
import { expect, test } from "vitest";
import { descendantsOf } from "../../format.ts";
import { Supervisor } from "../../supervisor/supervisor.ts";
import { type Plan, type Step, World } from "./world.ts";

const MAX_CENTS = 5;
const maybe = <T>(arbitrary: fc.Arbitrary<T>) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, arbitrary);
const step = (kind: string, fields = {}) => fc.record({ do: fc.constant(kind), ...fields }) as fc.Arbitrary<Step>;
const meddling = [step("message", { child: fc.nat(5) }), step("stop", { child: fc.nat(5) })];
const waiting = step("wait", { timeoutMs: maybe(fc.integer({ min: 1, max: 200 })), twice: fc.boolean() });

const membership = fc.constantFrom(
  {},
  {},
  { group: "g" },
  ...["one_for_all", "rest_for_one", "race"].map((strategy) => ({ group: strategy, strategy })),
);

function plan(depth: number): fc.Arbitrary<Plan> {
  const steps = fc.oneof(
    { weight: 8, arbitrary: step("think", { ms: fc.nat(120), cents: fc.integer({ min: 1, max: MAX_CENTS }) }) },
    ...(depth > 0 ? [{ weight: 8, arbitrary: step("spawn", { plan: plan(depth - 1) }) }] : []),
    { weight: 3, arbitrary: waiting },
    ...meddling,
    step("refused", {
      times: fc.constantFrom(1, 1, 2, 12),
      kind: fc.constantFrom("rate_limit", "rate_limit", "quota"),
      retryAfterMs: fc.constantFrom(undefined, 10, 60_000, 1e8),
    }),
    step("fail", { kind: fc.constantFrom("fatal", "transient", "transient") }),
    fc.oneof(step("ask"), step("ask"), step("stall"), step("freeze")),
  );
  const fields = fc.record({
    steps: fc.array(steps, { maxLength: 7, size: "max" }),
    budget: maybe(fc.constantFrom(0.03, 0.1, 0.25)),
    timeoutSeconds: maybe(maybe(fc.constantFrom(0.05, 0.3))),
    key: maybe(maybe(fc.constantFrom("k", "l"))),
    provider: fc.constantFrom("acme", "other"),
    fallbackModels: maybe(fc.constantFrom(["other/m"], ["acme/small", "other/small"])),
    after: fc.constantFrom(0, 0, 0, 1, 2),
  });
  return fc.tuple(fields, membership).map(([some, more]) => ({ ...some, ...more }));
}

const limits = fc.record({
  maxDepth: fc.integer({ min: 1, max: 4 }),
  maxCalls: fc.constantFrom(3, 12, 100, 100),
  maxRunning: fc.integer({ min: 1, max: 5 }),
  providerLimits: fc.constantFrom({}, { acme: 1 }, { acme: 2, other: 1 }),
  maxBudget: maybe(fc.constantFrom(0.1, 0.4)),
  maxTokens: maybe(fc.constant(3000)),
});
const rootStep = fc.oneof(
  { weight: 5, arbitrary: step("spawn", { plan: plan(3) }) },
  waiting,
  ...meddling,
  fc.constantFrom("crash", "compact and crash"),
);
const story = fc.array(fc.tuple(fc.constantFrom(0, 0, 1, 20, 90, 700), rootStep), {
  minLength: 2,
  maxLength: 10,
  size: "max",
});

async function play(settings, script) {
  const world = new World(settings);
  const acts = [];
  for (const [delay, act] of script) {
    if (delay > 0) await world.clock.run(delay);
    if (typeof act === "string") world.crash(act !== "crash");
    else acts.push(world.act(act, world.root));
  }
  await world.clock.run();
  // Those that a crash cut off never end.
  await Promise.race([Promise.all(acts), world.clock.run()]);
  return { world, agents: descendantsOf(world.root) };
}

/** Playing a story takes far longer than checking it, so each story is checked against every rule. */
const RULES = new Map();
const rule = (name: string, check) => RULES.set(name, check);

rule(
  "nothing deadlocks: every agent settles, once a spawn or continuation, and after its descendants",
  ({ world, agents }) => {
    const open = new Set();
    for (const event of world.journal) {
      if (event.type === "spawned" || event.type === "reopened") {
        expect(open.has(event.id)).toBe(false);
        open.add(event.id);
      } else if (event.type === "settled") {
        expect(open.delete(event.id)).toBe(true);
        const below = descendantsOf(agents.find(({ id }) => id === event.id));
        expect(below.filter(({ id }) => open.has(id))).toEqual([]);
      }
    }
    expect([...open]).toEqual([]);
    expect([world.root.unsettledBelow, world.root.liveBelow]).toEqual([0, 0]);
  },
);

rule(
  "every result is consumed once: by its parent, by dependents that ended done, or inside its parent's result",
  ({ world, agents }) => {
    const settlements = world.journal.filter(({ type }) => type === "settled");
    const carried = settlements.flatMap(({ outcome }) => outcome.unread ?? []).map(({ letter }) => letter);
    const firstRunOf = (id: string) => {
      const events = world.journal.filter((event) => event.id === id);
      return events
        .slice(events.findIndex(({ status }) => status === "running"))
        .find(({ type }) => type === "settled");
    };
    for (const { id, letter, to, outcome } of settlements) {
      const readers = [...world.transcripts].flatMap(([reader, letters]) =>
        letters.filter((each) => each.id === letter).map(() => reader),
      );
      expect(readers.length).toBeLessThanOrEqual(1);
      if (readers.length === 1) {
        expect([readers[0], carried.includes(letter)]).toEqual([to, false]);
        continue;
      }
      const dependents = agents.filter(({ inputs }) => inputs?.some((input) => input.letter === letter));
      const wasUsed = dependents.some((dependent) => firstRunOf(dependent.id).outcome.status === "done");
      const isEmpty = to !== "main" && outcome.status === "stopped" && !outcome.output;
      expect(wasUsed || carried.includes(letter) || isEmpty, `the result of ${id}`).toBe(true);
    }
    expect([...world.supervisor.tree.mailOf(world.root).values()]).toEqual([]);
  },
);

rule(
  "no limit is exceeded, and a budget by at most one request",
  (
    { world, agents },
    { maxDepth, maxCalls, maxRunning, providerLimits, maxBudget = Infinity, maxTokens = Infinity },
  ) => {
    expect(Math.max(0, ...agents.map(({ depth }) => depth))).toBeLessThanOrEqual(maxDepth);
    const starts = world.journal.filter(({ type }) => type === "spawned" || type === "reopened");
    expect(starts.filter(({ restartedFor }) => !restartedFor).length).toBeLessThanOrEqual(maxCalls);
    for (const open of world.concurrency) {
      expect(open.length).toBeLessThanOrEqual(maxRunning);
      for (const [provider, cap] of Object.entries(providerLimits)) {
        expect(open.filter((each) => each === provider).length).toBeLessThanOrEqual(cap);
      }
    }
    const running = new Set();
    for (const { type, id, status } of world.journal) {
      if (status === "running") running.add(id);
      else if (type === "status" || type === "settled") running.delete(id);
      expect(running.size).toBeLessThanOrEqual(maxRunning);
    }
    expect(world.root.total.cost).toBeLessThan(maxBudget + MAX_CENTS / 100);
    expect(world.root.total.output).toBeLessThan(maxTokens + MAX_CENTS * 100);
    for (const { total, budget = Infinity } of agents) expect(total.cost).toBeLessThan(budget + MAX_CENTS / 100);
  },
);

rule("rollups equal the provider's bill, and the journal alone gives the same tree", ({ world, agents }) => {
  for (const agent of [world.root, ...agents]) {
    const billed = [agent, ...descendantsOf(agent)].reduce((sum, { id }) => sum + (world.bill.get(id) ?? 0), 0);
    expect(agent.total.cost).toBeCloseTo(billed, 9);
  }
  const replayed = new Supervisor({
    runner: () => () => {},
    journal: { read: () => world.journal, append: () => {} },
  });
  expect(replayed.snapshot()).toEqual(world.supervisor.snapshot());
});

rule("a strategy's members are restarted and stopped exactly as it says", ({ world, agents }) => {
  const byId = new Map(agents.map((agent) => [agent.id, agent]));
  const open = new Set();
  const doomed = new Set();
  const tiedTo = (agent) =>
    agent.parent.children.filter(
      (other, index, all) =>
        other !== agent &&
        open.has(other) &&
        agent.spec.strategy &&
        other.spec.strategy === agent.spec.strategy &&
        (agent.spec.strategy !== "rest_for_one" || index > all.indexOf(agent)),
    );
  for (const { type, id, outcome, alongWith } of world.journal) {
    const agent = byId.get(id);
    if (type === "spawned" || type === "reopened") open.add(agent);
    if (alongWith) {
      expect(agent.spec.strategy).not.toBe("race");
      expect(tiedTo(byId.get(alongWith))).toContain(agent);
    }
    if (type !== "settled") continue;
    open.delete(agent);
    if (doomed.delete(agent)) expect(outcome.status).not.toBe("done");
    else expect(outcome.reason).not.toBe("group");
    const stopsOthers = (agent.spec.strategy === "race") === (outcome.status === "done") && outcome.reason !== "group";
    if (stopsOthers) for (const other of tiedTo(agent)) doomed.add(other);
  }
});

rule("a key is spawned once by each parent", ({ world }) => {
  const keys = world.journal.flatMap(({ parent, spec }) => (spec?.key ? `${parent} ${spec.key}` : []));
  expect(keys).toEqual([...new Set(keys)]);
});

// This rule spawns agents of its own, so it comes last.
rule(
  "no slot leaks: afterwards as many agents as ever can run at once",
  async ({ world }, { maxRunning, providerLimits }) => {
    world.supervisor.setLimits({ maxRunning, providerLimits, maxCalls: 10_000 });
    const config = { steps: [{ do: "think", ms: 10, cents: 1 }], provider: "free" };
    for (let i = 0; i < maxRunning; i++) world.supervisor.spawn({ prompt: "work", model: "free/m", config });
    await world.clock.run();
    expect(world.concurrency.at(-1)).toHaveLength(maxRunning);
    for (const provider of Object.keys(providerLimits))
      world.supervisor.spawn({ prompt: "work", model: `${provider}/m`, config });
    await world.clock.run();
    expect([world.root.unsettledBelow, world.clock.pending]).toEqual([0, 0]);
  },
);

test("every rule holds in any story, with crashes", () =>
  fc.assert(
    fc.asyncProperty(limits, story, async (settings, script) => {
      const played = await play(settings, script);
      for (const check of RULES.values()) await check(played, settings);
    }),
    { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 600) },
  ));
