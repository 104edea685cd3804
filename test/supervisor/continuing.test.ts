import { expect, test } from "vitest";
import { dollars, puppets } from "./puppets.ts";

const FAILED = { kind: "fatal", cause: "400" } as const;
const statuses = (p, ...names: string[]) => names.map((name) => p.supervisor.find(name).status);
const texts = (letters) => letters.map(({ text }) => text);

function journaled(events = [], options = {}) {
  const append = (event) => events.push(JSON.parse(JSON.stringify(event)));
  return { events, ...puppets({ journal: { read: () => [...events], append }, ...options }) };
}

async function chain(p) {
  await p.spawn("a");
  await p.spawn("b", { after: ["a"] });
  await p.spawn("c", { after: ["b"] });
}

async function turn(p, name: string, cost = 0) {
  const permit = await p.link(name).permit({ prompt: dollars(0), reply: dollars(0) });
  permit.done(dollars(cost));
  return texts(await p.link(name).mail());
}

test("continuing a failed step restarts the steps after it, each time, across replays and at no cost in calls", async () => {
  const first = journaled();
  await chain(first);
  await first.exit("a", FAILED);
  const second = journaled([...first.events]);
  await second.supervisor.message("a", "again");
  await second.clock.run(0);
  expect(statuses(second, "a", "b", "c")).toEqual(["running", "queued", "queued"]);

  const p = journaled([...second.events]);
  p.supervisor.resume();
  await p.clock.run(0);
  await p.exit("a", FAILED);
  expect([statuses(p, "b", "c"), p.runsOf("b")]).toEqual([["stopped", "stopped"], []]);
  await p.supervisor.message("a", "once more");
  await p.clock.run(0);
  p.read();
  for (const name of ["a", "b", "c"]) await p.exit(name);
  expect(p.link("b").start).toMatchObject({ resume: false, inputs: [{ output: "answer of a" }] });
  expect(p.read()).toMatchObject([{ name: "c", status: "done" }]);
  expect(p.supervisor.tree.calls).toBe(5);
});

test("a step that is still being stopped is restarted too", async () => {
  const p = puppets({ finalize: async (_agent, outcome) => (await p.clock.sleep(10), outcome) });
  await chain(p);
  await p.exit("a", FAILED);
  await p.clock.run(15);
  const continued = p.supervisor.message("a", "again");
  await p.clock.run(100);
  await continued;
  expect(statuses(p, "a", "b", "c")).toEqual(["running", "queued", "queued"]);
});

test("a join waits for its last broken source to be continued, and a step that was terminated stays so", async () => {
  const p = puppets();
  await p.spawn("a");
  await p.spawn("b");
  await p.spawn("join", { after: ["a", "b"] });
  await p.spawn("unwanted", { after: ["a"] });
  await p.supervisor.stop(["unwanted"]);
  await p.exit("a", FAILED);
  await p.exit("b", { kind: "loop" });
  await p.supervisor.message("a", "again");
  expect(statuses(p, "join", "unwanted")).toEqual(["stopped", "stopped"]);
  await p.supervisor.message("b", "again");
  expect(statuses(p, "join", "unwanted")).toEqual(["queued", "stopped"]);
});

test("a result names the limit that made the agent wrap up, and a continuation is told that it was raised", async () => {
  const first = journaled();
  await first.spawn("a", { maxTurns: 3 });
  expect([await turn(first, "a"), await turn(first, "a")]).toEqual([[], [expect.stringMatching(/turn limit/)]]);
  await first.exit("a");
  const p = journaled([...first.events]);
  expect(p.read()).toMatchObject([{ status: "done", wrappedUp: "turn" }]);
  await p.supervisor.message("a", "more");
  await p.clock.run(0);
  expect(texts(p.link("a").start.mail)).toEqual(["more", expect.stringMatching(/turn limit has been raised/)]);
  await p.exit("a");
  expect(p.read()[0].wrappedUp).toBeUndefined();
});

test("extra dollars are told once to the agent and to its warned descendants, who can be warned again", async () => {
  const p = puppets();
  await p.spawn("a", { budget: 1 });
  await p.spawn("child", {}, "a");
  const [near, raised] = [expect.stringMatching(/budget limit is near/), expect.stringMatching(/budget.*raised/)];
  expect([await turn(p, "child", 0.5), await turn(p, "a", 0.3)]).toEqual([[near], [near]]);
  expect(await turn(p, "child", 0.01)).toEqual([]);
  await p.supervisor.message("a", "go on", { budget: 9 });
  expect([await turn(p, "a"), await turn(p, "a"), await turn(p, "child")]).toEqual([["go on", raised], [], [raised]]);
  expect(await turn(p, "child", 8)).toEqual([near]);
});

