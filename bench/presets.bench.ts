// What installed presets cost: pi's start-up, and the time from a parent's call to its child's first request.
import { setTimeout as sleep } from "node:timers/promises";
import { cleanUp, type Home, makeHome } from "../rig/home.ts";
import { type Model, startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { calls, create, range, until } from "../rig/script.ts";
import { type Options, printTable, type Sample, takeTurns } from "./kit.ts";

/** About the least that a real model takes to write a call. */
const THINKING_MS = 500;
const SPAWNS = ["first", "later"];

const presets = (count: number): Record<string, string> =>
  Object.fromEntries(
    range(count).map((i) => [
      `.pi/agent/agents/group-${i % 10}/preset-${i}.md`,
      `---\ndescription: Knows topic ${i}.\ntools: [Read, Grep]\n---\n${"A line of its role.\n".repeat(200)}`,
    ]),
  );

async function measure(model: Model, home: Home): Promise<Sample> {
  const began = performance.now();
  const pi = startPi(home);
  try {
    await pi.send({ type: "get_state" });
    const sample: Sample = { startUp: performance.now() - began };
    for (const name of SPAWNS) {
      model.requests.length = 0;
      await pi.prompt(`ROOT ${name}`);
      const child = await until("the child", () => model.requests.find(({ task }) => task.includes("TASK")));
      sample[name] = child.at - (model.requests[0]?.answeredAt ?? NaN);
      await sleep(THINKING_MS);
    }
    return sample;
  } finally {
    await pi.stop();
  }
}

export default async function run({ rounds, sizes = [0, 500] }: Options): Promise<void> {
  const model = await startModel(({ fresh }) =>
    fresh.startsWith("ROOT") ? { ...calls(create("child")), delay: THINKING_MS } : "ok",
  );
  const homes = sizes.map((size) => makeHome(model, { files: presets(size) }));
  try {
    const samples = await takeTurns(homes, rounds, (home) => measure(model, home));
    printTable(
      `Presets, medians of ${rounds}`,
      ["Presets", "Start-up (ms)", "First spawn (ms)", "Later spawn (ms)"],
      samples.map(({ startUp, first, later }, index) => [sizes[index], startUp, first, later]),
    );
  } finally {
    homes.forEach(cleanUp);
    model.close();
  }
}
