// Staying in control of many agents, in pi's real terminal.
import { existsSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, calls, count, create, gate, range, scene, sleep, until } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

const GUARD = `export default (pi) => pi.on("tool_call", async ({ toolName, input }, { ui }) => {
  if (toolName === "bash" && !(await ui.confirm("Allow?", input.command))) return { block: true, reason: "BLOCKED" };
});`;

const statusIn = (output) => [...output.matchAll(/\]7501;.*?state=(\w+)/g)].at(-1)?.[1];
// The same character also ends the terminal's commands.
// oxlint-disable-next-line no-control-regex
const bellsIn = (output) => count(output.replace(/\u001B[\]_][^\u0007\u001B]*\u0007/g, ""), "\u0007");

test.for(["fullscreen", "regular"])(
  "approvals ring once, keep pi blocked until the last is answered, and identical ones take one answer (%s)",
  async (tuiMode) => {
    const asking = gate();
    const s = await scene(
      {
        root: [calls(create("a"), create("b"), create("c"), create("odd")), "STARTED"],
        odd: [asking.hold({ ...calls(bash("touch odd")), delay: 500 })],
        "*": (request) => (request.turn === 0 ? asking.hold(calls(bash("echo x >> same")))() : undefined),
      },
      { start: false, settings: { tuiMode }, files: { ".pi/agent/extensions/guard.ts": GUARD } },
    );
    const screen = await openScreen(s.home, { args: ["ROOT go"], env: { PI_PROGRAM_STATUS: "1" } });
    await screen.shows(/STARTED/);
    const output = screen.record();
    asking.open();
    await screen.shows(/4 need you/);
    await until("the status", () => statusIn(output()) === "blocked");
    await screen.submit("still typing");
    await s.told("still typing");
    await s.quiet();
    expect([statusIn(output()), bellsIn(output())]).toEqual(["blocked", 1]);

    await screen.press("Down", "Enter");
    await screen.shows(/tab answers all 3: also asked by \w, \w\n/);
    await screen.press("Tab");
    await screen.shows(/Answering for all 3/);
    await screen.press("Enter");
    for (const name of ["a", "b", "c"]) expect((await s.asked(name, 2)).fresh).not.toContain("BLOCKED");
    expect([existsSync(s.path("odd")), statusIn(output())]).toEqual([false, "blocked"]);
    await screen.press("Enter", "C-c");
    expect((await s.asked("odd", 2)).fresh).toContain("BLOCKED");
    await until("the status to clear", () => statusIn(output()) === "done");
  },
);

test.for(["local", "process"])("the drive view takes @file, !command and /model (%s)", async (runner) => {
  const working = gate();
  const s = await scene(
    {
      root: [calls(create("a", { runner, worktree: true }))],
      a: [calls(bash("touch only-here.txt")), working.hold(calls(bash("true"))), "AN-ASIDE", "THE-REPORT"],
    },
    { start: false, git: true },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await s.asked("a", 2);
  await screen.press("Down", "Enter");
  await screen.submit("!ls; echo SHARED-$((40+1)); exit 3");
  await screen.shows(/only-here.txt\n SHARED-41[^]*exit 3/);
  await screen.submit("!!echo PRIVATE-$((40+2)); sleep 443");
  await screen.shows(/PRIVATE-42[^]*Running/);
  await screen.press("C-c");
  await screen.shows(/cancelled/);
  expect(s.running("sleep 443")).toEqual([]);

  await screen.submit("/model");
  await screen.shows(/Model for a[^]*vision/);
  await screen.press("m", "i", "n", "i", "Enter");
  await screen.shows(/a uses rig\/mini/);
  await screen.press("@", "o", "n", "l");
  await screen.shows(/→ only-here.txt/);
  await screen.press("Tab");
  await screen.submit("is what?");
  working.open();
  await screen.shows(/◆ yours[^]*AN-ASIDE/);
  const { model, fresh } = s.of("a")[2];
  expect(model).toBe("mini");
  expect(fresh).toMatch(/code 3[^]*SHARED-41[^]*only-here.txt is what\?/);
  expect(fresh).not.toContain("PRIVATE");

  // A command starts no turn, and an answer to a question is not the agent's report.
  await screen.submit("!echo QUIET");
  await sleep(500);
  expect(s.of("a")).toHaveLength(3);
  await screen.press("Escape");
  await s.told("THE-REPORT");
  expect(s.of("a")[3].fresh).toContain("QUIET");
});

test("at 80x24, a fan-out of 12 takes a few lines as it starts, runs and ends", async () => {
  const ending = gate();
  const names = range(12).map((n) => `part${n}`);
  const s = await scene(
    {
      root: [calls(...names.map((name) => create(name, { group: "g" }))), "STARTED", "ALL-DONE"],
      part0: [{ text: "SCRAP ".repeat(80), chunks: 80, gap: 100 }],
      part5: [{ status: 400, text: "THE-CAUSE" }],
      "*": ending.hold("fine"),
    },
    { start: false },
  );
  const screen = await openScreen(s.home, { columns: 80, rows: 24, args: ["ROOT go"] });
  await screen.shows(/▸ start 12 agents · group g · part0, part1[^▸]*STARTED[^]*part0 +writing/);
  expect(screen.text()).not.toContain("SCRAP");
  ending.open();
  await screen.shows(/\n\n (✓ 11 agents done.*\s+|✗ part5 +failed.*THE-CAUSE\s+){2}ctrl\+o.*\s+ALL-DONE/);
});

const OWN_SHELL = `export default (pi) => pi.on("user_bash", ({ command, cwd }) => ({
  result: { output: "INSTEAD-OF " + command + " in " + cwd.split("/").at(-1), exitCode: 0, cancelled: false, truncated: false },
}));`;

test("/model alone lets the command at hand finish, and an extension that takes pi's ! takes the agent's too", async () => {
  const s = await scene(
    {
      root: [calls(create("a", { cwd: "sub" }))],
      a: [calls(bash("until [ -e ../go ]; do sleep 0.1; done; echo FINISHED")), "THE-REPORT"],
    },
    { start: false, files: { "project/sub/file": "", ".pi/agent/extensions/shell.ts": OWN_SHELL } },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/a +\$ until/);
  await screen.press("Down", "Enter");
  await screen.submit("/model mini");
  await screen.shows(/a uses rig\/mini/);
  writeFileSync(s.path("go"), "");
  await s.told("THE-REPORT");
  expect(s.of("a").map(({ model }) => model)).toEqual(["main", "mini"]);
  expect(s.of("a")[1].fresh).toContain("FINISHED");

  await screen.submit("!touch made");
  await screen.shows(/✓ done[^]*INSTEAD-OF touch made in sub/);
  expect([existsSync(s.path("sub/made")), s.of("a").length]).toEqual([false, 2]);
  expect(screen.text()).not.toMatch(/aborted|Go on with/);
});
