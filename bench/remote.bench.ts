// Remote agents on a real Redis and real workers, all on this machine. `--sizes` gives the numbers of workers.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../rig/cluster.ts";
import { cleanUp, commitProject, gitIn, makeHome, write } from "../rig/home.ts";
import { type Answer, type Call, type ModelRequest, startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { calls, create, range, until } from "../rig/script.ts";
import { type Options, type Sample, printTable, takeTurns } from "./kit.ts";

const FILES = 100;
const AGENTS = 16;
const MODEL_MS = 5000;
const TURNS = 10;
const REMOTE = { runner: "remote" };
const SPAWNS = { Local: {}, "Local, in a worktree": { worktree: true }, Remote: REMOTE };

type Script = (request: ModelRequest) => Answer;

interface Batch {
  /** From the parent's message to the first child request, and to the parent holding every result. */
  firstMs: number;
  allMs: number;
  /** The part of `firstMs` that was spent in `git push` and `git fetch`. */
  transferMs: number;
}

interface Bed {
  close(): Promise<void>;
  addWorkers(total: number): Promise<void>;
  run(agents: number, options: object, script: Script): Promise<Batch>;
  /** Totals so far. The root's time includes its git commands. */
  used(): { rootMs: number; redisMs: number; redisKB: number };
}

/** Git's own record of its top-level transfers between two times. */
function transferMs(trace: string, from: number, to: number): number {
  type Event = { event: string; sid: string; time: string; name?: string; t_abs?: number };
  const events = readFileSync(trace, "utf8")
    .split("\n")
    .flatMap((line) => (line.endsWith("}") ? (JSON.parse(line) as Event) : []))
    .filter(({ sid, time }) => !sid.includes("/") && Date.parse(time) >= from && Date.parse(time) <= to);
  const transfers = new Set(events.flatMap(({ sid, name }) => (name === "push" || name === "fetch" ? sid : [])));
  const ends = events.filter(({ event, sid }) => event === "atexit" && transfers.has(sid));
  return ends.reduce((sum, { t_abs = 0 }) => sum + 1000 * t_abs, 0);
}

async function setUp(): Promise<Bed> {
  let next: { spawns: Call[]; script: Script } = { spawns: [], script: () => "ok" };
  const model = await startModel((request) => {
    if (!request.task.includes("ROOT")) return next.script(request);
    request.who = "root";
    return request.results.length > 0 ? "ok" : calls(...next.spawns, ["wait_for_agent", {}]);
  });
  const cluster = await Cluster.start();
  const files = Object.fromEntries(range(FILES).map((n) => [`project/${n}.txt`, `line ${n}\n`.repeat(200)]));
  const home = makeHome(model, { files });
  commitProject(home);
  gitIn(home, ["push", "-q", cluster.remote, "HEAD:refs/heads/main"]);
  const trace = { GIT_TRACE2_EVENT: join(cluster.dir, "trace") };
  const pi = startPi(home, { env: { ...cluster.env, ...trace, TEAM_MAX_CALLS: "1000" } });
  const settles = (): number => pi.events.filter(({ type }) => type === "agent_settled").length;

  return {
    async addWorkers(total) {
      while (cluster.workers.length < total) await cluster.addWorker(model, { concurrency: 1, env: trace });
    },
    async run(agents, options, script) {
      write(join(home.cwd, "draft.txt"), `${Math.random()}`);
      write(trace.GIT_TRACE2_EVENT, "");
      next = { spawns: range(agents).map((n) => create(`n${n}`, options)), script };
      const [seen, settled] = [model.requests.length, settles()];
      await pi.prompt("ROOT go");
      await until("the batch", () => settles() > settled, 600_000);
      const [parent, first, ...rest] = model.requests.slice(seen);
      const last = rest.at(-1);
      if (!parent?.answeredAt || !first || last?.fresh.split('status="done"').length !== agents + 1) {
        throw new Error(`Not every agent was done: ${last?.fresh ?? first?.fresh}`);
      }
      const clock = (time: number): number => Math.floor(performance.timeOrigin + time);
      const began = parent.answeredAt;
      await sleep(200);
      return {
        firstMs: first.at - began,
        allMs: last.at - began,
        transferMs: transferMs(trace.GIT_TRACE2_EVENT, clock(began), clock(first.at)),
      };
    },
    used() {
      const info = cluster.redis("info").map((line) => line.split(":"));
      const sum = (pattern: RegExp): number =>
        info.reduce((total, [key = "", value]) => total + (pattern.test(key) ? Number(value) : 0), 0);
      const ticks = readFileSync(`/proc/${pi.child.pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 15) ?? [];
      return {
        rootMs: 10 * ticks.reduce((total, each) => total + Number(each), 0),
        redisMs: 1000 * sum(/^used_cpu_(sys|user)$/),
        redisKB: sum(/^total_net_(in|out)put_bytes$/) / 1000,
      };
    },
    async close() {
      await pi.stop();
      await cluster.close();
      cleanUp(home);
      model.close();
    },
  };
}

async function latency(bed: Bed, rounds: number): Promise<void> {
  const samples = await takeTurns(Object.values(SPAWNS), 3 * rounds, async (options) => {
    const { firstMs, transferMs } = await bed.run(1, options, () => "done");
    return { firstMs, transferMs, restMs: firstMs - transferMs };
  });
  printTable(
    `From spawn to the first model request (ms): ${FILES} files and one uncommitted, median of ${3 * rounds}`,
    ["Agent", "In all", "git push and fetch", "The rest"],
    Object.keys(SPAWNS).map((name, n) => [name, samples[n]?.firstMs, samples[n]?.transferMs, samples[n]?.restMs]),
  );
}

async function costs(bed: Bed): Promise<void> {
  const perAgent = async (turns: number, call: (turn: number) => Call): Promise<Sample> => {
    const before: Sample = bed.used();
    const text = "word ".repeat(200);
    await bed.run(AGENTS, REMOTE, ({ turn }) => (turn < turns ? { ...calls(call(turn)), text } : "done"));
    return Object.fromEntries(
      Object.entries(bed.used()).map(([key, now]) => [key, (now - (before[key] ?? 0)) / AGENTS]),
    );
  };
  const read = (turn: number): Call => ["read", { path: `${turn}.txt` }];
  const bare = await perAgent(0, read);
  const row = (name: string, sample: Sample, less: Sample = {}, by = 1): string[] => [
    name,
    ...Object.entries(sample).map(([key, value]) => ((value - (less[key] ?? 0)) / by).toFixed(1)),
  ];
  const edit = (turn: number): Call => ["write", { path: `${turn}.txt`, content: `${Math.random()}` }];
  printTable(
    `What the root and Redis pay, over ${AGENTS} agents of ${TURNS} turns`,
    ["For", "Root CPU, with its git (ms)", "Redis CPU (ms)", "Redis traffic (KB)"],
    [
      row("An agent", bare),
      row("A turn that reads", await perAgent(TURNS, read), bare, TURNS),
      row("A turn that changes a file", await perAgent(TURNS, edit), bare, TURNS),
    ],
  );
}

async function throughput(bed: Bed, sizes: number[]): Promise<void> {
  const rows: (string | number)[][] = [];
  let baseMs: number | undefined;
  for (const size of sizes) {
    await bed.addWorkers(size);
    await bed.run(size, REMOTE, () => ({ text: "warm", delay: 1000 }));
    const { allMs } = await bed.run(AGENTS, REMOTE, () => ({ text: "done", delay: MODEL_MS }));
    baseMs ??= allMs;
    rows.push([`${size}`, (allMs / 1000).toFixed(1), (60_000 * AGENTS) / allMs, `${(baseMs / allMs).toFixed(2)}x`]);
  }
  printTable(
    `${AGENTS} agents that each wait ${MODEL_MS / 1000} s for the model, one at a time on each worker`,
    ["Workers", "From spawn to all results (s)", "Agents a minute", "Speed-up"],
    rows,
  );
}

export default async function remote({ rounds, sizes = [1, 2, 4] }: Options): Promise<void> {
  const bed = await setUp();
  try {
    await bed.addWorkers(1);
    await latency(bed, rounds);
    await throughput(
      bed,
      sizes.toSorted((a, b) => a - b),
    );
    await costs(bed);
  } finally {
    await bed.close();
  }
}
