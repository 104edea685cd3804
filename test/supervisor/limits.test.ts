import { expect, test } from "vitest";
import { Supervisor, defineRunner } from "../../supervisor/index.ts";
import { dollars, puppets } from "./puppets.ts";

const request = (p, name: string, reply: number) => p.link(name).permit({ prompt: dollars(0), reply: dollars(reply) });

test("a request that does not fit waits for those in flight, and with none in flight it goes ahead", async () => {
  const p = puppets({ limits: { maxBudget: 1 } });
  for (const name of ["a", "b", "c"]) await p.spawn(name);
  const [a, b] = await Promise.all([request(p, "a", 0.4), request(p, "b", 0.4)]);
  let c;
  void request(p, "c", 0.4).then((permit) => (c = permit));
  a.done(dollars(0.4));
  await p.clock.run(0);
  expect(c).toBeUndefined();
  b.done(dollars(0.4));
  await p.clock.run(0);
  c.streamed(dollars(0.1));
  await p.clock.run(0);
  expect(p.supervisor.find("c").status).toBe("running");
  c.streamed(dollars(0.21));
  await p.clock.run(0);
  expect(p.read().map(({ reason }) => reason)).toEqual(["budget", "budget", "budget"]);
  expect(p.supervisor.snapshot().total.cost).toBeCloseTo(1.01);
  expect(() => p.supervisor.spawn({ prompt: "more" })).toThrow(/\(maxBudget=/);
});

test("a last reply that crosses the budget is still the answer, and going on takes extra dollars", async () => {
  const p = puppets();
  const a = await p.spawn("a", { budget: 0.1 });
  (await request(p, "a", 0.05)).done(dollars(0.12));
  await p.exit("a");
  expect(a.status).toBe("done");
  await expect(p.supervisor.message("a", "more")).rejects.toThrow(/budget/);
  await p.supervisor.message("a", "more", { budget: 0.5 });
  expect(a.budget).toBeCloseTo(0.62);
});

test("two waits free the slot once, and only while no other tool runs", async () => {
  const p = puppets({ limits: { maxRunning: 1 } });
  const a = await p.spawn("a");
  const children = [await p.spawn("b", {}, "a"), await p.spawn("c", {}, "a")];
  p.link("a").send({ type: "progress", progress: { tools: 3 } });
  for (const name of ["b", "c"]) void p.supervisor.wait([name], { as: a.id });
  await p.clock.run(0);
  expect([a, ...children].map(({ status }) => status)).toEqual(["running", "queued", "queued"]);
  p.link("a").send({ type: "progress", progress: { tools: 2 } });
  await p.clock.run(0);
  expect([a, ...children].map(({ status }) => status)).toEqual(["waiting", "running", "queued"]);
});

test("calls count spawns and continuations, and start over only while no agent is live", async () => {
  const p = puppets({ limits: { maxCalls: 2 } });
  await p.spawn("a");
  await p.exit("a");
  await p.supervisor.message("a", "again");
  p.supervisor.renew();
  await expect(p.spawn("b")).rejects.toThrow(/\(maxCalls\)/);
  await p.exit("a");
  p.supervisor.renew();
  expect((await p.spawn("b")).status).toBe("running");
});

test("bad input is refused with its cause, and leaves no trace", async () => {
  const p = puppets();
  const a = await p.spawn("a");
  await p.spawn("b");
  const refusals: [object, RegExp][] = [
    [{ prompt: " " }, /prompt is empty/],
    [{ prompt: "é".repeat(500_001) }, /1000002 bytes.*1 MB/],
    [{ budget: -1 }, /budget must be a number above 0, but is -1/],
    [{ timeoutSeconds: NaN }, /timeout must be.*NaN/],
    [{ name: "agent-9" }, /mistaken for an id/],
    [{ after: ["nobody"] }, /no agent "nobody".*b \(agent-2\), a \(agent-1\)/],
  ];
  for (const [spec, cause] of refusals) expect(() => p.supervisor.spawn({ prompt: "work", ...spec })).toThrow(cause);
  await expect(p.supervisor.stop(["b"], { as: a.id })).rejects.toThrow(/No agent is within reach/);
  await expect(p.supervisor.stop(["a", "typo"])).rejects.toThrow(/typo/);
  expect(() => puppets({ limits: { maxRunning: 0 } })).toThrow(/maxRunning must be a whole number, 1 or more/);
  expect(() => puppets({ limits: { maxBudgett: 1 } })).toThrow(/"maxBudgett" is not a limit.*maxBudget/);
  for (let i = 0; i < 1000; i++) await p.supervisor.message("a", "hello");
  await expect(p.supervisor.message("a", "hello")).rejects.toThrow(/full/);
  expect(p.supervisor.snapshot().children.map(({ status }) => status)).toEqual(["running", "running"]);
});

test("names are printable, and a reused one means the newest", async () => {
  const p = puppets();
  await p.spawn("a");
  const newest = await p.spawn("\x1b[31ma\n");
  expect(p.supervisor.find("a")).toBe(newest);
});

test("a signal stops its agent, and disposal stops the rest", async () => {
  const supervisor = new Supervisor({
    runner: defineRunner(
      ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", () => resolve("cut short"))),
    ),
  });
  const cancel = new AbortController();
  supervisor.spawn({ prompt: "work", name: "a" }, { signal: cancel.signal });
  const b = supervisor.spawn({ prompt: "work" });
  await supervisor.wait(undefined, { timeoutMs: 1 });
  cancel.abort();
  expect(await supervisor.wait(["a"])).toMatchObject([{ status: "stopped", output: "cut short" }]);
  await supervisor[Symbol.asyncDispose]();
  expect(await supervisor.wait([b])).toMatchObject([{ status: "stopped" }]);
  expect(() => supervisor.spawn({ prompt: "late" })).toThrow(/shut down/);
});

test("a last reply that uses up a shared budget also stops those that are in a tool", async () => {
  const p = puppets({ limits: { maxBudget: 0.1 } });
  const agents = [await p.spawn("a"), await p.spawn("answered"), await p.spawn("busy")];
  p.link("busy").send({ type: "progress", progress: { tools: 1 } });
  (await request(p, "a", 0.05)).done(dollars(0.12));
  await p.exit("a");
  await p.exit("answered");
  expect(agents.map(({ result }) => result?.reason)).toEqual(["finished", "finished", "budget"]);
});

test.for(["exits", "asks again"])(
  "a spent cap spares an agent that is past its last request, and then %s",
  async (end) => {
    const p = puppets();
    const estimate = { prompt: dollars(0), reply: dollars(1) };
    const parent = await p.spawn("parent", { budget: 1 });
    const [checked, spender] = [await p.spawn("checked", {}, "parent"), await p.spawn("spender", {}, "parent")];
    p.link("checked").send({ type: "progress", progress: { stage: "verifying" } });
    (await p.link("spender").permit(estimate)).done(dollars(1));
    await expect(p.link("spender").permit(estimate)).rejects.toThrow("Cancelled");
    await p.clock.run(0);
    expect([parent, checked, spender].map(({ status }) => status)).toEqual(["waiting", "running", "stopped"]);
    if (end === "exits") await p.exit("checked");
    else await expect(p.link("checked").permit(estimate)).rejects.toThrow("Cancelled");
    await p.clock.run(0);
    expect([parent.result.reason, checked.result.reason]).toEqual(["budget", end === "exits" ? "finished" : "budget"]);
  },
);
