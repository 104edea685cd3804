// One parent message starts a chain of `after` agents. A hop runs from one agent's reply to the next one's request.
// The aim is at most 20 ms.
import { cleanUp, makeHome } from "../rig/home.ts";
import { type ModelRequest, startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { calls, create, range, until } from "../rig/script.ts";
import { median, type Options, printTable, type Sample, takeTurns } from "./kit.ts";

const isParent = ({ task }: ModelRequest): boolean => task.includes("ROOT");

async function measure(hops: number): Promise<Sample> {
  const chain = range(hops + 1).map((i) => create(`step${i}`, i > 0 ? { after: [`step${i - 1}`] } : {}));
  const model = await startModel((request) => (isParent(request) && request.turn === 0 ? calls(...chain) : "Done."));
  const home = makeHome(model, { settings: { agentTree: { maxCalls: chain.length } } });
  const pi = startPi(home);
  try {
    await pi.prompt("ROOT go");
    await until("the chain to report", () => model.requests.at(-1)?.fresh.includes(`name="step${hops}" status="done"`));
    const steps = model.requests.filter((request) => !isParent(request));
    const gaps = steps.slice(1).map(({ at }, i) => at - (steps[i]?.answeredAt ?? NaN));
    return { mean: gaps.reduce((sum, gap) => sum + gap) / hops, median: median(gaps), slowest: Math.max(...gaps) };
  } finally {
    await pi.stop();
    cleanUp(home);
    model.close();
  }
}

export default async function run({ rounds, sizes = [5, 50] }: Options): Promise<void> {
  const samples = await takeTurns(sizes, rounds, measure);
  printTable(
    `A hop in a chain, beyond the model's time, medians of ${rounds}`,
    ["Hops", "Mean (ms)", "Median (ms)", "Slowest (ms)"],
    samples.map(({ mean, median, slowest }, i) => [sizes[i], mean, median, slowest]),
  );
}
