// An agent's worktree of a dirty checkout, snapshot included, against a plain `git worktree add`. The aim is 150%.
import { mkdirSync, mkdtempSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { git } from "../workspace/git.ts";
import { openWorktree, planWorktree } from "../workspace/worktree.ts";
import { type Options, printTable, takeTurns } from "./kit.ts";

async function makeRepository(repo: string, files: number): Promise<void> {
  // Git rereads files as young as its index, which few in a real checkout are.
  const anHourAgo = Date.now() / 1000 - 3600;
  const pathOf = (i: number): string => join(repo, `package-${i % 20}`, `module-${i % 500}`, `file-${i}.ts`);
  for (let i = 0; i < files; i++) {
    mkdirSync(dirname(pathOf(i)), { recursive: true });
    writeFileSync(pathOf(i), `export const value = ${i};\n`.repeat(80));
    utimesSync(pathOf(i), anHourAgo, anHourAgo);
  }
  await git(repo, ["init"]);
  await git(repo, ["add", "--all"]);
  await git(repo, ["-c", "gc.auto=0", "commit", "--no-gpg-sign", "--quiet", "--message=Start"]);
  await git(repo, ["gc", "--quiet"]);
  for (let i = 0; i < Math.min(files, 10); i++) {
    for (const path of [pathOf(i), `${pathOf(i)}.new`]) writeFileSync(path, `Uncommitted ${i}\n`);
  }
}

const CONTENDERS: ((repo: string, dir: string) => Promise<unknown>)[] = [
  (repo, dir) => git(repo, ["worktree", "add", "--quiet", dir]),
  async (cwd, dir) => openWorktree(await planWorktree({ cwd, dir, name: "bench" })),
];

export default async function run({ rounds, sizes = [10_000] }: Options): Promise<void> {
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
