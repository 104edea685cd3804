// What the benchmarks share.
import { availableParallelism, cpus, totalmem } from "node:os";

export interface Options {
  rounds: number;
  /** Absent unless given: each benchmark has its own defaults. */
  sizes?: number[];
  contenders?: string[];
  shape?: string;
  provider?: string;
  /** A folder for CPU profiles of the measured processes. */
  profile?: string;
}

/** The NODE_OPTIONS that have a process write its CPU profile into `folder`. */
export const profiling = (folder: string | undefined): string =>
  folder ? `--cpu-prof --cpu-prof-interval=200 --cpu-prof-dir=${JSON.stringify(folder)}` : "";

/** NaN for no values. */
export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** The entries of `all` that `names` asks for, in that order. */
export function choose<T>(what: string, all: Record<string, T>, names: string[]): [name: string, entry: T][] {
  return names.map((name) => {
    const entry = all[name];
    if (entry === undefined) throw new Error(`Unknown ${what} "${name}". Choose from: ${Object.keys(all).join(", ")}.`);
    return [name, entry];
  });
}

export type Sample = Record<string, number>;

/**
 * Measures every contender once a round, and returns the medians of each, in the order given.
 * An extra first round warms the caches and is dropped. The order rotates, so that drift favours nobody.
 */
export async function takeTurns<T>(
  contenders: T[],
  rounds: number,
  measure: (contender: T) => Promise<Sample>,
): Promise<Sample[]> {
  const runs = contenders.map((contender) => ({ contender, samples: [] as Sample[] }));
  for (let round = 0; round <= rounds; round++) {
    const first = round % runs.length;
    for (const { contender, samples } of [...runs.slice(first), ...runs.slice(0, first)]) {
      const sample = await measure(contender);
      if (round > 0) samples.push(sample);
    }
  }
  return runs.map(({ samples }) => {
    const medianOf = (key: string): number => median(samples.flatMap((sample) => sample[key] ?? []));
    return Object.fromEntries(samples.flatMap(Object.keys).map((key) => [key, medianOf(key)]));
  });
}

/** Prints a Markdown table, with numbers rounded, and the hardware that it was measured on. */
export function printTable(title: string, head: string[], rows: (string | number | undefined)[][]): void {
  const cell = (value: string | number | undefined): string =>
    typeof value === "number" ? (Math.round(value) + 0).toLocaleString("en-US") : (value ?? "n/a");
  const rule = head.map((_, column) => (column === 0 ? "---" : "---:"));
  const table = [head, rule, ...rows].map((row) => `| ${row.map(cell).join(" | ")} |`).join("\n");
  const machine = `${cpus()[0]?.model}, ${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`## ${title}\n\n${table}\n\n${machine}, ${process.platform} ${process.arch}, Node ${process.version}.\n`);
}
