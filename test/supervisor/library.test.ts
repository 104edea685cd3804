import { AsyncLocalStorage } from "node:async_hooks";
// The supervisor as programs get it.
import { expect, test } from "vitest";
import { NO_USAGE, Supervisor, SupervisorError, defineRunner } from "../../supervisor/index.ts";
import { FakeClock } from "./clock.ts";
import { dollars, journalOf } from "./puppets.ts";

const FAULT = { kind: "transient", cause: "503" };
const costing = (cost: number) => ({ prompt: NO_USAGE, reply: dollars(cost) });

function library(work, { restartOn, ...options } = {}) {
  const clock = new FakeClock();
  const supervisor = new Supervisor({
    runner: defineRunner((link) => work(link, clock), { restartOn }),
    clock,
    ...options,
  });
  async function run(spec = {}) {
    const agent = supervisor.spawn({ prompt: "work", ...spec });
    await clock.run();
    return agent.wait();
  }
  return { supervisor, clock, run };
}

test.each([NaN, Infinity, -1, undefined, "1"])(
  "a cost of %s fails that agent, which is charged its estimate",
  async (cost) => {
    const { supervisor, run } = library(async ({ permit }) => {
      (await permit(costing(0.5))).done({ ...NO_USAGE, cost });
      return "fine";
    });
    expect(await run()).toMatchObject({ status: "failed", cause: expect.stringContaining("usage.cost") });
    expect(supervisor.snapshot().total.cost).toBe(0.5);
  },
);

test("so does an estimate or a streamed count that is no number", async () => {
  const { run } = library(async ({ permit, start }) => {
    (await permit(costing(start.name === "estimate" ? NaN : 1))).streamed({ ...NO_USAGE, output: NaN });
    return "fine";
  });
  for (const name of ["estimate", "stream"])
    expect(await run({ name })).toMatchObject({ status: "failed", usage: NO_USAGE });
});

test("a spec is copied, is refused unless JSON holds it, and means the same after a replay", async () => {
  const journal = journalOf();
  const { supervisor } = library(() => new Promise(() => {}), { journal });
  const circular = {};
  circular.self = circular;
  for (const config of [{ n: Infinity }, [undefined], { at: new Date() }, new Map(), { f() {} }, 1n, circular]) {
    expect(() => supervisor.spawn({ prompt: "x", config })).toThrow(/^spec\.config.* must be JSON/);
  }
  const config = { files: ["a"] };
  const endless = { budget: Infinity, timeoutSeconds: Infinity, maxTurns: Infinity, maxRestarts: Infinity };
  supervisor.spawn({ prompt: "x", config, ...endless });
  config.files.push("b");

  let runs = 0;
  const next = library(
    async ({ start, permit }) => {
      (await permit(costing(1))).done(dollars(1));
      start.config.files.push("mine");
      return ++runs < 4 ? FAULT : start.config.files.join();
    },
    { journal },
  );
  const [[result]] = await Promise.all([next.supervisor.wait(), next.clock.run()]);
  expect(result).toMatchObject({ status: "done", output: "a,mine" });
});

test("a thrown error keeps its cause, and restartOn picks the errors to restart on, and when", async () => {
  const starts = [];
  const { run } = library(
    (_, clock) => {
      if (starts.push(clock.now()) < 3) throw new RangeError(starts.length === 1 ? "busy" : "later");
      throw new TypeError("fetch failed", { cause: Object.assign(new Error("refused"), { code: "ECONNREFUSED" }) });
    },
    { restartOn: (error) => (error.message === "later" ? { retryAfterMs: 45_000 } : error instanceof RangeError) },
  );
  expect(await run({ maxRestarts: 9 })).toMatchObject({
    reason: "fatal",
    cause: "fetch failed: refused",
    error: { name: "TypeError", cause: { code: "ECONNREFUSED" } },
  });
  expect(starts).toEqual([0, 500, 45_500]);
});

