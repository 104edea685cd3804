// A person's question to a working agent, and refusals, in pi's real terminal.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, calls, create, gate, scene } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

const held = (name) => calls(bash(`until [ -e "$HOME/${name}" ]; do sleep 0.1; done`));

test("a reply to a question is not the end of the job, however the question came", async () => {
  const slow = gate();
  const s = await scene(
    {
      root: [calls(create("asked"), create("left"), create("steered"))],
      asked: [held("go"), "HALFWAY", calls(bash("true")), "THE-REPORT of asked"],
      left: [held("go"), slow.hold("NEARLY"), "THE-REPORT of left"],
      steered: [held("go"), calls(bash("true")), "THE-REPORT of steered", "AN-ANSWER"],
    },
    { start: false },
  );
  const screen = await openScreen(s.home, { rows: 60, args: ["ROOT go"] });
  await screen.shows(/(\$ until[^]*){3}/);
  await screen.submit("@asked how far are you?");
  await screen.submit("@steered use zod");
  await screen.submit("/agents left");
  await screen.shows(/to left/);
  await screen.submit("and you?");
  await screen.press("Escape");
  writeFileSync(join(s.home.root, "go"), "");
  await s.asked("left", 2);
  slow.open();
  for (const name of ["asked", "left", "steered"]) await s.told(`THE-REPORT of ${name}`);
  expect(["asked", "left", "steered"].map((name) => s.of(name).length)).toEqual([4, 3, 3]);
  await screen.shows(/asked done.*\n +THE-REPORT of asked/);
  await screen.press("C-o");
  await screen.shows(/HALFWAY\s+THE-REPORT of asked/);

  // An agent that has ended has no task to go back to.
  await screen.submit("@steered why zod?");
  await s.told("AN-ANSWER");
  expect(s.of("steered")).toHaveLength(4);
});

test("a refusal shows its cause, and only the model gets the advice", async () => {
  const s = await scene(
    {
      root: [calls(create("odd", { apply: true, worktree: false }), ["check_agent", {}], create("a")), "FIRST"],
      a: [calls(create("b", { colour: "red" }))],
    },
    { start: false, git: true },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/"apply" needs a worktree\.[^]*id: missing[^]*a done/);
  expect(screen.text()).not.toMatch(/Omit|agent-notice|Received arguments/);
  expect(s.heard()).toContain('Omit "worktree"');

  await screen.submit("/agents stop nobody");
  await screen.shows(/There is no agent "nobody"\. The latest are: a\./);
  await screen.submit("/agents a");
  await screen.shows(/main › a[^]*not understood: "colour"/);
  expect(screen.text()).not.toMatch(/The options are|agent-notice/);
  expect(s.of("a")[1].fresh).toContain("The options are");
});
