// The tree with a day's agents, and what the views say in place of the words for a model.
import { setImmediate as tick } from "node:timers/promises";
import { stripTerminalSequences } from "@earendil-works/pi-tui";
import { expect, test } from "vitest";
import { useInstead } from "../../prompts/confinement.ts";
import { range } from "../../rig/script.ts";
import { reply, toolTurn } from "../../rig/stage.ts";
import { callRenderers } from "../../supervise/calls.ts";
import { DrivePage } from "../../supervise/drive-page.ts";
import { TreePage } from "../../supervise/tree-page.ts";
import { DOWN, ENTER, ESC, RISKY, seated } from "./kit.ts";

async function aDay() {
  const s = seated();
  s.size.rows = 24;
  for (const n of range(48)) {
    const agent = await s.spawn({ name: `old${n}`, prompt: `Fix bug ${n * 7}`, model: "acme/big" });
    s.send(agent, { type: "exit", exit: { kind: "finished", output: "ok" } });
  }
  const lead = await s.spawn({ name: "lead", prompt: "Plan the migration", model: "acme/big" });
  const kid = await s.spawn({ name: "kid", prompt: "Move the Orders table", model: "acme/small" }, lead);
  s.send(lead, { type: "listen", request: 1, resting: true });
  s.send(kid, { type: "progress", progress: { activity: `$ ${"long ".repeat(40)}` } });
  await tick();
  return { ...s, kid };
}

test("the tree opens on the widget's first agent, whichever was viewed last, and each row has its task", async () => {
  const s = await aDay();
  s.board.memory.lastViewed = s.supervisor.find("old3");
  expect(s.widget().split("\n")[1]).toContain("lead/kid");
  s.screen.push(new TreePage(s.screen, false));
  expect(s.text()).toMatch(/old47 +done +Fix bug 329[^]*› └ ● kid +running +\$ long.* · Move the Orders/);
  expect(s.text(120)).toMatch(/old47 +done +Fix bug 329/);
  await s.press("\t");
  expect(s.text()).toMatch(/state +model[^]*lead +waiting +big[^]*kid +running +small/);
});

test("a filter keeps the matches and the agents above them, and esc clears it before it closes", async () => {
  const s = await aDay();
  s.screen.push(new TreePage(s.screen, false));
  await s.press("/", ..."oRDers SMALL".split(""));
  expect(s.text()).toMatch(/1 of 50 match.*\n +◌ lead.*\n › └ ● kid.*\n\n/);
  await s.press("x", ENTER);
  expect(s.text()).toMatch(/0 of 50 match.*\n\n/);
  await s.press("x", ENTER, ESC, "/", ..."done 329".split(""), ENTER, ENTER);
  expect([s.text().includes("main › old47"), s.kid.status]).toEqual([true, "running"]);
  await s.press(ESC, ESC);
  expect(s.text()).toMatch(/Agents · 48 of 50 · h hides/);
});

test("h hides what has ended, also what ends afterwards, but not a failure that the widget shows", async () => {
  const s = await aDay();
  s.screen.push(new TreePage(s.screen, false));
  await s.press("h");
  expect(s.text()).toMatch(/48 ended, hidden.*\n.*lead.*\n.*kid.*\n\n/);
  s.send(s.kid, { type: "exit", exit: { kind: "fatal", cause: "Broken" } });
  await tick();
  expect(s.text()).toMatch(/49 ended, hidden.*\n ›.*lead.*\n\n/);
  s.screen.replace(new TreePage(s.screen, false));
  expect(s.text()).toContain("› └ ✗ kid");
});

test("one answer reaches only the identical approvals that were named when the person asked for all", async () => {
  const s = seated();
  const ask = async (name, dialog = RISKY, spec = {}) => s.ask(await s.spawn({ name, ...spec }), dialog);
  const [a, b] = [await ask("a"), await ask("b")];
  const other = await ask("other", { ...RISKY, message: "rm -rf ~" });
  const elsewhere = await ask("elsewhere", RISKY, { config: { cwd: "/somewhere/else" } });
  s.screen.push(new DrivePage(s.screen, s.supervisor.find("a"), true));
  await s.press("\t");
  const late = await ask("late");
  expect(s.text()).toMatch(/Answering for all 2: also b\n/);
  await s.press(DOWN, ENTER);
  expect([a, b, other, elsewhere, late].map(({ answer }) => answer)).toEqual([false, false, "none", "none", "none"]);
});

test("a tool's result shows how the agents stood, and not what the model was told", () => {
  const s = seated();
  const context = { expanded: true, outputPad: 1 };
  const details = { seen: [{ name: "a", status: "paused", total: { cost: 0.5 } }] };
  const result = { content: [{ type: "text", text: "It does nothing until wait_for_agent resumes it." }], details };
  const lines = callRenderers(s.board, "check_agent").renderResult(result, context, s.board.theme, context).render(80);
  expect(stripTerminalSequences(lines.join("\n")).trim()).toBe("‖ a paused · $0.50");
});

test("a fan-out shares one line, but a call that failed, or whose id is used again, keeps its own", () => {
  const s = seated();
  const call = (n) => ({ type: "toolCall", id: `call_${n}`, name: "create_agent", arguments: { name: `a${n}` } });
  const drawn = (failed?) =>
    range(5).flatMap((n) => {
      const context = { expanded: false, outputPad: 0, toolCallId: call(n).id, isError: n === failed };
      const lines = callRenderers(s.board, "create_agent").renderCall(call(n).arguments, s.board.theme, context);
      return lines.render(80).map((line) => stripTerminalSequences(line));
    });
  s.board.noteMessage(reply(...range(5).map(call)));
  expect(drawn(3)).toEqual(["▸ start 5 agents · a0, a1, a2, a3, a4", "▸ start a3"]);
  s.board.noteMessage({ ...reply(call(2)), timestamp: 1 });
  expect(drawn()).toHaveLength(5);
});

test("a filter selects the agent of that name before one whose task mentions it", async () => {
  const s = seated();
  await s.spawn({ name: "lead", prompt: "Migrate the orders" });
  await s.spawn({ name: "orders", prompt: "Move the table" });
  s.screen.push(new TreePage(s.screen, false));
  await s.press("/", ..."orders".split(""));
  expect(s.text()).toMatch(/2 of 2 match[^]*› ● orders/);
});

test("a row that is too narrow for a question and a task shows the question, and the drive view counts who asks", async () => {
  const s = seated();
  const quiet = await s.spawn({ name: "a-name-as-long-as-may-be" });
  for (const name of ["x", "y", "z"]) await s.ask(await s.spawn({ name, prompt: "Clean up the whole build" }), RISKY);
  s.screen.push(new TreePage(s.screen, false));
  expect(s.text(120)).toMatch(/\? y +needs you Run it\? rm -rf bui… \$/);
  s.screen.push(new DrivePage(s.screen, quiet));
  expect(s.text()).toContain("? x, y and 1 more need you");
});

test("the drive view leaves out the advice in a refusal of one of pi's own tools", async () => {
  const s = seated();
  const agent = await s.spawn({ name: "a" });
  const [call, result] = toolTurn("1", "", "bash", { command: "cat /repo/x" }, useInstead("/repo/x", "/tree/x"));
  s.say(agent, [call, { ...result, isError: true }]);
  s.screen.push(new DrivePage(s.screen, agent));
  expect(s.text()).toContain("Not run: /repo/x is in the checkout");
  expect(s.text()).not.toMatch(/instead|agent-notice/);
});
