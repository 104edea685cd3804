import { expect, test } from "vitest";
import { effectOf } from "../../supervisor/strategy.ts";
import { journalOf, puppets } from "./puppets.ts";

const FAULT = { kind: "transient", cause: "503" };

// By column: restarted, done, failed, stopped. In each cell: a member spawned earlier, then one spawned later.
test.each([
  ["one_for_one", ["none none", "none none", "none none", "none none"]],
  ["one_for_all", ["restart restart", "none none", "stop stop", "stop stop"]],
  ["rest_for_one", ["none restart", "none none", "none stop", "none stop"]],
  ["race", ["none none", "stop stop", "none none", "none none"]],
])("%s", (strategy, row) => {
  const cell = (event) => `${effectOf(strategy, event, "earlier")} ${effectOf(strategy, event, "later")}`;
  expect(["restarted", "done", "failed", "stopped"].map(cell)).toEqual(row);
});

async function group(strategy: string, options = {}, spec = {}) {
  const p = puppets(options);
  const names = ["a", "b", "c"];
  for (const name of names) await p.spawn(name, { group: "g", strategy, ...spec });
  return {
    ...p,
    runs: () => names.map((name) => p.runsOf(name).length),
    states: () => names.map((name) => p.supervisor.find(name).status),
  };
}

test("members restart together after the failed one's delay, on their own models and at no cost to their restarts", async () => {
  const p = await group("one_for_all", {}, { maxRestarts: 1, model: "acme/big", fallbackModels: ["acme/small"] });
  await p.exit("b", { ...FAULT, retryAfterMs: 7000 });
  await p.clock.run(6999);
  expect([p.runs(), p.link("a").signal.aborted]).toEqual([[1, 1, 1], true]);
  await p.clock.run(1);
  expect(["a", "b", "c"].map((name) => p.link(name).start.model)).toEqual(["acme/big", "acme/small", "acme/big"]);
  await p.exit("a", FAULT);
  await p.clock.run(500);
  expect(p.runs()).toEqual([3, 3, 3]);
  await p.exit("a", FAULT);
  expect(p.states()).toEqual(["failed", "stopped", "stopped"]);
});

test("rest_for_one leaves earlier members alone, and a member that is done stays done", async () => {
  const p = await group("rest_for_one");
  await p.exit("b", FAULT);
  await p.clock.run(500);
  expect(p.runs()).toEqual([1, 2, 2]);
  await p.exit("c");
  await p.exit("a", FAULT);
  await p.clock.run(500);
  await p.supervisor.stop(["b"]);
  expect([p.runs(), p.states()]).toEqual([
    [2, 3, 2],
    ["running", "stopped", "done"],
  ]);
});

test("a race has one winner even in a dead heat, and the others keep their output", async () => {
  const p = await group("race");
  await p.exit("a", { kind: "fatal", cause: "no" });
  await Promise.all([p.exit("b"), p.exit("c")]);
  expect(p.read()).toMatchObject([
    { status: "failed" },
    { status: "done" },
    { status: "stopped", reason: "group", cause: "b won the race.", output: "answer of c" },
  ]);
});

test("a race is won by the outcome that finalize leaves", async () => {
  const finalize = ({ name }, outcome) => (name === "a" ? { ...outcome, status: "failed" } : outcome);
  const p = await group("race", { finalize });
  await p.exit("a");
  await p.exit("b");
  expect(p.states()).toEqual(["failed", "done", "stopped"]);
});

test.each([
  ["race", "won"],
  ["one_for_all", { kind: "fatal" }],
])("%s: no crash after the deciding end lets another member run again", async (strategy, exit) => {
  const journal = journalOf();
  const p = await group(strategy, { journal });
  await p.exit("b", exit);
  const decided = journal.events.findIndex(({ type }) => type === "settled");
  for (let length = decided + 1; length <= journal.events.length; length++) {
    const next = puppets({ journal: journalOf(journal.events.slice(0, length)) });
    next.supervisor.finishStops();
    next.supervisor.resume();
    await next.clock.run(0);
    expect(["a", "c"].map((name) => [next.runsOf(name), next.supervisor.find(name).result.reason])).toEqual([
      [[], "group"],
      [[], "group"],
    ]);
  }
});

test("members must agree, until all have settled; the same name under another parent is another group", async () => {
  const p = await group("race");
  for (const strategy of ["one_for_all", undefined]) {
    await expect(p.spawn("d", { group: "g", strategy })).rejects.toMatchObject({ code: "strategy" });
  }
  await expect(p.spawn("d", { strategy: "race" })).rejects.toThrow(/needs a group/);
  await expect(p.spawn("d", { group: "h", strategy: "all" })).rejects.toThrow(/must be one of/);
  await p.spawn("below", { group: "g" }, "a");
  await p.exit("b");
  expect((await p.spawn("d", { group: "g" })).status).toBe("running");
});

test("a member that is already being finalized when the race is won is no second winner", async () => {
  const checked = Promise.withResolvers();
  const p = await group("race", { finalize: (_, outcome) => checked.promise.then(() => outcome) });
  await p.exit("a");
  await p.exit("b");
  checked.resolve();
  await p.clock.run(0);
  expect(p.states()).toEqual(["done", "stopped", "stopped"]);
});

test("a member that a person holds is not restarted with its group", async () => {
  const p = await group("one_for_all");
  p.supervisor.driving.hold(p.supervisor.find("c"), true);
  await p.exit("a", FAULT);
  await p.clock.run(500);
  expect(p.runs()).toEqual([2, 2, 1]);
});

test("a failed member that is continued at once is not stopped by the members that it stopped", async () => {
  const checked = Promise.withResolvers();
  const finalize = ({ name }, outcome) => (name === "a" ? outcome : checked.promise.then(() => outcome));
  const p = await group("one_for_all", { finalize });
  await p.exit("a", { kind: "fatal" });
  await p.supervisor.message("a", "try again");
  checked.resolve();
  await p.clock.run(0);
  expect(p.states()).toEqual(["running", "stopped", "stopped"]);
});
