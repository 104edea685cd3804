// Driving agents in pi's real terminal.
import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, calls, count, create, gate, scene, sleep, until, wait } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

async function started(scripts, options = {}, size = {}) {
  const s = await scene(scripts, { ...options, start: false });
  const screen = await openScreen(s.home, { ...size, args: ["ROOT go"] });
  return { s, screen };
}

const write = (path, content) => ["write", { path, content }];

const GUARD = `export default (pi) => pi.on("tool_call", async ({ toolName, input }, { ui }) => {
  if (toolName === "bash" && (await ui.select("Allow " + input.command + "?", ["Once", "Never"])) !== "Once")
    return { block: true, reason: "BLOCKED" };
});`;

test("steer, unqueue, interrupt, chat, release, and continue a settled agent", async () => {
  const { s, screen } = await started({
    root: [calls(create("auth"))],
    auth: [
      calls(bash("echo LIVE-$((40+1)); sleep 301")),
      "SECOND-REPLY",
      "THE-REPORT",
      "THIRD-REPLY",
      calls(["handoff", { result: "HANDED" }], bash("true")),
    ],
  });
  await screen.shows(/auth +\$ echo LIVE.*sleep 301 +0:/);
  await screen.press("Down", "Enter");
  await screen.shows(/main › auth[^]*LIVE-41/);
  await screen.submit("REGRET");
  await screen.shows(/Queued, after this command: REGRET/);
  await screen.press("M-Up");
  await screen.shows(/to auth.*\n REGRET/);
  await screen.press("C-c", "C-c");
  await screen.shows(/◆ yours/);
  expect(s.running("sleep 301")).toEqual([]);
  await screen.submit("use zod");
  await screen.shows(/◆ yours[^]*SECOND-REPLY/);
  await screen.submit("/compact");
  await screen.shows(/belongs to the main conversation/);
  expect(s.heard()).not.toContain("SECOND-REPLY");
  await screen.press("C-c", "Escape");
  await s.told("THE-REPORT");
  expect(s.of("auth")[2].fresh).toContain("Go on with your task");
  expect([s.heard().includes("use zod"), s.heard().includes("REGRET")]).toEqual([true, false]);

  await screen.press("Enter");
  await screen.submit("one more thing");
  await screen.shows(/◆ yours[^]*Told to go on with its task[^]*THIRD-REPLY/);
  expect(screen.text()).not.toContain("The user has left");
  expect(s.of("auth")[3].tools).toContain("handoff");
  await screen.submit("hand it back");
  await s.told("HANDED");
  await screen.press("Escape", "Escape");
  await screen.shows(/✓ auth done.*steered by you\n +HANDED/);
  expect([s.of("auth").length, s.heard().includes("THIRD-REPLY")]).toEqual([5, false]);
});

test("approvals queue without taking the focus, and go when their asker is stopped", async () => {
  const second = gate();
  const { s, screen } = await started(
    {
      root: [calls(create("migrate"))],
      migrate: [calls(create("orders"), create("users")), calls(wait("orders", "users"))],
      orders: [calls(bash("touch orders"))],
      users: [second.hold(calls(bash("touch users")))],
    },
    { files: { ".pi/agent/extensions/guard.ts": GUARD }, settings: { tuiMode: "regular" } },
  );
  await screen.shows(/1 needs you/);
  second.open();
  await screen.shows(/2 need you[^]*migrate\/orders +needs approval: Allow touch orders/);
  await screen.press("Enter", "Enter", "Down", "Enter");
  await screen.shows(/migrate › orders asks · 1 of 2[^]*→ Once\n +Never/);
  // An Enter right after the question appears would count as a stray one.
  await sleep(300);
  expect(existsSync(s.path("orders"))).toBe(false);
  await screen.press("Enter");
  await screen.shows(/› └ \? users +needs you/);
  await until("the approved command", () => existsSync(s.path("orders")));
  await screen.shows(/orders +done/);
  await screen.press("Left", "x");
  await screen.shows(/Stop migrate and 1 agent under it \(users\)\?/);
  await screen.press("Enter");
  await screen.shows(/migrate +stopped[^]*users +stopped/);
  await screen.press("Escape");
  await screen.shows(/■ migrate stopped.* · by you/);
  expect([existsSync(s.path("users")), screen.text().includes("needs")]).toEqual([false, false]);
});

