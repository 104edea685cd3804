import { expect, test } from "vitest";
import { bash, calls, count, create, gate, range, scene, wait } from "../../rig/scene.ts";
import { delegate, reported, rested, resultOf, tell } from "../../rig/talk.ts";

const REFUSED = { status: 400, text: "THE-CAUSE" };

test("a diamond runs from one message on one slot, inputs stay text, and only its end reports", async () => {
  const root = [
    calls(
      create("a"),
      create("b", { after: ["a"] }),
      create("c", { after: ["agent-1", "a"] }),
      create("d", { prompt: "TASK-d from [{previous}] on", after: ["b", "c"] }),
    ),
  ];
  const s = await scene({ root, b: "RESULT-b. $& {previous}" }, { env: { TEAM_MAX_RUNNING: "1" } });
  await reported(s, "d");
  await s.quiet();
  expect(count(s.of("c")[0].task, "RESULT-a.")).toBe(1);
  expect(s.of("d")[0].task).toMatch(/from \[[^]*RESULT-b\. \$& \{previous\}[^]*RESULT-c\.[^]*\] on$/);
  expect([count(s.heard(), "RESULT-"), s.of("root").length]).toEqual([1, 3]);
});

test("a failure stops what depends on it unstarted, and the parent gets every result that was not used", async () => {
  const steps = { fine: [], broken: [], join: ["fine", "broken"], last: ["join"], input: [], eater: ["input"] };
  const root = [calls(...Object.entries(steps).map(([name, after]) => create(name, { after })))];
  const s = await scene({ root, broken: REFUSED, eater: REFUSED, fine: { text: "RESULT-fine.", delay: 400 } });
  await Promise.all(Object.keys(steps).map((name) => reported(s, name)));
  await s.quiet();
  expect(resultOf(s.heard(), "join")).toMatch(/reason="dependency"[^]*broken ended failed/);
  expect(resultOf(s.heard(), "last")).toContain('reason="dependency"');
  expect([...s.of("join"), ...s.of("last")]).toEqual([]);
  expect(count(s.heard(), "<agent-result")).toBe(6);
});

test("a step may follow an agent that has reported, and stopping a step returns its inputs", async () => {
  const started = gate();
  const root = [
    ...delegate("a"),
    calls(create("b", { after: ["a"] }), create("c", { after: ["b"] }), wait("b")),
    started.hold(calls(["terminate_agent", { ids: ["c"] }])),
  ];
  const s = await scene({ root, c: () => (started.open(), { text: "hm", hang: true }) });
  await Promise.all([reported(s, "c"), reported(s, "b")]);
  await s.quiet();
  expect(s.of("b")[0].task).toContain("RESULT-a.");
  expect(s.of("root")[3].fresh).toContain("was passed on to c");
  expect([count(s.heard(), "RESULT-a."), count(s.heard(), "RESULT-b.")]).toEqual([1, 1]);
});

test("a group reports in one message, failures included, at any depth, while a question does not wait", async () => {
  const members = calls(...range(3).map((i) => create(`m${i}`, { group: "g" })));
  const s = await scene({
    root: [calls(create("a"))],
    a: (r) => (r.turn === 0 ? members : r.fresh.includes("WHICH") ? calls(tell("m2", "THAT")) : "RESULT-a."),
    m1: { ...REFUSED, delay: 200 },
    m2: [{ calls: [bash(":")], delay: 600 }, calls(["ask_parent", { question: "WHICH" }])],
  });
  await reported(s, "a");
  const withResults = s.of("a").filter(({ fresh }) => fresh.includes("<agent-result"));
  expect(withResults.map(({ fresh }) => count(fresh, "<agent-result"))).toEqual([3]);
  expect(s.of("m2")[2].results).toEqual(["THAT"]);
  await rested(s);
});

test("a step does not run on an older namesake when the step before it was refused", async () => {
  const chain = (options: object) => [create("a", options), create("b", { after: ["a"] })];
  const root = [...delegate("a"), calls(...chain({ model: "no/such" })), calls(...chain({}))];
  const s = await scene({ root, a: ["OLD", "NEW"] });
  await reported(s, "b");
  expect(s.of("root")[3].results[1]).toContain("whose spawn was refused");
  expect(s.of("b").map(({ task }) => task.includes("NEW"))).toEqual([true]);
});

test("a race ends with its first success, and one_for_all with its first failure", async () => {
  const race = { group: "r", strategy: "race" };
  const all = { group: "g", strategy: "one_for_all" };
  const s = await scene({
    root: [calls(create("slow", race), create("quick", race), create("left", all), create("broken", all))],
    slow: { hang: true },
    left: { hang: true },
    quick: [async () => (await s.asked("slow"), "RESULT-quick.")],
    broken: async () => (await s.asked("left"), { status: 400 }),
  });
  await s.told("quick won the race.");
  await s.told("broken of its group ended failed.");
  expect(count(s.heard(), "RESULT-quick.")).toBe(1);
  expect(count(s.heard(), "<agent-result")).toBe(4);
});
