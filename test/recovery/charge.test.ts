import { expect, test } from "vitest";
import { create, scene, until, wait } from "../../rig/scene.ts";
import { HANG, obeying, reopen } from "./kit.ts";

test("a request that kill -9 cut off under a budget is charged when the session is reopened", async () => {
  const s = await scene({ root: obeying({ "ROOT go": [create("a", { budget: 5 }), wait()] }), a: [HANG] });
  const cost = async () => (await s.pi.send({ type: "get_session_stats" })).data.cost;
  await until("a's request", () => s.of("a").length === 1);
  const before = await cost();
  await s.pi.stop("SIGKILL");
  await reopen(s);
  await expect.poll(cost, { timeout: 10_000 }).toBeGreaterThan(before);
});
