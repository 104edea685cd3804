import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Span, refOf, refsIn, spanOf, spansWithin, updateRefs } from "./branch.ts";
import { mergeWork } from "./merge.ts";
import { replacementsFor } from "./replacements.ts";
import { withStaged } from "./snapshot.ts";
import { type Replacement, swap } from "./swap.ts";
import { type Source, targetOf, withTarget } from "./target.ts";
import { type Name, MODES, differences, foldersOf, isAbsent, pathOf, statAt } from "./trees.ts";
import { lastReceipt, receiptsOf, writeReceipt } from "./undo.ts";

export type Applied = { applied: true; files: string[] } | { applied: false; conflicts: string[] };

const WIPE = { recursive: true, force: true };

/** Adds the branch's changes to the files of the checkout, all or none. Its index and branch stay as they are. */
export function applyWorktree(source: Source): Promise<Applied> {
  return withTarget(source, async (top, gitDir) => {
    const { branch } = source;
    const span = await existingSpan(top, branch);
    const receipt = join(receiptsOf(gitDir, branch), String(lastReceipt(gitDir, branch) + 1));
    let isUndoable = false;
    try {
      await rm(receipt, WIPE);
      await mkdir(receipt, { recursive: true, mode: 0o700 });
      const [{ replacements, conflicts }, within, applied] = await Promise.all([
        dryRun(top, span, receipt),
        spansWithin(top, "tip", span),
        refsIn(top, [refOf("applied", "")]),
      ]);
      if (conflicts.length > 0) return { applied: false, conflicts };
      const spans = [span, ...within.filter((each) => each.branch !== branch)];
      const earlier = spans.map((each) => ({ branch: each.branch, tip: applied.get(refOf("applied", each.branch)) }));
      const above = new Set(replacements.flatMap(({ name, before }) => (before ? [] : foldersOf(name))));
      const folders = [...above].filter((folder) => statAt(top, folder)?.isDirectory());
      await writeReceipt(receipt, { replacements, folders, earlier });
      const finish = (): Promise<void> =>
        updateRefs(
          top,
          spans.map((each) => [refOf("applied", each.branch), each.tip]),
        );
      const edited = await swap(top, replacements, finish);
      if (edited.length > 0) return { applied: false, conflicts: edited.map(pathOf) };
      isUndoable = replacements.length > 0 || earlier[0]?.tip !== span.tip;
      return { applied: true, files: replacements.map(({ name }) => pathOf(name)) };
    } finally {
      if (!isUndoable) await rm(receipt, WIPE);
    }
  });
}

/** The files that would stop `applyWorktree` now. */
export async function conflictsOf(source: Source): Promise<string[]> {
  const top = targetOf(source);
  const scratch = await mkdtemp(join(tmpdir(), "pi-apply-"));
  try {
    return (await dryRun(top, await existingSpan(top, source.branch), scratch)).conflicts;
  } finally {
    await rm(scratch, WIPE);
  }
}

async function existingSpan(top: string, branch: string): Promise<Span> {
  const span = await spanOf(top, branch);
  if (span) return span;
  throw new Error(`There is no branch ${branch} in ${top}: it had no changes, or was discarded.`);
}

async function dryRun(
  top: string,
  span: Span,
  folder: string,
): Promise<{ replacements: Replacement[]; conflicts: string[] }> {
  const changes = (await differences(top, span.base, span.tip)).filter(({ after }) => after.mode !== MODES.submodule);
  // Stage the ignored files that are in the way, so that they conflict like any other file.
  const force = [
    ...new Set(changes.flatMap(({ name, after }) => (isAbsent(after) ? [] : (obstacle(top, name) ?? [])))),
  ];
  const now = await withStaged({ top, force }, async ({ tree }) => tree);
  const merged = await mergeWork(top, span, now);
  if (merged.conflicts.length > 0) return { replacements: [], conflicts: merged.conflicts };
  const { replacements, conflicts } = await replacementsFor(top, now, merged.tree, folder);
  return { replacements, conflicts: conflicts.map(pathOf) };
}

/** What is on disk where a file would go: at its name, or in place of one of its folders. */
function obstacle(top: string, name: Name): Name | undefined {
  return foldersOf(name).find((folder) => statAt(top, folder)?.isDirectory() === false) ?? (statAt(top, name) && name);
}
