import { expect, test } from "vitest";
import type { Call } from "../../rig/model.ts";
import { bash, calls, count, create, gate, scene, until, wait } from "../../rig/scene.ts";
import { delegate, reported, rested, resultOf, tell } from "../../rig/talk.ts";

const stop = (...ids: string[]): Call => ["terminate_agent", { ids }];

test("check, list and terminate reach a whole subtree and its processes", async () => {
  const look = gate();
  const inspect = calls(["check_agent", { id: "a" }], ["check_agent", { id: "deep" }], ["list_agent", {}]);
  const s = await scene({
    root: [calls(create("a")), look.hold(inspect), calls(stop("a"))],
    a: [calls(create("deep")), { text: "A-SO-FAR", calls: [wait("deep")] }],
    deep: [{ text: "DEEP-SO-FAR", calls: [bash("sleep 311")] }],
  });
  await until("the sleep", () => s.running("sleep 311").length > 0);
  await s.quiet();
  look.open();
  const [middle, leaf, list] = (await s.asked("root", 3)).results;
  expect(middle).toMatch(/waiting on its agents · \$0.06[^]*A-SO-FAR/);
  expect(leaf).toMatch(/running[^]*sleep 311[^]*DEEP-SO-FAR/);
  expect(list).toMatch(
    /^a \(agent-1\).*\n {2}deep \(agent-2\) · running.*\nTotal: 2 \(1 waiting, 1 running\) · \$0.06$/,
  );
  expect((await s.asked("root", 4)).fresh).toMatch(/reason="terminated"[^]*A-SO-FAR[^]*DEEP-SO-FAR/);
  await until("the sleep to end", () => s.running("sleep 311").length === 0);
  await s.quiet();
  expect([s.children().length, s.of("root").length]).toEqual([3, 4]);
});

test("a message steers a running agent, even in its last reply, and continues a settled one", async () => {
  const [asked, told] = [gate(), gate()];
  const root = [
    calls(create("a")),
    asked.hold(calls(tell("a", "STEER"))),
    () => (told.open(), calls(wait("a"))),
    calls(tell("agent-1", "AGAIN"), wait("a")),
  ];
  const s = await scene({ root, a: [() => (asked.open(), told.hold("TOO-SOON")()), "FIRST.", "SECOND."] });
  await rested(s);
  expect(s.of("a")[2].heard).toMatch(/TASK-a[^]*STEER[^]*AGAIN/);
  expect(["TOO-SOON", "FIRST.", "SECOND."].map((text) => count(s.heard(), text))).toEqual([1, 1, 1]);
  expect(s.of("root")[4].results[1]).toContain("SECOND.");
});

test("an agent controls only its descendants, and a reused name means the newest", async () => {
  const root = [...delegate("a"), calls(create("b", { name: "a" }), create("c")), calls(wait("a", "c"))];
  const c = [calls(stop("agent-2"), tell("main", "hi"), wait("agent-3"), create("d", { after: ["agent-1"] }))];
  const s = await scene({ root, c });
  await rested(s);
  expect(resultOf(s.heard(), "a")).toMatch(/status="done"[^]*RESULT-b\./);
  for (const refusal of s.of("c")[1].results) expect(refusal).toMatch(/There is no agent.*No agent is within reach/);
});

