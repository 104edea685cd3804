import { expect, test } from "vitest";
import { formatState } from "../../format.ts";
import { defineRunner } from "../../supervisor/index.ts";
import { Supervisor } from "../../supervisor/supervisor.ts";
import { FakeClock } from "./clock.ts";
import { dollars } from "./puppets.ts";

const limited = (retryAfterMs?: number) => ({ kind: "rate_limit", cause: "429", retryAfterMs });
const QUOTA = { kind: "quota", cause: "no credit" };

/** Each agent makes one request, which takes 10 ms to be refused or to begin, and a second to end. */
function served(refusalFor: (model: string, now: number) => object | false, options = {}) {
  const clock = new FakeClock();
  const sent: { model: string; at: number }[] = [];
  const runs: string[] = [];
  const runner = defineRunner(async (link) => {
    const { model, name, config } = link.start;
    runs.push(name);
    const permit = await link.permit({ prompt: dollars(0), reply: dollars(0.1), turn: config !== "aside" });
    for (;;) {
      sent.push({ model, at: clock.now() });
      await clock.sleep(10, link.signal);
      const refusal = refusalFor(model, clock.now());
      if (!refusal) break;
      if (!(await permit.refused(refusal))) return "went on without it";
    }
    permit.streamed(dollars(0));
    await clock.sleep(1000, link.signal);
    permit.done(dollars(0.1));
    return model;
  });
  const supervisor = new Supervisor({ runner, clock, ...options });
  const spawn = (count: number, spec = {}) =>
    Array.from({ length: count }, () => supervisor.spawn({ prompt: "work", model: "acme/big", ...spec }));
  return { supervisor, clock, sent, runs, spawn };
}

test("a provider's agents wait together without a slot, a restart or running time, and go on in batches", async () => {
  const p = served((model, now) => model === "acme/big" && now < 60_000 && limited(60_000 - now));
  const agents = p.spawn(15, { timeoutSeconds: 2, maxRestarts: 0 });
  const [other] = p.spawn(1, { model: "other/m" });
  await p.clock.run(59_000);
  expect(new Set(agents.map(formatState))).toEqual(new Set(["waiting for the rate limit of acme"]));
  expect([other.status, p.runs.length, p.sent.length]).toEqual(["done", 9, 9]);
  await p.clock.run();
  const batches = Map.groupBy(p.sent.slice(9, 17), ({ at }) => at);
  expect([...batches].map(([at, { length }]) => [at, length])).toEqual([
    [60_000, 1],
    [60_260, 2],
    [60_520, 4],
    [60_780, 1],
  ]);
  expect(new Set(agents.map(({ status }) => status))).toEqual(new Set(["done"]));
});

test("a limit that never lifts is probed by one request at a time, and fails all its agents with the cause", async () => {
  const p = served(() => limited());
  const agents = p.spawn(12);
  await p.clock.run();
  expect([p.sent.length, Math.round(p.clock.now() / 1000)]).toEqual([18, 303]);
  for (const { result } of agents) {
    expect(result).toMatchObject({ status: "failed", cause: expect.stringMatching(/not lifted after 5:03. 429/) });
  }
});

test("a limit that lets one request through at a time fails nobody, however many wait", async () => {
  let opensAt = 0;
  const p = served((_model, now) => (now < opensAt ? limited(opensAt - now) : ((opensAt = now + 60_000), false)));
  const agents = p.spawn(80);
  await p.clock.run();
  expect(new Set(agents.map(({ status }) => status))).toEqual(new Set(["done"]));
  expect(p.clock.now()).toBeLessThan(80 * 60_000);
});

test.each([
  ["a spent quota", QUOTA, "no credit"],
  ["a wait of over an hour", limited(5 * 3_600_000), "The limit lifts in 5:00:00. 429"],
])("%s moves an agent with a fallback, and fails one without at once", async (_what, refusal, cause) => {
  const p = served((model) => model === "acme/big" && refusal);
  const agents = [...p.spawn(1), ...p.spawn(1, { fallbackModels: ["other/m"] }), ...p.spawn(1, { config: "aside" })];
  await p.clock.run(1100);
  expect(agents.map(({ result }) => result)).toMatchObject([
    { status: "failed", cause },
    { status: "done", output: "other/m" },
    { status: "done", output: "went on without it" },
  ]);
});

test("a fallback is used instead of waiting, at the same provider too, and by an agent that has yet to start", async () => {
  const p = served((model) => model === "acme/big" && limited(60_000));
  const [first] = p.spawn(1, { fallbackModels: ["acme/small"], maxRestarts: 0 });
  await p.clock.run(20);
  const [late] = p.spawn(1, { fallbackModels: ["acme/big", "other/m"] });
  await p.clock.run(1100);
  expect([first.result.output, first.currentTask.restarts, late.result.output]).toEqual(["acme/small", 0, "other/m"]);
  expect(p.sent.map(({ model }) => model)).toEqual(["acme/big", "acme/small", "other/m"]);
});

test("an agent whose fallback has no quota goes back to wait for its own model", async () => {
  const p = served((model, now) => (model === "other/m" ? QUOTA : now < 5000 && limited(5000)));
  const [a] = p.spawn(1, { fallbackModels: ["other/m"] });
  await p.clock.run();
  expect([a.result.output, p.sent.length]).toEqual(["acme/big", 3]);
});

test("an agent that is continued after every quota was spent tries its own model again", async () => {
  const p = served((model, now) => (model === "other/m" || now < 5000) && QUOTA);
  const [a] = p.spawn(1, { fallbackModels: ["other/m"] });
  await p.clock.run(5000);
  expect(a.status).toBe("failed");
  await p.supervisor.message(a, "Go on.");
  await p.clock.run();
  expect(a.result.output).toBe("acme/big");
});

test("a request that waited for a budget is not sent into the pause, and a stop leaves no timer", async () => {
  const p = served(() => limited(60_000), { limits: { maxBudget: 0.15 } });
  const agents = p.spawn(3);
  await p.clock.run(1000);
  expect([p.sent.length, agents.map(({ on }) => on)]).toEqual([1, ["rate_limit", "rate_limit", "rate_limit"]]);
  await p.supervisor.stop(agents);
  expect(p.clock.pending).toBe(0);
});
