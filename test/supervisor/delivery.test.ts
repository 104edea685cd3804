import { expect, test, vi } from "vitest";
import { puppets } from "./puppets.ts";

const names = (results) => results.map(({ name }) => name);

test("a result wakes at once when nothing else is live, and otherwise after a lull that ends within a second", async () => {
  const p = puppets({ limits: { maxRunning: 50 } });
  for (let i = 0; i < 31; i++) await p.spawn(`a${i}`);
  await p.exit("a0");
  await p.clock.run(300);
  expect([p.wakes, names(p.read())]).toEqual([[200], ["a0"]]);
  for (let i = 1; i <= 25; i++) {
    await p.exit(`a${i}`);
    await p.clock.run(40);
  }
  expect([p.wakes, p.read().length]).toEqual([[200, 1300], 25]);
  for (let i = 26; i < 31; i++) await p.exit(`a${i}`);
  expect(p.wakes).toEqual([200, 1300, 1300]);
});

test("a letter that was taken but not confirmed is owed again, and a muted one wakes nobody", async () => {
  const p = puppets();
  const { supervisor } = p;
  await p.spawn("a");
  await p.exit("a");
  const taken = supervisor.rootMail.take().map(({ id }) => id);
  expect([taken.length, supervisor.rootMail.take().length]).toEqual([1, 0]);
  supervisor.rootMail.mute();
  supervisor.rootMail.putBack(taken);
  expect([supervisor.rootMail.isDue(), names(p.read()), p.read()]).toEqual([false, ["a"], []]);
});

test("a wait that times out or is cancelled leaves the agent running and its result owed", async () => {
  const p = puppets();
  const a = await p.spawn("a");
  const cancel = new AbortController();
  const waits = [
    p.supervisor.wait(["a"], { timeoutMs: 10 }),
    p.supervisor.wait(["a"], { signal: cancel.signal }).catch(() => "cancelled"),
  ];
  cancel.abort();
  await p.clock.run(10);
  expect([await Promise.all(waits), a.status]).toEqual([[[], "cancelled"], "running"]);
  await p.exit("a");
  expect(names(p.read())).toEqual(["a"]);
});

test("waiting for a grandchild does not keep its parent from the result", async () => {
  const p = puppets();
  await p.spawn("a");
  await p.spawn("b", {}, "a");
  await p.spawn("c", {}, "a");
  void p.supervisor.wait(["b", "c"]);
  const mail = p.link("a").mail(true);
  await p.exit("b");
  await p.clock.run(200);
  expect(await mail).toMatchObject([{ result: { name: "b" } }]);
});

test("inputs reach the parent only if a dependent does not end done", async () => {
  const p = puppets();
  await p.spawn("a");
  await p.spawn("b", { after: ["a"] });
  await p.spawn("c", { after: ["b"] });
  await p.spawn("d", { after: ["c"] });
  await p.exit("a");
  await p.exit("b");
  expect([names(p.link("c").start.inputs), p.read()]).toEqual([["b"], []]);
  await p.exit("c", { kind: "fatal", cause: "400" });
  expect(p.read().map(({ name, reason }) => `${name} ${reason}`)).toEqual(["b finished", "c fatal", "d dependency"]);
  expect(p.runsOf("d")).toEqual([]);
});

test("a group waits for its last live member, but not for a held one", async () => {
  const p = puppets();
  for (const name of ["a", "b", "c"]) await p.spawn(name, { group: "g" });
  await p.exit("a");
  await p.exit("b");
  await p.clock.run();
  expect([p.wakes, p.read()]).toEqual([[], []]);
  p.supervisor.driving.hold(p.supervisor.find("c"), true);
  expect([p.wakes.length, names(p.read())]).toEqual([1, ["a", "b"]]);
});

test("an agent that fails passes on the results that it never read", async () => {
  const p = puppets();
  await p.spawn("a");
  await p.spawn("b", {}, "a");
  await p.exit("b");
  await p.exit("a", { kind: "fatal" });
  expect(p.read()).toMatchObject([{ name: "a", unread: [{ name: "b", output: "answer of b" }] }]);
});

