// Eight agents with separate edits give their final answers at the same instant, in real pi. Landing is to take at most
// 300 ms an agent, with no request of the parent's. Agents that only leave a branch show what ending takes without it.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanUp, makeHome } from "../rig/home.ts";
import { type ModelRequest, startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { calls, count, create, gate, range, until, wait } from "../rig/script.ts";
import { type Options, type Sample, choose, printTable, profiling, takeTurns } from "./kit.ts";
import { fileNumber, makeRepository } from "./repository.ts";

const AGENTS = 8;
/** A real model thinks for longer than this, and git rereads files that are younger. */
const THINKING_MS = 1500;

/** The check is `true`, so its few milliseconds are left in the figure. */
const CASES: Record<string, object> = {
  branch: { worktree: true },
  apply: { apply: true },
  verify: { apply: true, verify: "true" },
};

async function land(options: object, files: number, profile?: string): Promise<Sample> {
  const names = range(AGENTS).map((i) => `a${i}`);
  const isParent = ({ task }: ModelRequest): boolean => task.includes("ROOT");
  const answers = gate();
  const model = await startModel((request) => {
    if (isParent(request))
      return request.turn === 0 ? calls(...names.map((name) => create(name, options)), wait(...names)) : "ok";
    const path = fileNumber(files - 1 - Number(/TASK-a(\d+)/.exec(request.task)?.[1]));
    return request.turn === 0 ? calls(["write", { path, content: "Changed\n" }]) : answers.hold("Done.")();
  });
  const home = makeHome(model, { settings: { agentTree: { maxRunning: AGENTS } } });
  await makeRepository(home.cwd, files);
  home.env.NODE_OPTIONS = profiling(profile);
  const pi = startPi(home);
  try {
    await pi.prompt("ROOT go");
    await until("every edit", () => model.requests.length === 1 + 2 * AGENTS, 600_000);
    // By the time that real agents end, their new worktrees have long been written to disk.
    execFileSync("sync");
    await sleep(THINKING_MS);
    answers.open();
    const last = await until("the results", () => model.requests.filter(isParent)[1], 600_000);
    const answered = Math.min(
      ...model.requests.slice(-1 - AGENTS, -1).flatMap(({ turn, answeredAt }) => (turn === 1 && answeredAt) || []),
    );
    const ms = last.at - answered;
    return { ms, each: ms / AGENTS, landed: count(last.fresh, "\nApplied: ") };
  } finally {
    await pi.stop();
    cleanUp(home);
    model.close();
  }
}

export default async function run({ rounds, sizes = [10_000], contenders, profile }: Options): Promise<void> {
  const cases = choose("contender", CASES, contenders ?? Object.keys(CASES));
  for (const files of sizes) {
    const samples = await takeTurns(cases, rounds, ([, options]) => land(options, files, profile));
    printTable(
      `${AGENTS} agents end at once in a repository of ${files} files, medians of ${rounds}`,
      [
        "Options",
        "Landed",
        "Last answer to the parent's next request (ms)",
        "For each agent (ms)",
        "Beyond the first row (ms)",
      ],
      samples.map(({ landed, ms, each = NaN }, i) => [
        JSON.stringify(cases[i]?.[1]),
        landed,
        ms,
        each,
        each - (samples[0]?.each ?? NaN),
      ]),
    );
  }
}
