import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { git } from "../workspace/git.ts";

export const fileNumber = (i: number): string => `package-${i % 20}/module-${i % 500}/file-${i}.ts`;

/** A repository of this many files, with some uncommitted work. */
export async function makeRepository(repo: string, files: number): Promise<void> {
  // Git rereads files as young as its index, which few in a real checkout are.
  const anHourAgo = Date.now() / 1000 - 3600;
  const pathOf = (i: number): string => join(repo, fileNumber(i));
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
