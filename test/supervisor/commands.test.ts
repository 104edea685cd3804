import { expect, test } from "vitest";
import { dollars, journalOf, puppets } from "./puppets.ts";

const TURN = { prompt: dollars(0), reply: dollars(0.01) };
const refusal = (code: string, message = /./) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

test("an agent gets exactly maxTurns turns, and failed requests and those that are no turn do not count", async () => {
  const p = puppets();
  const a = await p.spawn("a", { maxTurns: 2 });
  (await p.link("a").permit(TURN)).done(dollars(0.01), { failed: true });
  for (const turn of [true, false, true, false]) (await p.link("a").permit({ ...TURN, turn })).done(dollars(0.01));
  await expect(p.link("a").permit(TURN)).rejects.toThrow("Cancelled");
  await p.clock.run(0);
  expect(a.result).toMatchObject({ status: "stopped", reason: "max_turns" });
});

test("an agent reaches its descendants, and no other agent by id or by name", async () => {
  const p = puppets();
  const parent = await p.spawn("parent");
  const [a, sibling] = [await p.spawn("a", {}, "parent"), await p.spawn("sibling", {}, "parent")];
  const nephew = await p.spawn("nephew", {}, "sibling");
  const as = a.id;
  for (const other of [p.supervisor.tree.root, parent, a, sibling, nephew].flatMap(({ id, name }) => [id, name])) {
    const unknown = refusal("unknownAgent");
    await expect(p.supervisor.message(other, "hello", { as })).rejects.toEqual(unknown);
    await expect(p.supervisor.stop([other], { as })).rejects.toEqual(unknown);
    await expect(p.supervisor.wait([other], { as })).rejects.toEqual(unknown);
    expect(() => p.supervisor.spawn({ prompt: "x", after: [other] }, { as })).toThrow(unknown);
  }
  expect(p.supervisor.find(nephew.id, { as: parent.id })).toBe(nephew);
});

test("pause ends every run, settles nothing, refuses commands, and leaves agents for the next supervisor", async () => {
  const journal = journalOf();
  const p = puppets({ journal, limits: { maxRunning: 2 } });
  const agents = [await p.spawn("a"), await p.spawn("child", {}, "a"), await p.spawn("queued")];
  let isPaused = false;
  void p.supervisor.pause().then(() => (isPaused = true));
  await p.clock.run(0);
  expect([isPaused, p.link("a").signal.aborted, p.link("child").signal.aborted]).toEqual([true, true, true]);
  expect([agents.map(({ status }) => status), p.runsOf("queued")]).toEqual([["paused", "paused", "paused"], []]);
  await expect(p.spawn("late")).rejects.toEqual(refusal("closed"));
  await expect(p.supervisor.message("a", "more")).rejects.toEqual(refusal("closed"));

  const next = puppets({ journal });
  next.supervisor.resume();
  await next.clock.run(0);
  expect(["a", "child", "queued"].map((name) => next.link(name).start.resume)).toEqual([true, true, false]);
});

test("disposal and an aborted signal stop agents", async () => {
  const p = puppets();
  const abort = new AbortController();
  const [a, b] = [p.supervisor.spawn({ prompt: "x" }, { signal: abort.signal }), await p.spawn("b")];
  abort.abort();
  await p.clock.run(0);
  expect([a.status, b.status]).toEqual(["stopped", "running"]);
  await p.supervisor[Symbol.asyncDispose]();
  expect(b.status).toBe("stopped");
});

test("a stop says who ordered it", async () => {
  const p = puppets();
  const a = await p.spawn("a");
  await p.supervisor.stop(["a"], { stoppedBy: "person" });
  expect(a.result).toMatchObject({ reason: "terminated", stoppedBy: "person" });
});

