// One parent message starts N children, which the model holds and then releases together.
// Every sample is a new pi process in a home whose caches are warm, so code loaded on first use is paid for.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanUp, type Home, killAll, makeHome, memoryOf } from "../rig/home.ts";
import { type ModelRequest, type Responder, startModel } from "../rig/model.ts";
import { type Pi, startPi } from "../rig/pi.ts";
import { calls, gate, range, until } from "../rig/script.ts";
import { type Contender, CONTENDERS } from "./fanout/contenders.ts";
import { type Shape, SHAPES } from "./fanout/shapes.ts";
import { choose, type Options, printTable, profiling, type Sample, takeTurns } from "./kit.ts";

const PATIENCE_MS = 180_000;
/** Long enough for whatever follows a start to be over, and no longer in the way of the next measurement. */
const SETTLE_MS = 500;

const MEASURES = {
  first: "To the first child request (ms)",
  last: "To the last child request (ms)",
  wake: "From release to the parent holding every result (ms)",
  turns: "Parent turns that took",
};

interface Entrant extends Pick<Contender, "fanOut"> {
  name: string;
  home: Home;
  env?: Record<string, string>;
}

/** What the model does in the sample that is under way. */
let script: Responder | undefined;

async function withPi(entrant: Entrant, measure: (pi: Pi, startUp: number) => Promise<Sample>): Promise<Sample> {
  const began = performance.now();
  const pi = startPi(entrant.home, { env: entrant.env });
  try {
    await pi.send({ type: "get_state" });
    return await measure(pi, performance.now() - began);
  } finally {
    await pi.stop();
    killAll(entrant.home);
  }
}

const idle = (entrant: Entrant): Promise<Sample> =>
  withPi(entrant, async (_, startUp) => {
    await sleep(SETTLE_MS);
    return { startUp, memory: memoryOf(entrant.home) };
  });

const fanOut = (entrant: Entrant, size: number, { prompt = "", answer = "" }: Shape): Promise<Sample> =>
  withPi(entrant, async (pi) => {
    const parent: ModelRequest[] = [];
    const arrivals = new Map<string, number>();
    const release = gate();
    script = (request) => {
      if (request.task.includes("ROOT")) {
        return parent.push(request) > 1 ? "ok" : calls(...entrant.fanOut(range(size).map((i) => `TASK-${i}`)));
      }
      const child = /TASK-(\d+)/.exec(request.task)?.[1];
      if (child && !arrivals.has(child)) arrivals.set(child, request.at);
      return release.hold(`RESULT-${child}.${answer}`)();
    };
    const reach = <T>(what: string, check: () => T | false | undefined): Promise<T> =>
      until(`${entrant.name} to ${what}`, check, PATIENCE_MS).catch((error: unknown) => {
        throw new Error(`${String(error)}. The parent last heard: ${parent.at(-1)?.fresh.slice(0, 2000)}`);
      });

    await sleep(SETTLE_MS);
    await pi.prompt(`ROOT go${prompt}`);
    const replied = await reach("ask the model", () => parent[0]?.answeredAt);
    await reach(`start ${size} children`, () => arrivals.size === size);
    await sleep(SETTLE_MS);
    const memory = memoryOf(entrant.home);

    const turnsBefore = parent.length;
    const released = performance.now();
    release.open();
    const holdsAll = ({ heard }: ModelRequest): boolean => new Set(heard.match(/RESULT-\d+\./g)).size === size;
    const informed = await reach("deliver every result", () => parent.find(holdsAll));
    return {
      first: Math.min(...arrivals.values()) - replied,
      last: Math.max(...arrivals.values()) - replied,
      wake: informed.at - released,
      turns: parent.indexOf(informed) + 1 - turnsBefore,
      memory,
    };
  });

export default async function run(options: Options): Promise<void> {
  const { rounds, profile, sizes = [8, 64], contenders = ["ours", "tintinweb", "pi-subagents", "floor"] } = options;
  const chosen = choose("contender", CONTENDERS, contenders);
  const [[, shape] = ["", {}]] = choose("shape", SHAPES, [options.shape ?? "plain"]);
  const model = await startModel((request) => script?.(request));
  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  const entrants: Entrant[] = [];
  const bare: Entrant = {
    name: "bare pi",
    home: makeHome(model, { packages: [], files: shape.files }),
    fanOut: () => [],
  };
  try {
    for (const [name, contender] of chosen) {
      const setUp = contender.setUp(join(folder, name), Math.max(...sizes));
      const home = makeHome(model, { ...setUp, files: { ...setUp.files, ...shape.files } });
      entrants.push({ name, fanOut: contender.fanOut, home, env: setUp.env });
    }
    const [base, ...starts] = await takeTurns([bare, ...entrants], rounds, idle);
    const added = (samples: Sample[], key: string): number[] =>
      samples.map((sample) => (sample[key] ?? NaN) - (base?.[key] ?? NaN));

    const rows = [["Added to pi's start-up (ms)", ...added(starts, "startUp")]];
    for (const size of sizes) {
      console.error(`Fanning out to ${size}…`);
      const samples = await takeTurns(entrants, rounds, (entrant) => {
        model.requests.length = 0;
        return fanOut({ ...entrant, env: { ...entrant.env, NODE_OPTIONS: profiling(profile) } }, size, shape);
      });
      for (const [key, label] of Object.entries(MEASURES)) {
        rows.push([`${size} children: ${label}`, ...samples.map((sample) => sample[key] ?? NaN)]);
      }
      rows.push([`${size} children: Memory above an idle, bare pi (MB)`, ...added(samples, "memory")]);
    }
    printTable(`Fan-out, ${options.shape ?? "plain"}, medians of ${rounds}`, ["Measure", ...contenders], rows);
  } finally {
    for (const { home } of [bare, ...entrants]) cleanUp(home);
    rmSync(folder, { recursive: true, force: true });
    model.close();
  }
}