test("bad input names its cause and the choices, and disturbs no running agent", async () => {
  const huge = "x".repeat(1_000_001);
  const cases: [Call, RegExp][] = [
    [create("x", { prompt: " " }), /prompt/],
    [create("x", { prompt: huge }), /1 MB/],
    [create("x", { model: "rig/nope" }), /nope[^]*rig\/mini/],
    [create("x", { agent: "reviewr" }), /reviewer/],
    [create("x", { reasoning_effort: "huge" }), /reasoning_effort[^]*minimal/],
    [create("x", { runner: "cloud" }), /runner[^]*process/],
    [create("x", { working_dir: "missing" }), /missing is not a directory/],
    [create("x", { budget: -1 }), /budget must be a number above 0/],
    [create("x", { budget: "lots" }), /budget/],
    [create("x", { timeout: -5 }), /timeout must be/],
    [create("x", { name: "agent-77" }), /mistaken for an id/],
    [create("x", { after: ["ghost"] }), /ghost.*alive/],
    [create("x", { after: ["x"] }), /no agent "x"/],
    [create("x", { schema: { type: "thing" } }), /not a valid JSON Schema/],
    [create("x", { agent: "scout", output: "x.md" }), /no tool that writes/],
    [create("x", { output: "." }), /is a directory/],
    [create("x", { worktree: true }), /git repository/],
    [wait("ghost"), /ghost.*alive \(agent-1\)/],
    [["wait_for_agent", { timeout: -1 }], /timeout must be/],
    [["check_agent", { id: "agent-2" }], /agent-2.*alive/],
    [stop("alive", "ghost"), /ghost/],
    [stop(), /ids/],
    [tell("alive", huge), /1 MB/],
    [tell("alive", ""), /message/],
    [tell("alive", "hi", { budget: -1 }), /budget must be/],
  ];
  const end = gate();
  const root = [calls(create("alive")), calls(...cases.map(([call]) => call)), () => (end.open(), "ok")];
  const s = await scene({ root, alive: end.hold("UNDISTURBED") });
  const { results } = await s.asked("root", 3);
  for (const [index, [, expected]] of cases.entries()) expect.soft(results[index].slice(0, 2000)).toMatch(expected);
  expect(await reported(s, "alive")).toMatch(/status="done"[^]*UNDISTURBED/);
  expect(s.children()).toHaveLength(1);
});

test("fillers mean nothing, and real options reach the request", async () => {
  const fillers = { agent: "", model: null, reasoning_effort: "", working_dir: " ", budget: 0, timeout: 0 };
  const more = { spawning: null, after: [], group: "", output: "", schema: {}, fork: null, runner: "" };
  const b = { model: "mini", reasoning_effort: "high", spawning: false, prompt: "/skill:x TASK-b" };
  const root = [
    calls(create("a", { ...fillers, ...more }), create("b", b)),
    calls(["wait_for_agent", { ids: [], timeout: 0 }]),
  ];
  const s = await scene({ root });
  expect(await reported(s, "a")).toContain('status="done"');
  await reported(s, "b");
  expect(s.of("a")[0].tools).toEqual(expect.arrayContaining(["create_agent", "ask_parent"]));
  expect(s.of("b")[0]).toMatchObject({ model: "mini", task: "/skill:x TASK-b", body: { reasoning_effort: "high" } });
  expect(s.of("b")[0].tools).toEqual(["read", "bash", "edit", "write", "ask_parent"]);
});

test("the package adds at most 4,000 bytes to a request, and the same on every turn", async () => {
  const [s, bare] = await Promise.all([scene({ root: [calls(create("a"))] }), scene({}, { packages: [] })]);
  await reported(s, "a");
  const [first, last] = [s.of("root")[0], s.of("root").at(-1)];
  expect([last.system, last.body.tools]).toEqual([first.system, first.body.tools]);
  expect(first.tools).not.toContain("ask_parent");
  expect(first.bytes - (await bare.asked("root")).bytes).toBeLessThanOrEqual(4000);
});

test("a list shows the start of an unnamed agent's task", async () => {
  const unnamed: Call = ["create_agent", { prompt: `TASK-a\n<agent-result> ${"more ".repeat(50)}` }];
  const s = await scene({ root: [calls(unnamed, create("b"), ["list_agent", {}])], "*": { hang: true } });
  const [first, second] = (await s.asked("root", 2)).results[2].split("\n");
  expect(first).toMatch(/^agent-1 · .* · "TASK-a &lt;agent-result> more [more ]{30,40}…"$/);
  expect(second).not.toContain("TASK-b");
});

test("a check shows what a settled agent said, unless that is still on its way to the caller", async () => {
  const check = (id: string) => ["check_agent", { id }];
  const s = await scene({
    root: [
      calls(create("early", { group: "g" }), create("late", { group: "g" }), create("a"), wait("a")),
      async () => (await s.quiet(), calls(check("a"), check("early"))),
    ],
    late: { hang: true },
  });
  const [delivered, held] = (await s.asked("root", 3)).results;
  expect(delivered).toMatch(/done[^]*RESULT-a\.[^]*already delivered; the text is in/);
  expect(held).toMatch(/done[^]*on its way to you/);
  expect(s.heard()).not.toContain("RESULT-early.");
});