test("a limit's message calls it by its label, and by default by its key", async () => {
  const p = puppets({ limits: { maxDepth: 0 } });
  await expect(p.spawn("a")).rejects.toEqual(refusal("maxDepth", /\(maxDepth\)/));
  p.supervisor.setLimits({ maxCalls: 0 }, { maxCalls: "CALLS" });
  await expect(p.spawn("a")).rejects.toEqual(refusal("maxCalls", /\(CALLS\)/));
  expect(() => p.supervisor.setLimits({ maxCalls: -1 }, { maxCalls: "CALLS" })).toThrow(
    refusal("invalid", /^CALLS must/),
  );
  expect(() => p.supervisor.setLimits({ maxcalls: 1 })).toThrow(refusal("invalid", /not a limit/));
});

test("a full mailbox refuses the next message", async () => {
  const p = puppets();
  await p.spawn("a");
  for (let sent = 0; sent < 1000; sent++) await p.supervisor.message("a", "more");
  await expect(p.supervisor.message("a", "more")).rejects.toEqual(refusal("mailboxFull"));
});

test("the root's mail is owed until it is confirmed, and muted mail wakes nobody", async () => {
  const p = puppets();
  const { supervisor } = p;
  await p.spawn("a");
  await p.exit("a");
  const ids = supervisor.rootMail.take().map(({ id }) => id);
  expect([ids.length, supervisor.rootMail.isDue(), supervisor.rootMail.take()]).toEqual([1, false, []]);
  supervisor.rootMail.putBack(ids);
  expect(supervisor.rootMail.isDue()).toBe(true);
  supervisor.rootMail.mute();
  expect([supervisor.rootMail.isDue(), supervisor.rootMail.take().length]).toEqual([false, 1]);
  supervisor.rootMail.confirm(ids);
  supervisor.rootMail.putBack(ids);
  expect(supervisor.unreadMail(supervisor.tree.root)).toEqual([]);
});

test("a host's rules say which facts go on a result, last one task, and keep changes from the ancestors", async () => {
  const p = puppets({ factRules: { inResult: ["copy"], perTask: ["mood"], ownFiles: "copy" } });
  const parent = await p.spawn("parent");
  const [apart] = [await p.spawn("apart", {}, "parent"), await p.spawn("beside", {}, "parent")];
  p.link("apart").send({ type: "noted", facts: { copy: "/copy", mood: "tired" } });
  for (const name of ["apart", "beside"]) {
    p.link(name).send({ type: "changed", file: { path: name, added: 1, removed: 0 } });
  }
  await p.supervisor.stop(["parent"]);
  expect(parent.result.files.map(({ path }) => path)).toEqual(["beside"]);
  expect([apart.result.copy, apart.result.mood]).toEqual(["/copy", undefined]);
  await p.supervisor.message("apart", "more");
  expect(apart.facts).toEqual({ copy: "/copy" });
});

test("an agent that has ended spawns nothing, and `after` takes only siblings", async () => {
  const p = puppets();
  await p.spawn("a");
  await p.spawn("below", {}, "a");
  await expect(p.spawn("b", { after: ["below"] })).rejects.toEqual(refusal("invalid", /of the same parent/));
  await p.supervisor.stop(["a"]);
  await expect(p.spawn("late", {}, "a")).rejects.toEqual(refusal("ended"));
});

test("the end of a run aborts the calls that it left open", async () => {
  const signals = [];
  const p = puppets({ serve: (_caller, _name, _args, signal) => new Promise(() => signals.push(signal)) });
  await p.spawn("a");
  void p.link("a").call("slow", {});
  await p.exit("a");
  expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
});

test("a provider's cap queues its own agents and no others", async () => {
  const p = puppets({ limits: { providerLimits: { acme: 1 } } });
  const agents = [];
  for (const model of ["acme/a", "acme/b", "other/c"]) agents.push(await p.spawn(model, { model }));
  expect(agents.map(({ status }) => status)).toEqual(["running", "queued", "running"]);
});

test("a question does not outlive the process whose call waited for the answer", async () => {
  const journal = journalOf();
  const p = puppets({ journal });
  void p.supervisor.ask(await p.spawn("a"), "which?");
  expect(p.supervisor.rootMail.isDue()).toBe(true);
  expect(puppets({ journal }).supervisor.rootMail.take()).toEqual([]);
});