test("a delay that the runner asked for outlasts a crash", async () => {
  const journal = journalOf();
  const first = library(() => ({ ...FAULT, retryAfterMs: 60_000 }), { journal });
  first.supervisor.spawn({ prompt: "x", key: "k" });
  await first.clock.run(0);
  expect((await library((_, clock) => String(clock.now()), { journal }).run({ key: "k" })).output).toBe("60000");
});

test("a refusal reaches a runner's call with its code", async () => {
  const { supervisor, run } = library(
    ({ call }) => call("spawn", {}).catch((error) => ({ value: [error instanceof SupervisorError, error.code] })),
    {
      limits: { maxDepth: 1 },
      serve: ({ id: as }) => supervisor.spawn({ prompt: "x" }, { as }),
    },
  );
  expect((await run()).value).toEqual([true, "maxDepth"]);
});

test("a handle gives its own current result, with a value of its own; a value that is not JSON fails", async () => {
  const { supervisor, clock, run } = library(({ start }) => ({
    value: start.name === "odd" ? NaN : { heard: start.mail.map(({ text }) => text) },
  }));
  const agent = supervisor.spawn({ prompt: "x" });
  await clock.run();
  await supervisor.message(agent, "again");
  expect(agent.result).toBeUndefined();
  (await agent.wait()).value.heard.push("changed");
  expect((await agent.wait()).value).toEqual({ heard: ["again"] });
  expect((await supervisor.wait()).map(({ value }) => value.heard)).toEqual([["again"], []]);
  expect(await run({ name: "odd" })).toMatchObject({ status: "failed", cause: "value must be JSON, but is NaN." });
});

test("a handle outlives keepSettled, and its wait rejects when the supervisor pauses", async () => {
  const { supervisor, clock } = library(
    ({ start, signal }) => (start.name === "slow" ? clock.sleep(99, signal) : "ok"),
    { keepSettled: 0 },
  );
  const [quick, slow] = ["quick", "slow"].map((name) => supervisor.spawn({ prompt: "x", name }));
  await quick.wait();
  await clock.run(0);
  expect([supervisor.snapshot().children.length, (await quick.wait()).output]).toEqual([1, "ok"]);
  await Promise.all([expect(slow.wait()).rejects.toMatchObject({ code: "closed" }), supervisor.pause()]);
});

test("call ids as keys: a restart redoes no call, while equal calls and a continuation get agents of their own", async () => {
  let [parentRuns, childRuns] = [0, 0];
  const { supervisor, clock, run } = library(
    async ({ start, call }) => {
      if (start.name !== "parent") return String(++childRuns);
      const answers = [await call("delegate", "same"), await call("delegate", "same")];
      return ++parentRuns === 1 ? FAULT : answers.join();
    },
    {
      limits: { maxRunning: 1 },
      serve: async ({ id: as }, _name, prompt, signal, key) =>
        (await supervisor.spawn({ prompt, key }, { as }).wait({ signal })).output,
    },
  );
  expect((await run({ name: "parent" })).output).toBe("1,2");
  await supervisor.message("parent", "again");
  await clock.run();
  expect(supervisor.snapshot("parent").result.output).toBe("3,4");
});

test("a known key passes a limit that is used up, and is known only to its own parent", async () => {
  const { supervisor } = library(() => new Promise(() => {}), { limits: { maxCalls: 2 } });
  const { id } = supervisor.spawn({ prompt: "x", key: "k" });
  expect(supervisor.spawn({ prompt: "x", key: "k" }, { as: id }).id).not.toBe(id);
  expect(supervisor.spawn({ prompt: "x", key: "k" }).id).toBe(id);
});

test("start.mail goes to a restart only if the run never looked at it", async () => {
  const seen = [];
  let runs = 0;
  const { supervisor, clock } = library(({ start }) => {
    if (++runs > 1) seen.push(start.mail.map(({ text }) => text));
    return runs < 3 ? FAULT : "ok";
  });
  void supervisor.message(supervisor.spawn({ prompt: "x" }), "refund");
  await clock.run();
  expect(seen).toEqual([["refund"], []]);
});

