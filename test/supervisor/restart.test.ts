import { expect, test } from "vitest";
import { actionFor } from "../../supervisor/restart.ts";
import { dollars, puppets } from "./puppets.ts";

const GRID = {
  // By restarts so far: 0, 1, 2.
  finished: ["done", "done", "done"],
  handoff: ["done", "done", "done"],
  terminated: ["stopped", "stopped", "stopped"],
  interrupted: ["stopped", "stopped", "stopped"],
  parent: ["stopped", "stopped", "stopped"],
  dependency: ["stopped", "stopped", "stopped"],
  budget: ["stopped", "stopped", "stopped"],
  timeout: ["stopped", "stopped", "stopped"],
  max_turns: ["stopped", "stopped", "stopped"],
  loop: ["stopped", "stopped", "stopped"],
  fatal: ["failed", "failed", "failed"],
  transient: ["restart", "restart", "failed"],
};

test.each(Object.entries(GRID))("the exit %s leads to %j", (exit, row) => {
  const actions = [0, 1, 2].map((restarts) => actionFor(exit, restarts, {}));
  expect(actions.map((action) => action.status ?? action.type)).toEqual(row);
});

test("restarts back off, move down the fallbacks and stay on the last, then fail with what was said", async () => {
  const p = puppets();
  await p.spawn("a", { model: "acme/big", fallbackModels: ["acme/small"], maxRestarts: 2 });
  await p.spawn("child", {}, "a");
  p.link("a").send({ type: "progress", progress: { output: "so far" } });
  for (const backoff of [500, 1000]) {
    const runs = p.runsOf("a").length;
    await p.exit("a", { kind: "transient", cause: "503" });
    await p.clock.run(backoff - 1);
    expect([p.runsOf("a").length, p.supervisor.find("a").on, p.supervisor.find("child").status]).toEqual([
      runs,
      "restart",
      "running",
    ]);
    await p.clock.run(1);
  }
  expect(p.runsOf("a").map(({ link }) => [link.start.model, link.start.resume])).toEqual([
    ["acme/big", false],
    ["acme/small", true],
    ["acme/small", true],
  ]);
  await p.exit("a", { kind: "transient", cause: "503" });
  expect(p.read()).toMatchObject([{ status: "failed", cause: "503", output: "so far" }]);
  expect(p.supervisor.find("child").result).toMatchObject({ status: "stopped", reason: "parent" });
});

test("only a silent model request is a stall, and what it had streamed is charged", async () => {
  const p = puppets({ limits: { stallSeconds: 10 } });
  const a = await p.spawn("a");
  await p.clock.run(60_000);
  const permit = await p.link("a").permit({ prompt: dollars(0), reply: dollars(0.1) });
  await p.clock.run(9000);
  permit.streamed(dollars(0.02));
  await p.clock.run(9000);
  expect(a.status).toBe("running");
  await p.clock.run(1000);
  expect([a.on, a.currentTask.restarts, a.own.cost]).toEqual(["restart", 1, 0.02]);
});

test("a timeout counts running time only, and warns first", async () => {
  const p = puppets();
  const a = await p.spawn("a", { timeoutSeconds: 10 });
  await p.spawn("child", {}, "a");
  const waited = p.supervisor.wait(undefined, { as: a.id });
  await p.clock.run(60_000);
  await p.exit("child");
  await waited;
  await p.clock.run(1000);
  expect(await p.link("a").mail()).toEqual([]);
  await p.clock.run(7000);
  expect(await p.link("a").mail()).toMatchObject([{ author: "supervisor", text: expect.stringMatching(/time limit/) }]);
  await p.clock.run(2000);
  expect(a.result).toMatchObject({ status: "stopped", reason: "timeout" });
});

test("a run that ignores its stop is abandoned, and nothing that it says later counts", async () => {
  let send;
  const p = puppets({ runner: (_start, up) => ((send = up), () => {}) });
  const a = await p.spawn("a");
  send({ type: "progress", progress: { output: "partial" } });
  const stopped = p.supervisor.stop(["a"]);
  await p.clock.run();
  await stopped;
  send({ type: "usage", usage: dollars(1) });
  send({ type: "exit", exit: { kind: "finished", output: "late" } });
  await p.clock.run();
  expect(p.read()).toMatchObject([{ status: "stopped", reason: "terminated", output: "partial" }]);
  expect(a.total.cost).toBe(0);
});

test("a stop reaches an agent that is blocked in a wait at once", async () => {
  const p = puppets();
  const a = await p.spawn("a");
  await p.spawn("child", {}, "a");
  const waited = p.supervisor.wait(undefined, { as: a.id, signal: p.link("a").signal }).catch(() => "cancelled");
  void p.supervisor.stop(["a"]);
  await p.clock.run(0);
  expect([await waited, a.status]).toEqual(["cancelled", "stopped"]);
});

test.each([
  [4, "failed"],
  [5, "running"],
])("three faults that are %i turns apart leave the agent %s", async (turns, status) => {
  const p = puppets();
  const a = await p.spawn("a");
  for (let fault = 0; fault < 3; fault++) {
    for (let turn = 0; turn < turns; turn++) {
      (await p.link("a").permit({ prompt: dollars(0), reply: dollars(0) })).done(dollars(0));
    }
    await p.exit("a", { kind: "transient", cause: "503" });
    await p.clock.run(1000);
  }
  expect(a.status).toBe(status);
});

test("a keep-alive puts a stall off, and a request can ask for more patience", async () => {
  const p = puppets({ limits: { stallSeconds: 10 } });
  const a = await p.spawn("a");
  const permit = await p.link("a").permit({ prompt: dollars(0), reply: dollars(0) });
  await p.clock.run(9000);
  permit.alive();
  await p.clock.run(9000);
  permit.alive(30_000);
  await p.clock.run(29_000);
  expect(a.status).toBe("running");
  await p.clock.run(1000);
  expect(a.on).toBe("restart");
});
