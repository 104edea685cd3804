// The supervisor's model of providers' caches and hidden reasoning, on a clock that the test moves.
import { expect, test } from "vitest";
import { NO_USAGE } from "../../supervisor/index.ts";
import { dollars, puppets } from "../supervisor/puppets.ts";

const MINUTE = 60_000;
const cold = { ...NO_USAGE, cacheWrite: 100_000, cost: 0.5 };
const hit = { ...NO_USAGE, cacheRead: 100_000, cost: 0.02 };
const request = (key: string, lifeMs?: number, more = {}) => ({
  model: "p/m",
  prompt: cold,
  reply: dollars(0.01),
  cache: { prefixes: [{ key, hit }], lifeMs },
  ...more,
});

async function stage(names: string[], options = {}) {
  const p = puppets(options);
  for (const name of names) await p.spawn(name);
  /** `permit` is set once it is granted, and `isRefused` if it never will be. */
  async function ask(name: string, estimate) {
    const asked = { permit: undefined, isRefused: false };
    p.link(name)
      .permit(estimate)
      .then(
        (permit) => (asked.permit = permit),
        () => (asked.isRefused = true),
      );
    await p.clock.run(0);
    return asked;
  }
  /** A whole request. Returns what its prompt was expected to use. */
  async function turn(name: string, estimate, used?) {
    const { permit } = await ask(name, estimate);
    permit.streamed(used ?? permit.prompt);
    permit.done(used ?? permit.prompt);
    return permit.prompt;
  }
  return { ...p, ask, turn };
}

test("a prefix is expected in the cache for its life after each use, by any agent", async () => {
  const p = await stage(["a", "b"]);
  const same = request("k", 5 * MINUTE);
  expect(await p.turn("a", same)).toEqual(cold);
  for (const name of ["b", "a"]) {
    await p.clock.run(4 * MINUTE);
    expect(await p.turn(name, same)).toEqual(hit);
  }
  expect(await p.turn("a", request("other", 5 * MINUTE))).toEqual(cold);
  await p.clock.run(5 * MINUTE);
  expect(await p.turn("a", same)).toEqual(cold);
});

test("the life of a cache that declares none is learned from what its provider reports", async () => {
  const p = await stage(["a"]);
  const after = async (minutes: number, used) => {
    await p.clock.run(minutes * MINUTE);
    return p.turn("a", request("k"), used);
  };
  await after(0, cold);
  expect(await after(2, cold)).toEqual(hit);
  expect(await after(3, cold)).toEqual(cold);
  expect(await after(20, hit)).toEqual(cold);
  expect(await after(19, hit)).toEqual(hit);
});

test("siblings wait for the first response to begin, for a new writer if that fails, and 10 s at most", async () => {
  const names = ["a", "b", "c", "d", "e"];
  const p = await stage(names);
  const [a, b, c] = [
    await p.ask("a", request("k", MINUTE)),
    await p.ask("b", request("k", MINUTE)),
    await p.ask("c", request("k", MINUTE)),
  ];
  expect([b.permit, c.permit]).toEqual([undefined, undefined]);
  a.permit.done(NO_USAGE, { failed: true });
  await p.clock.run(0);
  expect([b.permit.prompt, c.permit]).toEqual([cold, undefined]);
  b.permit.streamed(cold);
  await p.clock.run(0);
  expect(c.permit.prompt).toEqual(hit);

  await p.ask("d", request("slow", MINUTE));
  const e = await p.ask("e", request("slow", MINUTE));
  await p.clock.run(9999);
  expect(e.permit).toBeUndefined();
  await p.clock.run(1);
  expect(e.permit.prompt).toEqual(cold);
});

test.each([
  ["declares no cache", request("k")],
  ["would save less than a cent", request("k", MINUTE, { prompt: { ...cold, cost: 0.025 } })],
])("nobody waits on a model that %s", async (_, estimate) => {
  const p = await stage(["a", "b"]);
  await p.ask("a", estimate);
  expect((await p.ask("b", estimate)).permit).toBeDefined();
});

