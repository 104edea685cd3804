import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { processesOf } from "../../rig/home.ts";
import { bash, calls, sleep, until } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";
import { remote, stage } from "./stage.ts";

const GUARD = `export default (pi) => pi.on("tool_call", async ({ toolName }, { ui }) => {
  if (toolName === "bash" && (await ui.select("Allow it?", ["Once", "Never"])) !== "Once") return { block: true };
});`;

test("a remote agent is approved, watched, interrupted, driven across a reload, handed off, priced and applied", async () => {
  const { s, c } = await stage(
    {
      root: [calls(remote("far"))],
      far: [
        calls(bash("echo MADE > made.txt; echo LIVE-$((40+1)); sleep 441")),
        "SECOND-REPLY",
        "THE-REPORT",
        calls(["handoff", { result: "HANDED" }]),
      ],
    },
    { start: false, workers: [{}], files: { ".pi/agent/extensions/guard.ts": GUARD } },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/far +needs approval: Allow it/);
  await screen.press("Down", "Enter");
  await screen.shows(/→ Once/);
  await sleep(500);
  await screen.press("Enter");
  await screen.shows(/LIVE-41/);
  if (!/main › far/.test(screen.text())) await screen.press("Enter");
  await screen.shows(/main › far[^]*LIVE-41/);
  await screen.press("C-c");
  await screen.shows(/◆ yours/);
  await until("the command to end", () => s.running("sleep 441").length === 0);
  await screen.submit("!cat made.txt; sleep 442");
  await screen.shows(/\n MADE[^]*Running/);
  expect(processesOf(c.workers[0].home).some(({ command }) => command.includes("sleep 442"))).toBe(true);
  await screen.press("C-c");
  await until("the person's command to end", () => s.running("sleep 442").length === 0);
  await screen.submit("/model rig/mini");
  await screen.submit("go on");
  await screen.shows(/SECOND-REPLY/);
  expect([s.of("far")[1].model, s.of("far")[1].fresh]).toEqual(["mini", expect.stringMatching(/MADE[^]*go on/)]);
  await screen.press("Escape", "Escape");
  await s.told("THE-REPORT");
  await screen.submit("/reload");
  await screen.shows(/Reloaded/);
  await screen.submit("/agents far");
  await screen.submit("hand it back");
  await s.told("HANDED");
  await screen.press("Escape", "Escape");
  await screen.submit("/agent-stat");
  await screen.shows(/far .*\$0\.08/);
  await screen.press("Escape");
  await screen.submit("/agents");
  await screen.press("d");
  await screen.shows(/\+MADE/);
  expect(existsSync(s.path("made.txt"))).toBe(false);
  await screen.press("a");
  await sleep(500);
  await screen.press("Enter");
  await until("the branch to be applied", () => existsSync(s.path("made.txt")));
});
