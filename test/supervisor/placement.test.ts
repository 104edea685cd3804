import { expect, test } from "vitest";
import { puppets } from "./puppets.ts";

test("an agent that its runner has no place for is queued: it holds no slot, and its timeout waits", async () => {
  const p = puppets({ limits: { maxRunning: 1 } });
  const a = await p.spawn("a", { timeoutSeconds: 1 });
  const b = await p.spawn("b");
  p.link("a").send({ type: "progress", progress: { delay: "no worker" } });
  await p.clock.run(5000);
  expect([a.status, b.status]).toEqual(["queued", "running"]);
  await p.exit("b");
  p.link("a").send({ type: "progress", progress: { delay: "" } });
  await p.clock.run(900);
  expect(a.status).toBe("running");
  await p.clock.run(200);
  expect(a.result?.reason).toBe("timeout");
});

test("a run that is given up in good order goes on at once, on the same model, and is no restart", async () => {
  const p = puppets();
  const a = await p.spawn("a", { model: "acme/big", fallbackModels: ["acme/small"], maxRestarts: 0 });
  await p.exit("a", { kind: "transient", isPlanned: true });
  expect(p.runsOf("a")).toHaveLength(2);
  expect(p.link("a").start).toMatchObject({ resume: true, model: "acme/big" });
  expect(a.currentTask.restarts).toBe(0);
});
