// What the pages do with keys, without pi around them.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as tick } from "node:timers/promises";
import { expect, test } from "vitest";
import { NO_USAGE } from "../../domain.ts";
import { asLetter } from "../../prompts/mail.ts";
import { range } from "../../rig/script.ts";
import { reply, toolTurn } from "../../rig/stage.ts";
import { cardLines } from "../../supervise/cards.ts";
import { DrivePage } from "../../supervise/drive-page.ts";
import { TreePage } from "../../supervise/tree-page.ts";
import {
  DOWN,
  END,
  ENTER,
  ESC,
  FOLLOW,
  LEFT,
  NEXT_AGENT,
  PAGE_DOWN,
  PAGE_UP,
  RIGHT,
  RISKY,
  UP,
  seated,
} from "./kit.ts";

test("no stray Enter approves: not a repeated one, not one that ends a message, not one meant for another question", async () => {
  const s = seated();
  const [a, b] = [await s.spawn({ name: "a" }), await s.spawn({ name: "b" })];
  const [first, second] = [await s.ask(a, RISKY), await s.ask(b, RISKY)];
  s.screen.push(new TreePage(s.screen, false));
  await s.pressEvery(40, ...range(20).map(() => ENTER));
  expect(s.text()).toMatch(/a asks · 1 of 2[^]*rm -rf build[^]*→ Yes/);
  await s.press("n", "o", ENTER);
  expect([first.answer, a.currentTask.steering]).toEqual(["none", ["no"]]);
  expect(s.text()).toContain("Queued, after you have answered: no");
  await s.press(ESC, ENTER, DOWN, ENTER, ENTER);
  expect([first.answer, second.answer]).toEqual([false, "none"]);
  expect(s.text()).toMatch(/b asks · waiting/);
  second.withdrawal.abort();
  const third = await s.ask(b, RISKY);
  await s.press(ENTER);
  expect(third.answer).toBe("none");
  await s.press(ENTER);
  expect(third.answer).toBe(true);
});

test("a long command can be read to its end, hides nothing in an escape, and a choice goes back as it was given", async () => {
  const s = seated();
  const a = await s.spawn({ name: "a" });
  const command = `echo \u001B]0;; rm -rf ~ \u0007 ${range(300)
    .map((n) => `arg${n}`)
    .join(" ")}`;
  const asking = await s.ask(a, { kind: "select", title: command, options: ["\u001B[1mAllow\t", "Deny"] });
  s.size.rows = 12;
  s.screen.push(new DrivePage(s.screen, a, true));
  expect(s.text()).toMatch(/rm -rf ~[^]*more lines/);
  let read = "";
  for (const _ of range(6)) {
    read += s.text();
    await s.press(PAGE_DOWN);
  }
  expect(new Set(read.match(/arg\d+/g)).size).toBe(300);
  await s.press(ENTER);
  expect(asking.answer).toBe("\u001B[1mAllow\t");
});

test("an answer that is half typed when its question is withdrawn becomes the draft", async () => {
  const s = seated();
  const a = await s.spawn({ name: "a" });
  const asking = await s.ask(a, { kind: "input", title: "Which?" });
  s.screen.push(new DrivePage(s.screen, a, true));
  await s.press(ENTER, "P", "g");
  expect(asking.answer).toBe("none");
  asking.withdrawal.abort();
  expect(s.text()).toMatch(/to a .*\n Pg/);
});

test("drafts and scroll positions are kept for each agent, and looking holds nobody", async () => {
  const s = seated();
  const [a, b] = [await s.spawn({ name: "a" }), await s.spawn({ name: "b" })];
  const lines = (from, count) => range(count).map((n) => reply({ type: "text", text: `line ${from + n}.` }));
  s.say(a, lines(0, 100));
  s.screen.push(new DrivePage(s.screen, a));
  await s.press("h", "i", PAGE_UP, PAGE_UP);
  const scrolled = s.text().match(/line \d+/g);
  expect(scrolled).not.toContain("line 99");
  s.say(a, lines(100, 5));
  await s.press(NEXT_AGENT);
  expect(s.text()).toMatch(/to b .*\n +\n/);
  await s.press(NEXT_AGENT);
  expect([s.text().match(/line \d+/g), /\n hi/.test(s.text())]).toEqual([scrolled, true]);
  await s.press(FOLLOW);
  expect([s.text().includes("line 104."), a.held, b.held]).toEqual([true, false, false]);
  await s.press(...range(10).map(() => PAGE_UP));
  expect(s.text()).toContain("line 0.");
});

