// An agent's worktree of a dirty checkout, snapshot included, against a plain `git worktree add`. The aim is 150%.
// Then, in real pi, what a project's dependencies add to that. The first model request is to be no later than without
// them, the first tool call is to wait at most 130% of a plain `cp -a`, and an agent without a shell is to pay nothing.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cleanUp, makeHome, write } from "../rig/home.ts";
import { type Call, type ModelRequest, startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { bash, calls, create, range, until, wait } from "../rig/script.ts";
import { git } from "../workspace/git.ts";
import { openWorktree, planWorktree } from "../workspace/worktree.ts";
import { type Options, type Sample, printTable, takeTurns } from "./kit.ts";
import { makeRepository } from "./repository.ts";

const CONTENDERS: ((repo: string, dir: string) => Promise<unknown>)[] = [
  (repo, dir) => git(repo, ["worktree", "add", "--quiet", dir]),
  async (cwd, dir) => openWorktree(await planWorktree({ cwd, dir, name: "bench" })),
];

async function checkouts({ rounds, sizes = [10_000] }: Options): Promise<void> {
  const rows: number[][] = [];
  for (const files of sizes) {
    const folder = mkdtempSync(join(tmpdir(), "bench-"));
    try {
      const repo = join(folder, "repo");
      await makeRepository(repo, files);
      const samples = await takeTurns(CONTENDERS, rounds, async (make) => {
        const dir = mkdtempSync(join(folder, "worktree-"));
        const began = performance.now();
        await make(repo, dir);
        return { ms: performance.now() - began };
      });
      const [plain = NaN, ours = NaN] = samples.map(({ ms }) => ms);
      rows.push([files, plain, ours, (100 * ours) / plain]);
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
  printTable(`Worktree, medians of ${rounds}`, ["Files", "git worktree add (ms)", "Ours (ms)", "Ours (%)"], rows);
}

/** Packages of 50 files, each with a link to its command, as npm lays them out. */
function install(modules: string, files: number): void {
  mkdirSync(join(modules, ".bin"), { recursive: true });
  for (const i of range(files)) {
    const name = `package-${Math.floor(i / 50)}`;
    write(join(modules, name, `lib-${i % 5}`, `file-${i}.js`), `export const value = ${i};\n`.repeat(80));
    if (i % 50 === 0) symlinkSync(`../${name}/lib-0/file-${i}.js`, join(modules, ".bin", name));
  }
}

interface Case {
  label: string;
  agent: string;
  call: Call;
  hasDependencies: boolean;
}

const CASES: Case[] = [false, true].flatMap((hasDependencies): Case[] => {
  const project = hasDependencies ? "with dependencies" : "without";
  return [
    { label: `Shell, ${project}`, agent: "worker", call: bash("true"), hasDependencies },
    { label: `No shell, ${project}`, agent: "scout", call: ["read", { path: ".gitignore" }], hasDependencies },
  ];
});

/** The model answers at once, so none of the copying is hidden behind its thinking. */
async function runAgent({ agent, call, hasDependencies }: Case, modules: string): Promise<Sample> {
  const isParent = ({ task }: ModelRequest): boolean => task.includes("ROOT");
  const parent = [calls(create("a", { agent, worktree: true }), wait("a"))];
  const model = await startModel((request) => (isParent(request) ? parent : [calls(call)])[request.turn] ?? "Done.");
  const home = makeHome(model, { files: { "project/.gitignore": "node_modules/\n" } });
  for (const args of [["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--message=Start"]])
    await git(home.cwd, args);
  const installed = join(home.cwd, "node_modules");
  if (hasDependencies) renameSync(modules, installed);
  const pi = startPi(home);
  try {
    await pi.prompt("ROOT go");
    const last = await until(
      "the result",
      () => model.requests.find(({ fresh }) => fresh.includes('status="done"')),
      600_000,
    );
    const [first, second] = model.requests.filter((request) => !isParent(request));
    const between = (from?: ModelRequest, to?: ModelRequest): number => (to?.at ?? NaN) - (from?.answeredAt ?? NaN);
    return { request: between(model.requests[0], first), call: between(first, second), end: between(second, last) };
  } finally {
    await pi.stop();
    if (hasDependencies) renameSync(installed, modules);
    cleanUp(home);
    model.close();
  }
}

function copyPlainly(modules: string): Sample {
  const began = performance.now();
  execFileSync("cp", ["-a", modules, `${modules}-copy`]);
  const call = performance.now() - began;
  rmSync(`${modules}-copy`, { recursive: true });
  return { call };
}

async function dependencies({ rounds, sizes = [25_000] }: Options): Promise<void> {
  for (const files of sizes) {
    const folder = mkdtempSync(join(tmpdir(), "bench-"));
    try {
      const modules = join(folder, "node_modules");
      install(modules, files);
      const samples = await takeTurns([undefined, ...CASES], rounds, (each) =>
        each ? runAgent(each, modules) : Promise.resolve(copyPlainly(modules)),
      );
      const labels = ["cp -a", ...CASES.map(({ label }) => label)];
      const plain = samples[0]?.call ?? NaN;
      printTable(
        `An agent in a worktree, with ${files} files of dependencies, medians of ${rounds}`,
        ["Agent", "First request (ms)", "First tool call (ms)", "Of cp -a (%)", "Last reply to result (ms)"],
        samples.map(({ request, call = NaN, end }, i) => [labels[i], request, call, (100 * call) / plain, end]),
      );
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
}

export default async function run(options: Options): Promise<void> {
  await checkouts(options);
  await dependencies(options);
}
