// Starting agents oneself in the terminal.
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { calls, count, range, scene } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";
import { completeMention } from "../../supervise/mentions.ts";
import { seated } from "../terminal/kit.ts";

test("@preset completes, starts the preset and shows its whole answer once, without the main model", async () => {
  const s = await scene(
    { a: ["FIRST-LINE\n\nsecond\n\nthird\n\nLAST-LINE", "FOLLOW-UP"] },
    { start: false, files: { "project/reviewer": "" } },
  );
  const screen = await openScreen(s.home, { columns: 80, rows: 50 });
  await screen.press("@", "s", "c");
  await screen.shows(/@scout +preset: /);
  await screen.press("Tab");
  await screen.submit("TASK-a");
  await screen.shows(/✓ scout done[^]*FIRST-LINE[^]*LAST-LINE/);
  await screen.submit("@scout and more");
  await screen.shows(/FOLLOW-UP/);
  await screen.submit("@worker --frok TASK-b");
  await screen.shows(/no option --frok[^]*@worker --frok TASK-b/);
  await screen.press("C-c");
  expect(s.model.requests.map(({ who }) => who)).toEqual(["a", "a"]);

  await screen.submit("@reviewer is a file, ROOT");
  await s.told("FOLLOW-UP");
  await screen.shows(/\n ok/);
  expect([count(s.heard(), "LAST-LINE"), count(screen.text(), "FIRST-LINE")]).toEqual([1, 1]);
});

test("commands complete their arguments, and /split takes a preset, a model, --fork and --worktree", async () => {
  const s = await scene(
    { root: ["EARLIER-REPLY"], a: [calls(["write", { path: "made", content: "x" }])] },
    { start: false, git: true, files: { ".pi/agent/agents/fixer.md": "---\ndescription: d\n---\nFIXER-ROLE" } },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/EARLIER-REPLY/);
  await screen.submit("/agents li");
  await screen.press("Space", "m", "a", "x", "B");
  await screen.shows(/maxBudget +Dollars/);
  await screen.press("Tab");
  await screen.submit(" 3");
  await screen.shows(/maxBudget is now \$3.00/);
  await screen.submit("/agents stop");
  await screen.shows(/Nothing to stop/);

  await screen.submit("/split fixer rig/mini --fork TASK-a, or --fork not --worktree");
  await screen.shows(/◆ yours[^]*RESULT-a/);
  const [{ model, system, heard }] = s.of("a");
  expect([model, existsSync(s.path("made"))]).toEqual(["mini", false]);
  expect(system + heard).toContain("FIXER-ROLE");
  expect(heard).toMatch(/ROOT go[^]*TASK-a, or --fork not(?! --)/);
  await screen.press("Escape");
  await screen.submit("/split -- scout TASK-b --fork");
  expect((await s.asked("b")).task).toContain("scout TASK-b --fork");
  expect(s.of("b")[0].tools).toContain("write");
});

test("@ offers a running agent before any number of newer ones that have ended, and then presets", async () => {
  const s = seated();
  await s.spawn({ name: "auth" });
  for (const n of range(10)) await s.supervisor.stop([await s.spawn({ name: `n${n}` })]);
  const presets = { all: () => ["auth", "scout"].map((name) => ({ name, description: "" })) };
  const values = completeMention({ ...s.services, presets }, "").map(({ value }) => value);
  expect([...values.slice(0, 2), ...values.slice(8)]).toEqual(["@auth", "@n9", "@scout"]);
});

test("/handoff ends an agent that has a check only through that check", async () => {
  const s = await scene(
    { a: ["NOT-YET", "NOTED", calls(["write", { path: "made", content: "x" }])] },
    { start: false, files: { ".pi/agent/agents/checked.md": "---\nverify: test -e made\n---\nWork." } },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.submit("/split checked TASK-a");
  await screen.shows(/◆ yours[^]*NOT-YET/);
  await screen.submit("/handoff MY-NOTE");
  await s.told("</agent-result>");
  expect(s.heard()).toMatch(/status="done"[^]*MY-NOTE[^]*Verified: test -e made/);
  expect(existsSync(s.path("made"))).toBe(true);
});