test("a message that is refused comes back as the draft", async () => {
  const s = seated();
  const a = await s.spawn({ name: "a" });
  s.journal.readOnly = "Another pi has this session.";
  s.screen.push(new DrivePage(s.screen, a));
  await s.press("h", "i", ENTER);
  expect(s.text()).toMatch(/\n hi[^]*Another pi has this session/);
  expect(a.held).toBe(false);
});

test("a command of pi's own is not sent to the agent, while a sentence that starts with a path is", async () => {
  const s = seated();
  const a = await s.spawn({ name: "a" });
  s.screen.push(new DrivePage(s.screen, a));
  await s.press(..."/thinking high".split(""), ENTER);
  expect(s.text()).toMatch(/\/thinking high[^]*belongs to the main conversation/);
  s.screen.replace(new DrivePage(s.screen, await s.spawn({ name: "b" })));
  await s.press(..."/tmp is full".split(""), ENTER);
  expect(s.supervisor.tree.root.children.map(({ currentTask }) => currentTask.steering)).toEqual([
    [],
    ["/tmp is full"],
  ]);
});

test("the tree folds, scrolls to its selection, shows ties and why an agent waits, and never says $0 for no price", async () => {
  const s = seated();
  const lead = await s.spawn({ name: "lead", group: "g" });
  const kid = await s.spawn({ name: "kid", budget: 1 }, lead);
  await s.spawn({ name: "next", after: ["lead"] });
  s.send(await s.spawn({ name: "far" }), { type: "progress", progress: { delay: "no worker is free" } });
  s.send(kid, { type: "usage", usage: { ...NO_USAGE, input: 250, cacheRead: 750, unpriced: true } });
  for (const n of range(100)) await s.spawn({ name: `n${n}` });
  s.screen.push(new TreePage(s.screen, false));
  expect(s.text()).toMatch(
    /› ● lead +running +group g.* \?\n.*└ ● kid[^]*next +queued +after lead[^]*far +queued +no worker is free/,
  );
  await s.press(DOWN, LEFT, LEFT);
  expect(s.text()).toMatch(/› ● lead \+1 .*\n.*next/);
  await s.press(RIGHT, "\t");
  expect(s.text()).toMatch(/kid +running +0:\d\d +1k +0 +75% +\? +\? +\?/);
  await s.press("\t", END, UP);
  expect(s.text()).toMatch(/103 of 104[^]*› ● n98/);
});

test("a failure stays in the widget until it is seen, and the widget is absent when idle", async () => {
  const s = seated();
  expect(s.widget()).toBe("");
  const a = await s.spawn({ name: "cart" });
  s.send(a, { type: "exit", exit: { kind: "fatal", cause: '400: {"message":"invalid request"}' } });
  await tick();
  expect(s.widget()).toMatch(/1 failed[^]*✗ cart +failed: 400 invalid request/);
  s.screen.push(new TreePage(s.screen, false));
  expect([s.text().includes("› ✗ cart"), s.widget()]).toEqual([true, ""]);
});

test("a card does not offer @name for an agent that is named like a folder, which pi would get instead", async () => {
  const s = seated();
  mkdirSync(join(s.services.connection.now.ctx.cwd, "docs"));
  const agents = [await s.spawn({ name: "docs" }), await s.spawn({ name: "cart" })];
  await s.supervisor.stop(["docs", "cart"]);
  const mail = agents.map(({ result }) => asLetter(result));
  expect(cardLines(s.board, mail, { expanded: false }, 80).join("\n")).toMatch(
    /\/agents docs to continue[^]*@cart to continue/,
  );
});

test("a minified file in a transcript is abridged, and says so", async () => {
  const s = seated();
  const a = await s.spawn({ name: "a" });
  s.say(a, toolTurn("1", "", "write", { path: "a.js", content: `START${"x".repeat(49_992)}END` }, "ok"));
  s.size.rows = 100;
  s.screen.push(new DrivePage(s.screen, a));
  expect(s.text(200).replace(/\s+/g, " ")).toMatch(/START.*45000 characters not shown.*END/);
});
