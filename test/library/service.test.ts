// The example service on the AI SDK, as a process of its own against the scripted model.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { startModel } from "../../rig/model.ts";
import { calls, follow, until } from "../../rig/script.ts";
import { FROM_SOURCE, PACKAGE, scratchFolder } from "./programs.ts";

const delegate = (...tasks: string[]) => calls(...tasks.map((task) => ["delegate", { task }]));

async function service(scripts, env = {}) {
  const model = await startModel(follow(scripts, ({ task }) => task));
  onTestFinished(model.close);
  const folder = scratchFolder();
  function start() {
    const program = [...FROM_SOURCE, join(PACKAGE, "examples/service/orders.ts"), folder, "order"];
    const child = spawn(process.execPath, program, { env: { MODEL_URL: model.url, MODEL: "m", ...env } });
    onTestFinished(() => void child.kill("SIGKILL"));
    const printed = Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    return { child, printed: printed.then(([out, errors]) => out + errors) };
  }
  const stored = () => readFileSync(join(folder, "journal.jsonl"), "utf8");
  return {
    model,
    start,
    stored,
    asked: (who: string) => model.requests.filter((request) => request.who === who).length,
  };
}

test("killed with kill -9 halfway, it finishes with no work done twice", async () => {
  const { model, start, stored, asked } = await service({
    order: [delegate("pack", "ship"), ({ results }) => results.join(" and ")],
    pack: [delegate("box", "label"), ({ results }) => `packed ${results.join(" ")}`],
    ship: [{ status: 503 }, delegate("route", "truck"), ({ results }) => `shipped ${results.join(" ")}`],
    // Its second request is never answered in the first life.
    route: [delegate("map"), { hang: true }, "routed"],
  });
  const first = start();
  await until("the half way", () => asked("route") === 2 && stored().includes("packed"));
  first.child.kill("SIGKILL");
  await first.printed;

  const done = "done for $0.24: packed RESULT-box. RESULT-label. and shipped routed RESULT-truck.\n";
  expect(await start().printed).toBe(done);
  const answered = model.requests.filter(({ answeredAt }) => answeredAt).map(({ who, turn }) => `${who} ${turn}`);
  expect(answered).toEqual([...new Set(answered)]);
  const requests = model.requests.length;
  expect([await start().printed, model.requests.length]).toEqual([done, requests]);
});

test("a budget holds for an order and all its agents, across a kill", async () => {
  const scripts = {
    order: [delegate("a"), delegate("b"), { hang: true }, delegate("c"), delegate("d"), delegate("e")],
  };
  const { model, start, asked } = await service(scripts, { BUDGET: "0.12" });
  const first = start();
  await until("the half way", () => asked("order") === 3);
  first.child.kill("SIGKILL");
  await first.printed;
  expect(await start().printed).toMatch(/^stopped for \$0\.12: Reached the \$0\.12 budget/);
  expect(model.spent()).toBeCloseTo(0.12);
});
