/** Each apply leaves copies of the files before and after it, by which it can be taken back. */
import { chmodSync, existsSync, lstatSync, readdirSync } from "node:fs";
import { mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { idOf, refOf, refsIn, updateRefs } from "./branch.ts";
import { duplicate, isSame } from "./files.ts";
import { combine } from "./lines.ts";
import { type Replacement, presentAt, swap } from "./swap.ts";
import { type Source, withTarget } from "./target.ts";
import { type Name, pathOf } from "./trees.ts";

export type Undone = { undone: true; files: string[] } | { undone: false; conflicts: string[] };

interface Receipt {
  /** The replacements, with `before` and `after` relative to the receipt's folder. */
  replacements: Replacement[];
  /** The folders that were there before a file was added to them. They stay even if they were empty. */
  folders: Name[];
  /** For each branch in this apply, the tip that had been applied before it. */
  earlier: { branch: string; tip?: string }[];
}

const RECEIPT = "receipt.json";

/** The folder that holds a numbered receipt folder for each apply of the branch. */
export const receiptsOf = (gitDir: string, branch: string): string => join(gitDir, "pi-agent", "undo", idOf(branch));

/** The number of the latest receipt, or 0 if there is no apply to undo. */
export function lastReceipt(gitDir: string, branch: string): number {
  const folder = receiptsOf(gitDir, branch);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return Math.max(0, ...names.filter((name) => existsSync(join(folder, name, RECEIPT))).map(Number));
}

export async function writeReceipt(folder: string, { replacements, ...rest }: Receipt): Promise<void> {
  const named = replacements.map(({ name, before, after }) => ({
    name,
    before: before && basename(before),
    after: after && basename(after),
  }));
  await writeFile(join(folder, "unfinished"), JSON.stringify({ replacements: named, ...rest }));
  await rename(join(folder, "unfinished"), join(folder, RECEIPT));
}

/** Takes back the last apply of the branch, and keeps the edits made since. If they conflict, nothing changes. */
export function undoApply(source: Source): Promise<Undone> {
  return withTarget(source, async (top, gitDir) => {
    const number = lastReceipt(gitDir, source.branch);
    if (number === 0)
      throw new Error(`There is nothing to undo: ${source.branch} is not applied to ${top}, or was discarded.`);
    const folder = join(receiptsOf(gitDir, source.branch), String(number));
    const receipt = JSON.parse(await readFile(join(folder, RECEIPT), "utf8")) as Receipt;
    const scratch = await mkdtemp(join(folder, "scratch-"));
    try {
      const replacements: Replacement[] = [];
      const clashes: string[] = [];
      for (const [index, { name, before, after }] of receipt.replacements.entries()) {
        const applied = { name, before: before && join(folder, before), after: after && join(folder, after) };
        const reversal = await reversalOf(top, applied, join(scratch, String(index)));
        if (reversal) replacements.push(...reversal);
        else clashes.push(name);
      }
      const finish = (): Promise<void> => restoreRefs(gitDir, receipt);
      const conflicts = clashes.length > 0 ? clashes : await swap(top, replacements, finish, receipt.folders);
      if (conflicts.length > 0) return { undone: false, conflicts: conflicts.map(pathOf) };
      await rm(join(folder, RECEIPT));
      await rm(folder, { recursive: true });
      return { undone: true, files: replacements.map(({ name }) => pathOf(name)) };
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  });
}

/** The replacement that undoes a change. Empty if the file is already restored; undefined if later edits conflict. */
async function reversalOf(
  top: string,
  { name, before, after }: Replacement,
  copy: string,
): Promise<Replacement[] | undefined> {
  const present = presentAt(top, name);
  if (await isSame(present, after)) return [{ name, before: after, after: before }];
  if (await isSame(present, before)) return [];
  if (!present || !before || !after) return undefined;
  await duplicate(present, copy);
  const merged = await combine(after, copy, before);
  if (!merged) return undefined;
  await writeFile(`${copy}.merged`, merged);
  const [old, applied, now] = [lstatSync(before).mode, lstatSync(after).mode, lstatSync(copy).mode];
  chmodSync(`${copy}.merged`, now === applied ? old : now);
  return [{ name, before: copy, after: `${copy}.merged` }];
}

async function restoreRefs(gitDir: string, { earlier }: Receipt): Promise<void> {
  const left = await refsIn(gitDir, [refOf("base", "")]);
  const kept = earlier.filter(({ branch }) => left.has(refOf("base", branch)));
  await updateRefs(
    gitDir,
    kept.map(({ branch, tip }) => [refOf("applied", branch), tip]),
  );
}