test("a wait returns no question of an agent that is being stopped", async () => {
  const p = puppets();
  const a = await p.spawn("a");
  const asked = p.supervisor.ask(a, "which?", p.link("a").signal).catch(() => "cancelled");
  void p.supervisor.stop(["a"]);
  const { letters } = await p.supervisor.claim(["a"], { onQuestion: "interrupt" });
  expect([letters, await asked]).toMatchObject([[{ kind: "result" }], "cancelled"]);
});

test("a result's files cover every continuation of a descendant, but not another worktree", async () => {
  const p = puppets({ factRules: { ownFiles: "worktree" } });
  const write = (name, path) => p.link(name).send({ type: "changed", file: { path, added: 1, removed: 0 } });
  await p.spawn("a");
  await p.spawn("b", {}, "a");
  await p.spawn("apart", {}, "a");
  p.link("apart").send({ type: "noted", facts: { worktree: { branch: "x" } } });
  for (const [name, path] of [
    ["a", "one"],
    ["b", "one"],
    ["apart", "hidden"],
  ])
    write(name, path);
  await p.exit("b");
  await p.supervisor.message("b", "more");
  await p.clock.run(0);
  write("b", "two");
  await p.supervisor.stop(["a"]);
  expect(p.read()[0].files).toMatchObject([
    { path: "one", added: 2 },
    { path: "two", added: 1 },
  ]);
});

test("a stop names its cap, and an agent that another's cap stopped goes on without extra dollars", async () => {
  const p = puppets({ limits: { maxBudget: 1 } });
  const agent = await p.spawn("a", { budget: 5 });
  const estimate = { prompt: dollars(0), reply: dollars(1) };
  (await p.link("a").permit(estimate)).done(dollars(1));
  await expect(p.link("a").permit(estimate)).rejects.toThrow("Cancelled");
  await p.clock.run(0);
  expect(agent.result.cap).toEqual({ key: "maxBudget", limit: 1, owner: "main" });
  p.supervisor.setLimits({ maxBudget: 10 });
  expect(await p.supervisor.message("a", "more")).toBe("continued");
});

test("a continued agent can wait for a result that it had ended without reading", async () => {
  const p = puppets();
  const parent = await p.spawn("parent");
  await p.spawn("child", {}, "parent");
  await p.exit("child");
  await p.supervisor.stop([parent]);
  await p.supervisor.message(parent, "more");
  for (const _ of [1, 2]) p.supervisor.returnResult(parent, parent.result.unread[0]);
  expect(await p.supervisor.wait(undefined, { as: parent.id })).toMatchObject([{ name: "child" }]);
  expect(p.supervisor.unreadMail(parent).filter(({ kind }) => kind === "result")).toEqual([]);
});

test("a muted letter wakes nobody, and the others still do", async () => {
  const p = puppets();
  const [muted] = [await p.spawn("muted"), await p.spawn("heard")];
  p.supervisor.subscribe(
    (event) => event.id === muted.id && event.letter && p.supervisor.rootMail.mute([event.letter]),
  );
  await p.exit("muted");
  await p.clock.run(1000);
  expect(p.wakes).toEqual([]);
  await p.exit("heard");
  expect([p.wakes.length, p.read().length]).toEqual([1, 2]);
});

test("an agent is reopened with no message, whatever is used up, and keeps what is noted of it", async () => {
  const p = puppets({ limits: { maxCalls: 1 } });
  const agent = await p.spawn("a", { budget: 1 });
  expect(() => p.supervisor.reopen(agent)).toThrow("has not ended");
  (await p.link("a").permit({ prompt: dollars(0), reply: dollars(1) })).done(dollars(1));
  await p.exit("a");
  p.supervisor.note(agent, { wish: "land" });
  p.supervisor.reopen(agent);
  await p.clock.run(0);
  expect(p.link("a").start).toMatchObject({ resume: true, mail: [] });
  await p.exit("a", "again");
  expect([agent.result.output, agent.facts, p.supervisor.tree.calls]).toEqual(["again", { wish: "land" }, 1]);
});