test("an agent that is continued under a settled parent reports to the nearest unsettled ancestor", async () => {
  const p = puppets();
  await p.spawn("a");
  await p.spawn("b", {}, "a");
  await p.supervisor.stop(["a"]);
  p.read();
  expect(await p.supervisor.message("b", "go on")).toBe("continued");
  await p.clock.run(0);
  expect(p.link("b").start).toMatchObject({ resume: true, mail: [{ text: "go on" }] });
  await p.exit("b");
  expect(p.read()).toMatchObject([{ name: "b", status: "done" }]);
});

test("a message that arrives as the agent exits starts another run instead of being lost", async () => {
  const p = puppets();
  await p.spawn("a");
  await p.supervisor.message("a", "one more thing");
  await p.exit("a", "first");
  expect([p.read(), p.link("a").start.mail]).toMatchObject([[], [{ text: "one more thing" }]]);
  await p.exit("a", "second");
  expect(p.read()).toMatchObject([{ output: "second" }]);
});

test("a held agent stays open, also after a failure, until it is handed off with what the person said", async () => {
  const p = puppets();
  const a = await p.spawn("a", { held: true });
  await p.exit("a", { kind: "fatal", cause: "400" });
  expect([a.status, p.read()]).toEqual(["idle", []]);
  await p.supervisor.message("a", "try again", { author: "person" });
  await p.clock.run(0);
  await p.exit("a", "last reply");
  p.supervisor.driving.handBack(a, "my note");
  await p.clock.run(0);
  expect(p.read()).toMatchObject([
    { status: "done", reason: "handoff", output: "last reply", steering: ["try again", "my note"] },
  ]);
  expect(p.runsOf("a")).toHaveLength(2);
});

test("a question gets the parent's answer, else a person's, else leave to decide", async () => {
  const askPerson = vi.fn().mockResolvedValueOnce("from the person").mockResolvedValue(undefined);
  const p = puppets({ askPerson });
  const a = await p.spawn("a");
  const waited = p.supervisor.claim(["a"], { onQuestion: "interrupt" });
  const first = p.supervisor.ask(a, "which?");
  expect((await waited).letters).toMatchObject([{ kind: "question", text: "which?" }]);
  expect([await p.supervisor.message("a", "this one"), await first]).toEqual(["answered", "this one"]);

  const second = p.supervisor.ask(a, "and now?");
  p.supervisor.rootMail.turnEnded(false);
  expect(askPerson, "the parent has not read it yet").not.toHaveBeenCalled();
  p.read();
  p.supervisor.rootMail.turnEnded(false);
  expect(await second).toBe("from the person");

  void p.supervisor.claim(["a"], { onQuestion: "escalate" });
  expect(await p.supervisor.ask(a, "anyone?")).toBeUndefined();
  expect(p.supervisor.tree.mailOf(p.supervisor.tree.root).size).toBe(0);
});

test("listeners hear one order of events, and one that throws harms nobody", async () => {
  const p = puppets();
  const heard = [];
  p.supervisor.subscribe(
    ({ type, id }) => type === "spawned" && id === "agent-1" && p.supervisor.spawn({ prompt: "more" }),
  );
  p.supervisor.subscribe(() => Promise.reject(new Error("late")));
  p.supervisor.subscribe(() => {
    throw new Error("now");
  });
  p.supervisor.subscribe(({ type, id }) => type === "spawned" && heard.push(id));
  await p.spawn("a");
  expect(heard).toEqual(["agent-1", "agent-2"]);
});

test("a message that a person takes back is neither delivered nor reported to the parent", async () => {
  const p = puppets();
  const a = await p.spawn("a");
  for (const text of ["kept", "regretted"]) await p.supervisor.message("a", text, { author: "person" });
  p.supervisor.withdrawMessage(a, p.supervisor.unreadMail(a)[1].id);
  expect(await p.link("a").mail(true)).toMatchObject([{ text: "kept" }]);
  await p.exit("a");
  expect(p.read()[0].steering).toEqual(["kept"]);
});

test("stopping a step returns its partial output, although another was to run after it", async () => {
  const p = puppets({ finalize: async (agent, outcome) => (agent.name === "b" ? new Promise(() => {}) : outcome) });
  await p.spawn("a");
  await p.spawn("b", { after: ["a"] });
  await p.supervisor.stop(["a"]);
  expect((await p.supervisor.claim(["a"], {})).letters).toMatchObject([{ result: { name: "a", status: "stopped" } }]);
});
