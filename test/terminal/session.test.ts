// The views beside pi's own keys, dialogs and lifecycle, and without a terminal.
import { expect, test } from "vitest";
import { bash, calls, create, gate, scene, until, wait } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

const nested = {
  planner: [calls(create("digger")), calls(wait("digger"))],
  digger: [calls(bash("echo 日本語🙂; sleep 302"))],
};

const ASKS_IN_MAIN = `export default (pi) => pi.on("tool_call", async ({ toolName }, { ui }) => {
  if (toolName === "list_agent") await ui.select("MAIN-DIALOG", ["First", "Second"]);
});`;

test.for(["fullscreen", "regular"])(
  "the tree takes only the keys that are its own, at any size (%s)",
  async (tuiMode) => {
    const [dialog, end] = [gate(), gate()];
    const s = await scene(
      {
        ...nested,
        root: [calls(create("planner")), dialog.hold(calls(["list_agent", {}])), end.hold("NOT-INTERRUPTED")],
      },
      { start: false, settings: { tuiMode }, files: { ".pi/agent/extensions/ask.ts": ASKS_IN_MAIN } },
    );
    const screen = await openScreen(s.home);
    await screen.submit("ROOT go");
    await screen.shows(/planner\/digger +\$ echo/);
    await screen.press("Up", "Down", "/", "Down", "BSpace");
    expect(screen.text()).not.toContain("enter drive");

    await screen.press("Down");
    const tree = /Agents[^]*planner +waiting on 1[^]*digger +running[^]*enter drive/;
    await screen.shows(tree);
    for (const [columns, rows] of [
      [20, 8],
      [50, 20],
      [120, 40],
    ]) {
      screen.resize(columns, rows);
      await screen.press("Down", "Up");
    }
    dialog.open();
    await screen.shows(/MAIN-DIALOG/);
    await screen.press("Down");
    await screen.shows(/→ Second/);
    await screen.press("Enter");
    await screen.shows(tree);
    await screen.press("i");
    await screen.shows(/Model +rig\/main[^]*Extensions.*ask\.ts[^]*Restarts +0[^]*Task +TASK-planner/);
    await screen.press("Escape", "Escape", "Escape");
    end.open();
    await screen.shows(/NOT-INTERRUPTED[^]*↓ open/);
  },
);

test("the Enter that ends a message to an agent does not answer a dialog that has just taken the focus", async () => {
  const dialog = gate();
  const s = await scene(
    { ...nested, root: [calls(create("digger")), dialog.hold(calls(["list_agent", {}]))] },
    { start: false, files: { ".pi/agent/extensions/ask.ts": ASKS_IN_MAIN } },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/digger +\$ echo/);
  await screen.press("Down", "Enter", "h", "i");
  dialog.open();
  while (!screen.text().includes("MAIN-DIALOG")) await screen.press("i");
  await screen.press("i", "Enter");
  expect([screen.text().includes("MAIN-DIALOG"), s.of("root").length]).toEqual([true, 2]);
  await screen.press("Enter");
  await screen.shows(/to digger.*\n hi/);
});

test("rebound keys work and are named, and leave the drive view its letters and a way out", async () => {
  const keys = { "tui.select.cancel": ["q", "ctrl+c"], "tui.input.submit": ["ctrl+s"], "tui.select.confirm": ["l"] };
  const s = await scene(
    { ...nested, root: [calls(create("digger"))] },
    { start: false, files: { ".pi/agent/keybindings.json": keys } },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/digger +\$ echo/);
  await screen.press("Down");
  await screen.shows(/l drive/);
  await screen.press("l", "s", "q", "l", "C-s");
  await screen.shows(/Queued.*: sql[^]*ctrl\+s steer.*esc let it go on/);
  await screen.press("Escape", "q");
  await screen.shows(/↓ open/);
});

test("escape sequences in the arguments of a handoff do not reach the terminal", async () => {
  const call = ["handoff", { prompt: "BEFORE\u001B[2J\u001B[H-AFTER", model: "none" }];
  const s = await scene({ root: [calls(call)] }, { start: false });
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/There is no model/);
  await screen.press("C-o");
  await screen.shows(/hand off · none\n +BEFORE-AFTER/);
});

test("a handoff that cannot happen yet says what it waits for, and keeps its goal", async () => {
  const s = await scene({ ...nested, root: [calls(create("planner"))] }, { start: false });
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/digger +\$ echo/);
  await screen.submit("/agents planner");
  await screen.submit("/handoff");
  await screen.shows(/planner hands off after the 1 agent under it/);
  await screen.submit("/handoff MY-GOAL");
  await screen.shows(/would leave work behind[^]*\/handoff MY-GOAL/);
});

test("reload keeps the views, /new asks first, quitting says what it paused, and r resumes it", async () => {
  const s = await scene({ ...nested, root: [calls(create("planner"), create("docs"))] }, { start: false });
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/✓ docs done[^]*sleep 302/);
  await s.quiet();
  await screen.submit("/reload");
  await screen.shows(/✓ docs done[^]*Reloaded[^]*1 running · 1 waiting/);
  await screen.submit("/agents presets scout");
  await screen.shows(/Presets\n\n Preset scout/);
  await screen.press("Escape");
  await screen.submit("/new");
  await screen.shows(/Still at work: planner, digger/);
  await screen.press("Down", "Enter");
  await screen.shows(/1 running · 1 waiting/);
  await screen.press("C-d");
  await screen.shows(/2 agents paused/);
  await screen.close();

  const asked = s.model.requests.length;
  const again = await openScreen(s.home, { args: ["-c"] });
  await again.shows(/✓ docs done[^]*2 paused when pi quit · \$0\.08 +↓ then r to resume/);
  expect(s.model.requests).toHaveLength(asked);
  await again.press("Down", "r");
  await s.told("RESULT-planner");
  await s.quiet();
  await again.press("Tab");
  const total = (s.model.requests.length * 0.02).toFixed(2);
  await again.shows(new RegExp(`\\$${total} = main`));
  await again.press("Escape");
  await again.shows(new RegExp(`\\$${total}0`));
});

test("over RPC the commands answer in plain text, with pi's own total", async () => {
  const s = await scene({ ...nested, root: [calls(create("planner"))] });
  await until("the command", () => s.running("sleep 302").length);
  await s.quiet();
  const answerTo = async (command) => {
    const seen = s.pi.events.length;
    await s.pi.prompt(command);
    return (await until("an answer", () => s.pi.events.slice(seen).find(({ method }) => method === "notify"))).message;
  };
  expect(await answerTo("/agents")).toMatch(
    /planner \(agent-1\) · waiting.*\n {2}digger \(agent-2\) · running · \$0\.02/,
  );
  const costs = await answerTo("/agent-stat");
  expect(costs).toMatch(/planner +waiting.*\$0\.04 +\$0\.06\n +└ digger/);
  expect(costs).toContain(`$${(await s.cost()).toFixed(2)} = main $0.04 + agents $0.06`);
  expect(await answerTo("/split x")).toContain("needs the terminal");
  expect(await answerTo("/agents nobody")).toMatch(/no agent "nobody".*planner/);
  expect(await answerTo("/agents presets review")).toContain("reviewer");
  expect(await answerTo("/agents resume")).toContain("Nothing to resume");
});