test("near a cap, requests that count on an unproven cache go one at a time, and nobody is stopped", async () => {
  const p = await stage(["a", "b"], { limits: { maxBudget: 1.3 } });
  for (const name of ["a", "b"]) await p.turn(name, request(name));
  await p.clock.run(MINUTE);
  const [a, b] = [await p.ask("a", request("a")), await p.ask("b", request("b"))];
  expect([a.permit.prompt, b.permit]).toEqual([hit, undefined]);
  a.permit.streamed(hit);
  a.permit.done(hit);
  await p.clock.run(0);
  expect(b.permit.prompt).toEqual(hit);
});

test("a request that cannot be afforded stops its agent, and not those whose requests fit", async () => {
  const p = await stage(["a", "b"], { limits: { maxBudget: 0.7 } });
  await p.turn("a", request("a", MINUTE));
  await p.ask("b", request("b", MINUTE));
  expect(p.supervisor.find("b").result.reason).toBe("budget");
  expect(await p.turn("a", request("a", MINUTE))).toEqual(hit);
});

test("a warming needs no slot and is charged, but only keeps what is cached, affordable and sure to be used", async () => {
  const p = await stage([], { limits: { maxRunning: 1 } });
  const warming = (key: string) => request(key, MINUTE, { warming: true, turn: false });
  const parent = await p.spawn("parent", { held: true, budget: 0.58 });
  await p.turn("parent", request("k", MINUTE));
  void p
    .link("parent")
    .mail(true)
    .catch(() => {});
  await p.clock.run(0);
  expect((await p.ask("parent", warming("k"))).isRefused).toBe(true);

  await p.spawn("child", {}, "parent");
  expect((await p.ask("parent", warming("unknown"))).isRefused).toBe(true);
  const cheapMiss = { ...warming("k"), prompt: { ...cold, cost: 0.04 } };
  expect((await p.ask("parent", cheapMiss)).isRefused).toBe(true);
  for (let i = 0; i < 3; i++) {
    await p.clock.run(MINUTE - 1);
    expect(await p.turn("parent", warming("k"))).toEqual(hit);
  }
  expect((await p.ask("parent", warming("k"))).isRefused).toBe(true);
  expect([parent.status, parent.currentTask.turns]).toEqual(["idle", 1]);
  expect(parent.own.cost).toBeCloseTo(0.56);
});

test("a model's hidden reasoning is reserved for every agent, and charged by time to a reply that is cut off", async () => {
  const p = await stage(["a", "b", "c"], { limits: { maxBudget: 1.5 } });
  const plain = { model: "p/m", prompt: NO_USAGE, reply: dollars(0.01) };
  const { permit } = await p.ask("a", plain);
  permit.streamed(NO_USAGE);
  await p.clock.run(MINUTE);
  permit.done(dollars(0.6));

  const [b, c] = [await p.ask("b", plain), await p.ask("c", plain)];
  expect(c.permit).toBeUndefined();
  b.permit.streamed(NO_USAGE);
  await p.clock.run(MINUTE / 2);
  b.permit.done({ ...NO_USAGE, input: 1 }, { failed: true, estimated: true });
  expect(p.supervisor.find("b").own.cost).toBeCloseTo(0.3);
});

test("a reply that is cut off before its first event is charged its reasoning too", async () => {
  const p = await stage(["a", "b"]);
  const plain = { model: "p/m", prompt: NO_USAGE, reply: dollars(0.01) };
  const [a, b] = [await p.ask("a", plain), await p.ask("b", plain)];
  a.permit.streamed(NO_USAGE);
  await p.clock.run(MINUTE);
  a.permit.done(dollars(0.6));
  b.permit.done({ ...NO_USAGE, input: 1 }, { failed: true, estimated: true });
  expect(p.supervisor.find("b").own.cost).toBeCloseTo(0.6);
});

test.each([cold, hit])(
  "a cut-off request on an unproven cache is charged what its sibling found: $cost",
  async (found) => {
    const p = await stage(["a", "b"]);
    for (const name of ["a", "b"]) {
      await p.turn(name, request(name));
      await p.clock.run(1000);
    }
    await p.clock.run(MINUTE);
    const b = await p.ask("b", request("b"));
    b.permit.streamed(hit);
    await p.turn("a", request("a"), found);
    b.permit.done(hit, { failed: true, estimated: true });
    expect(p.supervisor.find("b").own.cost).toBeCloseTo(cold.cost + found.cost);
  },
);
