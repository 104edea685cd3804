// Many agents through one pi session at default concurrency. 10,000 should take at most 12 times as long as 1,000,
// and keep at most 20 KB each once settled. The memory includes pi's own record of the calls and their results.
import { cleanUp, makeHome } from "../rig/home.ts";
import { startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { calls, create, range, until, wait } from "../rig/script.ts";
import { type Options, printTable, profiling, type Sample, takeTurns } from "./kit.ts";

const PATIENCE_MS = 900_000;
const DEEP = 10;
/** Calls in one parent message. pi's own work on a message grows with the square of that. */
const BATCH = 1000;
const ANSWER = "A report of a few lines. ".repeat(40);

const HEAP = `export default (pi) => pi.registerCommand("heap", { handler(_, ctx) {
  globalThis.gc();
  ctx.ui.notify(String(process.memoryUsage().heapUsed));
} });`;

/** Each child of the main conversation heads a line of `depth` agents. */
async function measure(agents: number, depth: number, profile: string | undefined): Promise<Sample> {
  let finishedAt: number | undefined;
  const model = await startModel(({ task, turn }) => {
    model.requests.length = 0;
    const level = Number(/TASK-(\d+)/.exec(task)?.[1] ?? 0);
    const left = level === 0 ? agents / depth - turn * BATCH : Number(turn === 0 && level < depth);
    if (left <= 0 && level === 0) finishedAt = performance.now();
    if (left <= 0) return ANSWER;
    return calls(...range(Math.min(left, BATCH)).map((i) => create(`a${i}`, { prompt: `TASK-${level + 1}` })), wait());
  });
  const home = makeHome(model, {
    settings: { agentTree: { maxCalls: agents } },
    files: { ".pi/agent/extensions/heap.ts": HEAP },
  });
  const pi = startPi(home, { env: { NODE_OPTIONS: `--expose-gc ${profiling(profile)}` } });
  const heap = async (): Promise<number> => {
    await pi.prompt("/heap");
    return Number(pi.events.findLast(({ method }) => method === "notify")?.message);
  };
  try {
    const before = await heap();
    const began = performance.now();
    await pi.prompt("ROOT go");
    const ms = (await until("every result", () => finishedAt, PATIENCE_MS)) - began;
    await until("the run to end", () => pi.events.at(-1)?.type === "agent_settled", PATIENCE_MS);
    return { ms, bytes: ((await heap()) - before) / agents };
  } finally {
    await pi.stop();
    cleanUp(home);
    model.close();
  }
}

export default async function run({ rounds, sizes = [1000, 10_000], profile }: Options): Promise<void> {
  const cases = [...sizes.map((agents) => ({ agents, depth: 1 })), { agents: Math.min(...sizes), depth: DEEP }];
  const samples = await takeTurns(cases, Math.min(rounds, 3), ({ agents, depth }) => measure(agents, depth, profile));
  printTable(
    `Agents through one session, medians of ${Math.min(rounds, 3)}`,
    ["Agents", "Depth", "Time (ms)", "Heap kept per agent (bytes)"],
    samples.map(({ ms, bytes }, i) => [cases[i]?.agents, cases[i]?.depth, ms, bytes]),
  );
}