test("/split reports once, on /handoff, and @name reaches an agent unless it is a file", async () => {
  const { s, screen } = await started(
    {
      root: [calls(create("poor", { budget: 0.03 }), create("notes"))],
      poor: [calls(bash("true")), calls(bash("true"))],
      side: ["FIRST-REPLY"],
    },
    { files: { "project/notes": "" } },
  );
  await screen.shows(/@poor to continue/);
  await s.quiet();
  await screen.submit("/split");
  await screen.shows(/A fresh agent/);
  await screen.submit("TASK-side");
  await screen.shows(/◆ yours[^]*FIRST-REPLY/);
  await screen.press("Escape");
  await screen.shows(/◆ split +yours/);
  await screen.submit("/agents split");
  await screen.submit("/handoff MY-NOTE");
  await s.told("MY-NOTE");
  expect([count(s.heard(), "FIRST-REPLY"), s.of("side").length]).toEqual([1, 1]);

  await screen.press("@", "p");
  await screen.shows(/@poor +agent, stopped/);
  await screen.press("Tab");
  await screen.submit("CARRY-ON");
  await screen.shows(/How many more dollars/);
  await screen.submit("$1");
  await screen.shows(/✓ poor done/);
  expect(s.of("poor").at(-1).heard).toContain("CARRY-ON");
  await screen.submit("@notes is a file");
  await s.told("@notes is a file");
  expect(s.of("notes")).toHaveLength(1);
});

test("cards warn of shared files and unapplied work, which d applies or discards", async () => {
  const later = gate();
  const { s, screen } = await started(
    {
      root: [
        calls(
          create("one"),
          create("two", { after: ["one"] }),
          create("good", { worktree: true }),
          create("clash", { worktree: true }),
        ),
        calls(wait("two", "good", "clash")),
      ],
      one: [later.hold(calls(write("config.js", "1\n")))],
      two: [calls(write("config.js", "2\n")), "# Title\n\nOPENING\n\nHIDDEN-DETAIL"],
      good: [calls(write("new.js", "GOOD\n"))],
      clash: [calls(write("config.js", "CLASH\n"))],
    },
    { git: true, files: { "project/config.js": "0\n" } },
    { rows: 50 },
  );
  await s.asked("good", 2);
  await s.asked("clash", 2);
  later.open();
  await screen.shows(
    /✓ two done.*\n +OPENING +\+2 lines, ctrl\+o\n.*\n +! config.js was also written by one[^]*NOT APPLIED[^]*NOT APPLIED[^]*✓ one done/,
  );
  expect(screen.text()).not.toMatch(/HIDDEN-DETAIL|agent-\d|pi-agent\//);
  await screen.press("Down", "d");
  await screen.shows(/Changes by clash[^]*\+CLASH[^]*conflicts in config.js/);
  await screen.press("Escape", "Home", "d");
  await screen.shows(/Changes by one[^]*d review good/);
  await screen.press("d");
  await screen.shows(/Changes by good[^]*a apply.*d review clash/);
  await screen.press("d");
  await screen.shows(/conflicts in config.js/);
  await screen.press("a", "Enter", "x", "Enter");
  await screen.shows(/Discarded/);
  await screen.press("Escape", "Up", "d");
  await screen.shows(/\+GOOD[^]*a apply/);
  await screen.press("a", "Enter");
  await screen.shows(/Applied/);
  expect(["config.js", "new.js"].map((name) => readFileSync(s.path(name), "utf8"))).toEqual(["2\n", "GOOD\n"]);
  await screen.shows(/u undo.*x discard/);
  await screen.press("u", "Enter");
  await screen.shows(/NOT APPLIED[^]*Undone/);
  expect(s.git("status", "--porcelain")).not.toContain("new.js");
  await screen.press("a", "Enter");
  await screen.shows(/Applied/);
  await screen.press("Escape", "Escape", "C-o");
  await screen.shows(/HIDDEN-DETAIL[^]*in a worktree, applied[^]*in a worktree, since deleted/);
  await screen.submit("and now?");
  await s.told("The user applied the worktree of good");
});

test("a result that a script waits for leaves a card too, which is there again after /new and /resume", async () => {
  const code = `await tools.create_agent({ prompt: "TASK-a", name: "a" }); await tools.wait_for_agent({}); return "SEEN";`;
  const { s, screen } = await started(
    { root: [calls(["codemode", { code }]), "ALL-DONE"] },
    { settings: { defaultTools: ["+codemode"] } },
  );
  const card = /✓ a done.*\n +RESULT-a[^]*ALL-DONE/;
  await screen.shows(card);
  expect(s.heard()).not.toContain("RESULT-a");
  await screen.submit("/new");
  await screen.shows(/New session/);
  await screen.press("M-a");
  await screen.shows(/No agents yet/);
  await screen.press("Escape");
  await screen.submit("/resume");
  await screen.shows(/ROOT go/);
  await screen.press("Enter");
  await screen.shows(card);
});
