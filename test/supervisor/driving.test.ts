import { expect, test } from "vitest";
import { dollars, journalOf, puppets } from "./puppets.ts";

const textsOf = (letters) => letters.map(({ text }) => text);

test("an interrupted agent is told once to go on, and only when it is let go", async () => {
  const p = puppets();
  const agent = await p.spawn("a");
  p.supervisor.driving.interrupt(agent);
  p.supervisor.driving.interrupt(agent);
  const resting = p.link("a").mail(true);
  await p.clock.run(0);
  expect(agent.status).toBe("idle");
  p.supervisor.driving.hold(agent, false);
  expect(await resting).toMatchObject([{ notice: { kind: "letGo" } }]);
});

test("the reminder outlasts a pause, but neither a hand-back nor the agent's end", async () => {
  const journal = journalOf();
  const p = puppets({ journal });
  const [handed, paused] = [await p.spawn("handed"), await p.spawn("paused")];
  for (const agent of [handed, paused]) p.supervisor.driving.interrupt(agent);
  p.supervisor.driving.handBack(handed);
  await p.clock.run(0);
  expect([handed.status, p.supervisor.unreadMail(handed)]).toEqual(["done", []]);
  await p.supervisor.pause();

  const next = puppets({ journal });
  next.supervisor.resume();
  await next.clock.run(0);
  expect(next.link("paused").start.mail).toMatchObject([{ notice: { kind: "letGo" } }]);
});

test("quiet mail joins a turn, and starts none", async () => {
  const p = puppets();
  const agent = await p.spawn("a");
  p.supervisor.notify(agent, "first", { quiet: true });
  expect(textsOf(await p.link("a").mail())).toEqual(["first"]);
  p.supervisor.notify(agent, "second", { quiet: true });
  expect(await p.link("a").mail(true)).toEqual([]);
  await p.exit("a");
  expect([agent.status, p.runsOf("a").length]).toEqual(["done", 1]);
  await p.supervisor.message("a", "more");
  await p.clock.run(0);
  expect(textsOf(p.link("a").start.mail)).toEqual(["second", "more"]);
});

test("a switch of model takes hold at the next turn, loses no mail, is no restart, and is stored", async () => {
  const journal = journalOf();
  const p = puppets({ journal });
  const agent = await p.spawn("a", { model: "acme/big" });
  p.supervisor.driving.switchModel(agent, "acme/small");
  await p.supervisor.message("a", "hello");
  await p.clock.run(0);
  expect(p.link("a").signal.aborted).toBe(false);
  await expect(p.link("a").mail()).rejects.toThrow("Cancelled");
  await p.clock.run(0);
  expect(p.link("a").start).toMatchObject({ model: "acme/small", resume: true, mail: [{ text: "hello" }] });
  expect(agent.currentTask.restarts).toBe(0);

  p.supervisor.driving.switchModel(agent, "acme/tiny");
  await p.exit("a");
  expect([agent.status, p.runsOf("a").length]).toEqual(["done", 2]);
  expect(puppets({ journal }).supervisor.find("a").model).toBe("acme/tiny");
});

test("a switch of model ends the wait for a rate limit, with a run and without", async () => {
  const p = puppets();
  const refused = await p.spawn("refused", { model: "acme/big" });
  const permit = await p.link("refused").permit({ prompt: dollars(0), reply: dollars(0) });
  permit.refused({ kind: "rate_limit", cause: "429", retryAfterMs: 60_000 }).catch(() => {});
  const unstarted = await p.spawn("unstarted", { model: "acme/big" });
  expect([refused.on, unstarted.on]).toEqual(["rate_limit", "rate_limit"]);
  for (const agent of [refused, unstarted]) p.supervisor.driving.switchModel(agent, "other/big");
  await p.clock.run(0);
  expect(["refused", "unstarted"].map((name) => p.link(name).start.model)).toEqual(["other/big", "other/big"]);
});

test("the host's own data reaches a run, if there is one", async () => {
  const heard = [];
  const p = puppets({ runner: () => (message) => void heard.push(message), limits: { maxRunning: 1 } });
  const agents = [await p.spawn("running"), await p.spawn("queued")];
  expect(agents.map((agent) => p.supervisor.driving.sendDetail(agent, 7))).toEqual([true, false]);
  await p.clock.run(0);
  expect(heard).toEqual([{ type: "detail", detail: 7 }]);
});
