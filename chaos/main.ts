// Plays seeded rounds of chaos, and exits with 1 if any broke a promise. docs/recovery.md gives the method.
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import PQueue from "p-queue";
import { messageOf } from "../format.ts";
import { range } from "../rig/script.ts";
import { checkNumber } from "../supervisor/checks.ts";
import { type Choices, type Report, playRound } from "./round.ts";

const USAGE = "npm run chaos -- [--rounds 20] [--seed 1] [--jobs 3] [--kind landing] [--provider anthropic]";

function readFlags(): Record<"rounds" | "seed" | "jobs", number> & Choices {
  const text = { type: "string" } as const;
  const { kind, provider, ...values } = parseArgs({
    options: { rounds: text, seed: text, jobs: text, kind: text, provider: text },
  }).values;
  // A round waits for a good part of its time.
  const flags = { rounds: 20, seed: 1, jobs: availableParallelism() + 1 };
  for (const [name, value] of Object.entries(values)) {
    checkNumber(`--${name}`, /^\d+$/.test(value) ? Number(value) : value, "capacity");
    Object.assign(flags, { [name]: Number(value) });
  }
  return { ...flags, kind, provider };
}

async function play({ rounds, seed, jobs, ...choices }: ReturnType<typeof readFlags>): Promise<void> {
  const playOne = async (seed: number): Promise<Report> => {
    const report = await playRound(seed, choices);
    console.log(
      [`seed ${seed}: ${report.home ? `FAILED, kept in ${report.home}` : "ok"}`, ...report.faults].join("\n  "),
    );
    return report;
  };
  const queue = new PQueue({ concurrency: jobs });
  const reports = await Promise.all(range(rounds).map((index) => queue.add(() => playOne(seed + index))));

  const happenings = Map.groupBy(reports.flatMap(({ happenings }) => happenings).toSorted(), (word) => word);
  const faulty = reports.filter(({ faults }) => faults.length > 0);
  console.log(`\n${[...happenings].map(([word, times]) => `${word}: ${times.length}`).join(", ")}`);
  console.log(
    `${rounds} rounds from seed ${seed} in ${Math.round(process.uptime())} s: ${faulty.length} broke a promise.`,
  );
  if (faulty.length > 0) process.exitCode = 1;
}

try {
  await play(readFlags());
} catch (error) {
  console.error(`${messageOf(error)}\nUsage: ${USAGE}`);
  process.exitCode = 1;
}
