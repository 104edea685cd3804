// The bare supervisor spawning and settling agents that do nothing, beside XState actors that do the same.
import { assign, createActor, fromPromise, setup, stopChild, toPromise } from "xstate";
import { Supervisor, defineRunner } from "../supervisor/index.ts";
import { type Options, printTable, takeTurns } from "./kit.ts";

const noOp = (): Promise<string> => Promise.resolve("done");

/** Each spawns `batch` children, collects their results, and repeats that until `total` have run. */
const CONTENDERS: Record<string, (total: number, batch: number) => Promise<number>> = {
  async supervisor(total, batch) {
    const supervisor = new Supervisor({ runner: defineRunner(noOp), limits: { maxCalls: total } });
    let results = 0;
    while (results < total) {
      for (let i = 0; i < batch; i++) supervisor.spawn({ prompt: "nothing" });
      results += (await supervisor.wait()).length;
    }
    return results;
  },
  xstate(total, batch) {
    const machine = setup({
      types: { context: {} as { spawned: number; results: number } },
      actors: { child: fromPromise(noOp) },
    }).createMachine({
      context: { spawned: 0, results: 0 },
      initial: "working",
      output: ({ context }) => context.results,
      states: {
        working: {
          always: [
            { guard: ({ context }) => context.results === total, target: "finished" },
            {
              guard: ({ context }) => context.results === context.spawned,
              actions: assign(({ context: { spawned }, spawn }) => {
                for (let i = 0; i < batch; i++) spawn("child", { id: `child-${spawned + i}` });
                return { spawned: spawned + batch };
              }),
            },
          ],
          on: {
            "xstate.done.actor.*": {
              actions: [
                assign(({ context }) => ({ results: context.results + 1 })),
                stopChild(({ event }) => String(event.actorId)),
              ],
            },
          },
        },
        finished: { type: "final" },
      },
    });
    return toPromise(createActor(machine).start()) as Promise<number>;
  },
};

export default async function library({ rounds }: Options): Promise<void> {
  const rows = [];
  // XState copies a parent's children at each change, so the widest shape gets fewer.
  for (const [total, batch] of [
    [100_000, 10],
    [100_000, 100],
    [2000, 2000],
  ] as const) {
    const samples = await takeTurns(Object.values(CONTENDERS), rounds, async (run) => {
      const start = performance.now();
      if ((await run(total, batch)) !== total) throw new Error("A result went missing.");
      return { rate: (1000 * total) / (performance.now() - start) };
    });
    rows.push([`${total.toLocaleString("en-US")}, ${batch} at a time`, ...samples.map(({ rate }) => rate)]);
  }
  printTable("No-op agents spawned and settled a second", ["Agents", "Supervisor", "XState"], rows);
}