test("a permit that is never finished blocks no retry, and is no stall later", async () => {
  const { run } = library(async ({ permit }, clock) => {
    await permit(costing(0.6));
    await permit(costing(0.6));
    (await permit(costing(0.1))).done(dollars(0.1));
    const retriedAt = clock.now();
    await clock.sleep(400_000);
    return { value: retriedAt };
  });
  expect(await run({ budget: 1, maxRestarts: 0 })).toMatchObject({ status: "done", value: 0, usage: { cost: 0.1 } });
});

test("the answer of a retry that crosses the budget is kept", async () => {
  const { run } = library(async ({ permit }, clock) => {
    await permit(costing(0.9));
    (await permit(costing(1.2))).done(dollars(1.2));
    await clock.sleep(1);
    return "answer";
  });
  expect(await run({ budget: 1 })).toMatchObject({ status: "done", output: "answer" });
});

test.for([1, 300, 5000])("silent requests that start %i ms apart pass a budget by one at most", async (gapMs) => {
  let paid = 0;
  const { run } = library(async ({ permit }, clock) => {
    for (let count = 0; count < 20; count++) {
      const granted = await permit(costing(0.3));
      paid += 0.3;
      void clock.sleep(120_000).then(() => granted.done(dollars(0.3)));
      await clock.sleep(gapMs);
    }
    return "all";
  });
  expect([(await run({ budget: 1 })).reason, paid]).toEqual(["budget", expect.closeTo(1.2)]);
});

test("unfinished permits that could have used up the budget count until they stall, and then cost nothing", async () => {
  const { run } = library(async ({ permit }, clock) => {
    for (const _ of [1, 2]) await permit(costing(0.6));
    (await permit(costing(0.6))).done(dollars(0.6));
    return { value: clock.now() };
  });
  expect(await run({ budget: 1 })).toMatchObject({ value: 300_000, usage: { cost: 0.6 } });
});

test.for([
  ["unsent", 0],
  ["sent", 0.2],
  ["refused", 0],
])("a run that dies with a request %s is charged %d dollars", async ([stage, cost]) => {
  const { run } = library(async ({ permit }) => {
    const granted = await permit({ prompt: dollars(0.2), reply: dollars(0.5) });
    if (stage !== "unsent") granted.sent();
    if (stage === "refused") await granted.refused({ kind: "rate_limit", cause: "429" });
    throw new Error("dead");
  });
  expect(await run({ model: "acme/big" })).toMatchObject({ status: "failed", usage: { cost } });
});

test("requests that one run asks for together still wait for each other at a budget", async () => {
  const { run } = library(async ({ permit }, clock) => {
    const request = async () => {
      const granted = await permit(costing(0.5));
      await clock.sleep(10_000);
      granted.done(dollars(0.5));
    };
    await Promise.all(Array.from({ length: 8 }, request));
    return "all";
  });
  expect(await run({ budget: 1 })).toMatchObject({ reason: "budget", usage: { cost: 1 } });
});

test("a journal that throws is reported once, stops nobody, and gets every event when it recovers", async () => {
  const stored = journalOf();
  const errors = [];
  let isFull = true;
  const append = (event) => {
    if (isFull) throw new Error("disk full");
    stored.append(event);
  };
  const { supervisor, run } = library(() => "ok", {
    journal: { ...stored, append },
    onJournalError: ({ message }) => errors.push(message),
  });
  expect([(await run()).status, errors]).toEqual(["done", ["disk full"]]);
  isFull = false;
  await run();
  expect(library(() => "", { journal: stored }).supervisor.snapshot()).toEqual(supervisor.snapshot());
});

test("a parent that waits for several children at once leaves them its slot until the last", async () => {
  const { supervisor, run } = library(
    async ({ start }, clock) => {
      if (start.name !== "parent") return new Promise((resolve) => clock.after(10, () => resolve("part")));
      const steps = [];
      for (const _ of [1, 2, 3])
        steps.push(supervisor.spawn({ prompt: "x", after: steps.slice(-1) }, { as: start.id }));
      return (await Promise.all(steps.map((step) => step.wait()))).map(({ output }) => output).join();
    },
    { limits: { maxRunning: 1 } },
  );
  expect((await run({ name: "parent" })).output).toBe("part,part,part");
});

