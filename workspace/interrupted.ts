/** An apply that was killed is finished or forgotten before anything else changes the checkout. */
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { updateRefs } from "./branch.ts";
import { isSame } from "./files.ts";
import { type Replacement, presentAt, swap, wereMade } from "./swap.ts";
import type { Name } from "./trees.ts";

export interface Change {
  top: string;
  /** The folder with the copies that `replacements` name. */
  receipt: string;
  replacements: Replacement[];
  /** The refs that say that the change was made. */
  refs: [ref: string, commit: string][];
}

const planOf = (gitDir: string): string => join(gitDir, "pi-agent", "applying.json");
const swappedOf = ({ receipt }: Change): string => join(receipt, "swapped");

export const wasInterrupted = (gitDir: string): boolean => existsSync(planOf(gitDir));

/** Makes the change, with a plan on disk while it lasts. Returns the files that were not as expected, like `swap`. */
export async function makeChange(gitDir: string, change: Change): Promise<Name[]> {
  const plan = planOf(gitDir);
  writeFileSync(join(dirname(plan), "applying.new"), JSON.stringify(change));
  renameSync(join(dirname(plan), "applying.new"), plan);
  try {
    return await swap(change.top, change.replacements, () => {
      writeFileSync(swappedOf(change), "");
      return updateRefs(change.top, change.refs);
    });
  } finally {
    rmSync(plan);
  }
}

/** Call it under the lock on applying: then a plan can only be a dead process's. */
export async function finishInterrupted(gitDir: string): Promise<void> {
  if (!wasInterrupted(gitDir)) return;
  const change = JSON.parse(readFileSync(planOf(gitDir), "utf8")) as Change;
  if (existsSync(change.receipt) && existsSync(change.top)) await finishOrTakeBack(gitDir, change);
  rmSync(planOf(gitDir));
}

async function finishOrTakeBack(gitDir: string, change: Change): Promise<void> {
  const { top, receipt, replacements, refs } = change;
  // The dead process's git may have left its locks.
  for (const [ref] of refs) rmSync(join(gitDir, `${ref}.lock`), { force: true });
  const isSwapped = existsSync(swappedOf(change));
  const [done, rest]: [Replacement[], Replacement[]] = [[], []];
  const made = wereMade(top, replacements);
  for (const [index, each] of isSwapped ? [] : replacements.entries()) {
    if (await isSame(presentAt(top, each.name), each.after)) done.push(each);
    // The user may have edited a file after it was replaced.
    else if (!made[index]) rest.push(each);
  }
  const hasBegun = rest.length < replacements.length || isSwapped;
  if (hasBegun && (await swap(top, rest, () => updateRefs(top, refs))).length === 0) return;
  // The user has since edited a file that was still to be changed, or nothing had been changed yet.
  const reversed = done.map(({ name, before, after }) => ({ name, before: after, after: before }));
  await swap(top, reversed, () => Promise.resolve());
  rmSync(receipt, { recursive: true });
}
