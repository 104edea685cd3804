import { expect, test } from "vitest";
import { dollars, journalOf, puppets } from "./puppets.ts";

const kept = (p, parent = p.supervisor.tree.root) => parent.children.map(({ name }) => name);

async function finish(p, name: string, spec = {}, parent?: string) {
  const agent = await p.spawn(name, spec, parent);
  (await p.link(name).permit({ prompt: dollars(0), reply: dollars(0.25) })).done(dollars(0.25));
  await p.exit(name);
  return agent;
}

test("only delivered agents are forgotten, oldest first, and their spend and calls still count", async () => {
  const p = puppets({ keepSettled: 1, limits: { maxBudget: 1 } });
  for (const name of ["unread", "a", "b", "c"]) await finish(p, name);
  await p.supervisor.wait(["a", "b", "c"]);
  expect([kept(p), p.supervisor.tree.calls]).toEqual([["unread", "c"], 4]);
  await expect(p.spawn("d")).rejects.toMatchObject({ code: "maxBudget" });
  await expect(p.supervisor.message("agent-2", "more")).rejects.toMatchObject({ code: "unknownAgent" });
});

test("an agent stays while it is continued, while a step needs it, and while its parent may spawn its key again", async () => {
  const p = puppets({ keepSettled: 0 });
  const parent = await p.spawn("parent");
  await finish(p, "keyed", { key: "k" }, "parent");
  await finish(p, "plain", {}, "parent");
  await p.supervisor.wait(undefined, { as: parent.id });
  expect(kept(p, parent)).toEqual(["keyed"]);

  await finish(p, "continued");
  await p.supervisor.message("continued", "more");
  p.read();
  await finish(p, "source");
  const taken = p.supervisor.rootMail.take().map(({ id }) => id);
  await p.spawn("step", { after: ["source", "continued"] });
  p.supervisor.rootMail.confirm(taken);
  await p.clock.run(0);
  await p.exit("continued");
  expect(p.link("step").start.inputs.map(({ name }) => name)).toEqual(["source", "continued"]);

  for (const name of ["step", "parent"]) await p.exit(name);
  await p.supervisor.wait();
  expect([kept(p), p.supervisor.tree.size]).toEqual([[], 1]);
});

test("a parent that never settles keeps its newest keyed children, and of the others only the keys", async () => {
  const options = { journal: journalOf(), keepSettled: 10, limits: { maxCalls: Infinity } };
  const p = puppets(options);
  const parent = await p.spawn("parent");
  for (let job = 0; job < 1500; job++) {
    await p.supervisor.wait([await finish(p, "job", { key: `job-${job}` }, "parent")], { as: parent.id });
  }
  await p.supervisor.pause();

  for (const journal of [options.journal, journalOf(p.supervisor.tree.checkpoint(0))]) {
    const next = puppets({ ...options, journal });
    next.supervisor.resume();
    expect(kept(next, next.supervisor.find("parent"))).toHaveLength(1010);
    await expect(next.spawn("again", { key: "job-489" }, "parent")).rejects.toMatchObject({ code: "forgotten" });
    expect(await next.spawn("again", { key: "job-490" }, "parent")).toMatchObject({ name: "job", status: "done" });
    await next.exit("parent");
    expect([next.supervisor.tree.size, next.supervisor.tree.keys.forgottenCount]).toEqual([12, 0]);
  }
});

test("a compacted journal stays short, and gives back the tree, its mail, its keys, its spend and its ids", async () => {
  const journal = journalOf();
  const options = { journal, keepSettled: 2, limits: { maxCalls: Infinity } };
  const p = puppets(options);
  await p.spawn("live");
  const unread = await finish(p, "unread", { key: "k" });
  await p.supervisor.message("live", "read me later");
  for (let round = 0; round < 1200; round++) await p.supervisor.wait([await finish(p, "short")]);
  await p.supervisor.pause();
  expect(journal.events.length).toBeLessThan(4000);

  const next = puppets(options);
  expect(next.supervisor.snapshot()).toEqual(p.supervisor.snapshot());
  expect([next.supervisor.tree.root.total.cost, next.supervisor.tree.calls]).toEqual([1201 / 4, 1202]);
  expect([(await next.spawn("again", { key: "k" })).id, (await next.spawn("new")).id]).toEqual([
    unread.id,
    "agent-1203",
  ]);
  next.supervisor.resume();
  await next.clock.run(0);
  expect(next.link("live").start).toMatchObject({ resume: true, mail: [{ text: "read me later" }] });
  expect(next.read()).toMatchObject([{ name: "unread" }]);
});

test("a checkpoint knows which results are kept for a step, and which go to the parent after all", async () => {
  const p = puppets();
  for (const name of ["promised", "spilled"]) await p.spawn(name);
  await p.spawn("step", { after: ["promised", "spilled"] });
  await p.spawn("broken", { after: ["spilled"] });
  for (const name of ["promised", "spilled"]) await p.exit(name);
  await p.exit("broken", { kind: "fatal" });
  const next = puppets({ journal: journalOf(p.supervisor.tree.checkpoint(0)) });
  expect(next.read().map(({ name }) => name)).toEqual(["spilled", "broken"]);
});

test("a compacted journal keeps the order of delivery, so a long job is not the first to be forgotten", async () => {
  const p = puppets({ keepSettled: 2 });
  for (const name of ["long", "short"]) await finish(p, name);
  for (const name of ["short", "long"]) await p.supervisor.wait([name]);
  const journal = journalOf(p.supervisor.tree.checkpoint(0));
  expect(kept(puppets({ journal, keepSettled: 1 }))).toEqual(["long"]);
});
