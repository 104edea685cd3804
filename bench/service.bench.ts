// A supervisor with `keepSettled` through a million agents: does anything grow, or get slower?
import { copyFileSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { fileJournal } from "../storage/file-journal.ts";
import { type Journal, Supervisor, defineRunner } from "../supervisor/index.ts";
import { type Options, printTable } from "./kit.ts";

const BATCH = 100;

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc") as () => void;

const open = (journal?: Journal): Supervisor =>
  new Supervisor({ runner: defineRunner(() => "done"), journal, keepSettled: 100, limits: { maxCalls: Infinity } });

/** It opens a copy, since the running supervisor holds the journal's lock. */
async function msToReopen(path: string): Promise<number> {
  copyFileSync(path, `${path}.copy`);
  const start = performance.now();
  await using journal = fileJournal(`${path}.copy`);
  open(journal);
  return performance.now() - start;
}

/** One row for each of the sizes, with the rate since the size before it. */
async function measure(sizes: number[], path?: string): Promise<(string | number | undefined)[][]> {
  await using journal = path === undefined ? undefined : fileJournal(path);
  const supervisor = open(journal);
  const rows = [];
  let settled = 0;
  for (const size of sizes) {
    const [before, start] = [settled, performance.now()];
    let largestBytes = 0;
    while (settled < size) {
      for (let i = 0; i < BATCH; i++) supervisor.spawn({ prompt: "nothing" });
      settled += (await supervisor.wait()).length;
      if (path) largestBytes = Math.max(largestBytes, statSync(path).size);
    }
    const rate = (1000 * (settled - before)) / (performance.now() - start);
    collectGarbage();
    const heapKb = process.memoryUsage().heapUsed / 1000;
    const onDisk = path ? [largestBytes / 1000, await msToReopen(path)] : [undefined, undefined];
    rows.push([path ? "fileJournal" : "none", settled, rate, heapKb, ...onDisk]);
  }
  return rows;
}

export default async function service({ sizes = [10_000, 100_000, 500_000, 1_000_000] }: Options): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "bench-service-"));
  try {
    const rows = [...(await measure(sizes)), ...(await measure(sizes, join(folder, "journal.jsonl")))];
    const head = ["Journal", "Agents", "Agents a second", "Heap (kB)", "Largest journal (kB)", "Reopening (ms)"];
    printTable(`No-op agents, ${BATCH} at a time, with keepSettled: 100`, head, rows);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
