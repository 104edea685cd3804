import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE, write } from "../../rig/home.ts";
import { bash, calls, count, gate, range, scene } from "../../rig/scene.ts";
import { delegate, put, reported, rested, script } from "../../rig/talk.ts";

const settings = { defaultTools: ["+codemode"] };
const example = (name: string) => calls(script(readFileSync(join(PACKAGE, "examples", name), "utf8")));
const valueIn = ({ fresh }) => JSON.parse(fresh.slice(fresh.search(/[[{]/)));
const run = (name: string, then: string) =>
  calls(
    script(`const { id } = await tools.create_agent({ prompt: "TASK-${name}", name: "${name}" });
    const result = (await tools.wait_for_agent({ ids: [id] })).results[id]; ${then}`),
  );

test("scripts nest deeper than pi has script workers, on one slot, and only what they return is passed up", async () => {
  const passUp = (name: string) => [
    run(name, "return result.output.length"),
    (r) => "x".repeat(Number(/\d+$/.exec(r.fresh)) + 1),
  ];
  const s = await scene(
    { root: passUp("a"), a: passUp("b"), b: passUp("c"), c: passUp("d"), d: "x".repeat(70_000) },
    { settings, env: { TEAM_MAX_RUNNING: "1" } },
  );
  await rested(s);
  await s.quiet();
  expect(s.heard()).toMatch(/70003$/);
  expect(s.of("c").at(-1).heard).not.toContain("xxx");
});

test("a script that fails owes its results again, in the main conversation and in a child", async () => {
  const failing = (name: string) => [run(name, 'throw new Error("OOPS")')];
  const s = await scene({ root: failing("a"), a: failing("b") }, { settings });
  await reported(s, "a");
  await s.quiet();
  expect([count(s.heard(), "RESULT-a."), count(s.of("a").at(-1).heard, "RESULT-b.")]).toEqual([1, 1]);
});

test("a script that Escape cancels owes its results again", async () => {
  const root = [run("a", 'await tools.create_agent({ prompt: "TASK-b" }); await tools.wait_for_agent({})')];
  const s = await scene({ root, b: gate().hold("") }, { settings });
  await s.asked("b");
  await s.pi.send({ type: "abort" });
  await s.pi.prompt("go on");
  await reported(s, "a");
  await s.quiet();
  expect(count(s.heard(), "RESULT-a.")).toBe(1);
});

test("every tool gives a script data, in a child too", async () => {
  const code = `const made = await tools.create_agent({ prompt: "TASK-b", name: "b", schema: { type: "array" } });
    const waited = (await tools.wait_for_agent({})).results[made.id];
    Object.assign(waited, { json: waited.json.length, output: "" });
    const checked = await tools.check_agent({ id: "b" });
    const told = await tools.message_agent({ id: "b", message: "more" });
    const stopped = (await tools.terminate_agent({ ids: ["b"] })).results[made.id];
    return { made, waited, checked, told, stopped, ...(await tools.list_agent({})), ...(await tools.list_agent({ presets: "scout" })) };`;
  const answer = JSON.stringify(range(2000));
  const s = await scene({ root: delegate("a"), a: [calls(script(code))], b: [answer, gate().hold("")] }, { settings });
  expect(valueIn(await s.asked("a", 2))).toMatchObject({
    made: { id: "agent-2", name: "b", model: "rig/main" },
    waited: { status: "done", json: 2000, cost: 0.02, tokens: 2000, parent: "agent-1" },
    checked: { status: "done", output: answer.slice(-2000) },
    told: { outcome: "continued" },
    stopped: { status: "stopped", reason: "terminated" },
    agents: [{ id: "agent-2" }],
    presets: [{ name: "scout" }],
  });
});

test("the example that reviews every changed file", async () => {
  const other = ({ task }) =>
    task.includes("new file.ts") ? { status: 400, text: "DOWN" } : '{"findings":["OFF-BY-ONE"]}';
  const files = { "project/changed.ts": "", "project/same.ts": "", "project/gone.ts": "gone" };
  const s = await scene(
    { root: [calls(bash("rm gone.ts")), example("review-changes.js")], other },
    { settings, files, git: true, start: false },
  );
  for (const name of ["changed.ts", "new file.ts"]) write(s.path(name), "new");
  await s.launch().prompt("ROOT go");
  expect(valueIn(await s.asked("root", 3))).toEqual([
    { file: "changed.ts", findings: ["OFF-BY-ONE"] },
    { file: "new file.ts", notReviewed: expect.stringContaining("DOWN") },
  ]);
});

/** A project whose `npm test` runs this command. */
const checkedBy = (command: string) => ({ "project/package.json": { scripts: { test: command } } });

test("the example that fixes each failing test file", async () => {
  const needs = (file: string) => `require("node:fs").readFileSync("${file}");`;
  const files = {
    "project/it's.test.js": needs("made"),
    "project/no.test.js": needs("never"),
    "project/ok.test.js": "",
  };
  const other = ({ task, turn }) => (turn === 0 ? calls(put(task.includes("it's") ? "made" : "wrong")) : "Done.");
  const s = await scene({ root: [example("fix-tests.js")], other }, { settings, files, git: true });
  expect(valueIn(await s.asked("root", 2))).toEqual({
    fixes: [
      { file: "it's.test.js", applied: ["made"] },
      { file: "no.test.js", notLanded: expect.any(String), branch: expect.stringContaining("pi-agent/") },
    ],
    allPass: false,
  });
  expect(s.git("status", "--short")).toBe("?? made\n");
});

test("the example that implements, lands and reviews until clean", async () => {
  const author = [calls(put("cart.ts", "first")), "DRAFT", calls(put("cart.ts", "second")), "FIXED"];
  const other = ({ task }) =>
    task.startsWith("Review") ? JSON.stringify({ faults: task.includes("DRAFT") ? ["ROUNDING"] : [] }) : author.shift();
  const s = await scene(
    { root: [example("implement-and-review.js")], other },
    { settings, git: true, files: checkedBy("test -s cart.ts") },
  );
  expect(valueIn(await s.asked("root", 2))).toEqual({ reviews: 2, faults: [], report: "FIXED" });
  expect(readFileSync(s.path("cart.ts"), "utf8")).toBe("second");
});

test("the example that picks the best of the worktrees that pass", async () => {
  const other = ({ task, turn }) => {
    const branches = /nothing: (.*)\. Which/.exec(task)?.[1].split(", ");
    if (branches) return JSON.stringify({ best: branches[0], why: "Fastest." });
    return turn === 0 ? calls(put("search.ts", task)) : "Done.";
  };
  const root = [example("best-of-three.js"), (r) => calls(bash(valueIn(r).apply))];
  const s = await scene({ root, other }, { settings, git: true, files: checkedBy("! grep -q little search.ts") });
  await rested(s);
  expect(valueIn(s.of("root")[1]).unapplied).toHaveLength(3);
  expect(readFileSync(s.path("search.ts"), "utf8")).toContain("better data structure");
});