test("an agent that had failed and was stopping its children at a crash does not run again", async () => {
  const journal = journalOf();
  const { supervisor, run } = library(
    async ({ start }, clock) => {
      if (start.name === "child") return new Promise(() => {});
      supervisor.spawn({ name: "child", prompt: "x" }, { as: start.id });
      await new Promise((resolve) => clock.after(10, resolve));
      throw new Error("no");
    },
    { journal },
  );
  await run();
  const atCrash = journal.events.slice(
    0,
    journal.events.findIndex(({ type }) => type === "settled"),
  );
  const next = library(() => "ran again", { journal: journalOf(atCrash) });
  expect(await next.supervisor.wait()).toMatchObject([{ status: "failed", error: { message: "no" } }]);
});

test.each([{ model: { id: "m" } }, { name: 5 }, { group: 5 }, { key: 7 }, { after: "a" }, { fallbackModels: [1] }])(
  "a spec with %j is refused, and never journaled",
  (fields) => {
    const journal = journalOf();
    const { supervisor } = library(() => "fine", { journal });
    const refusal = { code: "invalid", message: expect.stringContaining(`${Object.keys(fields)[0]} must be`) };
    expect(() => supervisor.spawn({ prompt: "x", ...fields })).toThrow(expect.objectContaining(refusal));
    expect(journal.events).toEqual([]);
  },
);

test.each([
  [{ kind: "invoice", total: 3 }, '"invoice" is no kind of exit'],
  [{ value: 1, output: {} }, "output must be a string"],
  [{ kind: "transient", cause: new Error("503") }, "503"],
])("a run that returns %j fails with a cause in words", async (ending, cause) => {
  expect(await library(() => ending).run()).toMatchObject({ status: "failed", cause: expect.stringContaining(cause) });
});

test("what a reader changes in a result, an input or a letter stays with that reader", async () => {
  const { supervisor, run } = library(async ({ start, permit, mail }) => {
    (await permit(costing(1))).done(dollars(1));
    start.inputs[0]?.value.push("input");
    if (start.name !== "parent") return { value: [] };
    supervisor.spawn({ name: "child", prompt: "x" }, { as: start.id });
    (await mail(true))[0].result.value.push("letter");
    return "text";
  });
  await run({ name: "source" });
  await run({ after: ["source"] });
  (await run({ name: "parent" })).usage.cost = NaN;
  expect(["source", "child"].map((name) => supervisor.snapshot(name).result.value)).toEqual([[], []]);
  expect(supervisor.snapshot("parent").total.cost).toBe(2);
});

test.each(["pause", Symbol.asyncDispose])("what the journal refused last is offered again at %s", async (end) => {
  const journal = journalOf();
  let isDown = true;
  const append = (event) => (isDown ? expect.unreachable() : journal.append(event));
  const { supervisor, run } = library(() => "fine", { journal: { ...journal, append }, onJournalError() {} });
  await run();
  isDown = false;
  await supervisor[end]();
  expect(library(() => "again", { journal }).supervisor.snapshot("agent-1").result.output).toBe("fine");
});

test("a rate limit whose delay is no number pauses as if it had none", async () => {
  const pauseAfter = async (retryAfterMs) => {
    const { run } = library(async ({ permit }, clock) => {
      const began = clock.now();
      await (await permit(costing(1))).refused({ kind: "rate_limit", cause: "429", retryAfterMs });
      return { value: clock.now() - began };
    });
    return (await run({ model: "a/1" })).value;
  };
  expect(await pauseAfter(NaN)).toBe(await pauseAfter(undefined));
});

test("a run sees the async context of its own spawn, whichever agent gave it the slot", async () => {
  const storage = new AsyncLocalStorage();
  const { supervisor } = library(() => String(storage.getStore()), { limits: { maxRunning: 1 } });
  const agents = ["a", "b", "c"].map((name) => storage.run(name, () => supervisor.spawn({ prompt: "x" })));
  expect((await supervisor.wait(agents)).map(({ output }) => output)).toEqual(["a", "b", "c"]);
});
