import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Branch, type Span, refOf, refsIn, spanOf, spansWithin } from "./branch.ts";
import { treeOf, writeTree } from "./git.ts";
import { makeChange } from "./interrupted.ts";
import { markersLeft } from "./markers.ts";
import { type Merged, mergeWork, replay } from "./merge.ts";
import { replacementsFor } from "./replacements.ts";
import type { CheckoutState } from "./save.ts";
import { addIgnored, withStaged } from "./snapshot.ts";
import type { Replacement } from "./swap.ts";
import { type Source, targetOf, withTarget } from "./target.ts";
import { type Name, MODES, differences, foldersOf, isAbsent, pathOf, statAt } from "./trees.ts";
import { lastReceipt, receiptsOf, writeReceipt } from "./undo.ts";

/** `isOutdated`: the checkout's files were not the expected ones. */
export type Applied = { applied: true; files: string[] } | { applied: false; conflicts: string[]; isOutdated?: true };

const WIPE = { recursive: true, force: true };

/**
 * Adds the branch's changes to the files of the checkout, all or none. Its index and branch stay as they are. With
 * `expected`, the branch has that state of the checkout merged in, and is applied only to that very state.
 */
export function applyWorktree(source: Source, expected?: CheckoutState): Promise<Applied> {
  return withTarget(source, async (top, gitDir) => {
    const { branch } = source;
    const span = await existingSpan(top, branch);
    const receipt = join(receiptsOf(gitDir, branch), String(lastReceipt(gitDir, branch) + 1));
    let isUndoable = false;
    try {
      await rm(receipt, WIPE);
      await mkdir(receipt, { recursive: true, mode: 0o700 });
      const [plan, within] = await Promise.all([
        dryRun(top, span, receipt, expected),
        spansWithin(top, "tip", span, branch),
      ]);
      if (!plan) return { applied: false, conflicts: [], isOutdated: true };
      const { replacements, conflicts } = plan;
      if (conflicts.length > 0) return { applied: false, conflicts };
      const spans = [span, ...within];
      const applied = within.length > 0 ? await refsIn(top, [refOf("applied", "")]) : undefined;
      const earlier = [
        { branch, tip: span.applied },
        ...within.map((each) => ({ branch: each.branch, tip: applied?.get(refOf("applied", each.branch)) })),
      ];
      const above = new Set(replacements.flatMap(({ name, before }) => (before ? [] : foldersOf(name))));
      const folders = [...above].filter((folder) => statAt(top, folder)?.isDirectory());
      await writeReceipt(receipt, { replacements, folders, earlier });
      const refs = spans.map((each): [string, string] => [refOf("applied", each.branch), each.tip]);
      const edited = await makeChange(gitDir, { top, receipt, replacements, refs });
      if (edited.length > 0) return { applied: false, conflicts: edited.map(pathOf), isOutdated: true };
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
    return (await dryRun(top, await existingSpan(top, source.branch), scratch))?.conflicts ?? [];
  } finally {
    await rm(scratch, WIPE);
  }
}

async function existingSpan(top: string, branch: string): Promise<Branch> {
  const span = await spanOf(top, branch);
  if (span) return span;
  throw new Error(`There is no branch ${branch} in ${top}: it had no changes, or was discarded.`);
}

/** Undefined if the checkout's files are not the `expected` ones. */
async function dryRun(
  top: string,
  span: Span,
  folder: string,
  expected?: CheckoutState,
): Promise<{ replacements: Replacement[]; conflicts: string[] } | undefined> {
  // The expected files are nearly always there, so the replacements are worked out while git looks.
  const guess = expected && replacementsFor(top, expected.tree, span.tip, folder).catch(() => undefined);
  const [now, base, marked] = await Promise.all([
    filesFor(top, span, expected),
    expected?.tree ?? treeOf(top, span.base),
    markersLeft(top, span),
  ]).finally(() => guess);
  if (!now) return undefined;
  if (marked.length > 0) return { replacements: [], conflicts: marked };
  const merge = (): Promise<Merged> => (expected ? replay(top, base, span.tip, now) : mergeWork(top, span, now));
  const merged = now === base ? { tree: span.tip, conflicts: [] } : await merge();
  if (merged.conflicts.length > 0) return { replacements: [], conflicts: merged.conflicts };
  const guessed = now === base ? await guess : undefined;
  if (guess && !guessed) await rm(folder, WIPE);
  const { replacements, conflicts } = guessed ?? (await replacementsFor(top, now, merged.tree, folder));
  // A file that was saved just now also differs from what git saw.
  if (conflicts.length > 0 && expected && !(await filesFor(top, span, expected))) return undefined;
  return { replacements, conflicts: conflicts.map(pathOf) };
}

/** The checkout's files, with the ignored ones that are in the way of the span, so that those conflict like any other. */
function filesFor(top: string, span: Span, expected?: CheckoutState): Promise<string | undefined> {
  return withStaged({ top }, async ({ place, tree }) => {
    if (expected && tree !== expected.staged) return undefined;
    const changes = await differences(top, span.base, span.tip);
    const fromNow = tree === (await treeOf(top, span.base)) ? changes : await differences(top, tree, span.tip);
    const unseen = new Set(fromNow.flatMap(({ name, before }) => (isAbsent(before) ? name : [])));
    const added = changes.filter(({ name, after }) => unseen.has(name) && after.mode !== MODES.submodule);
    const force = [...new Set(added.flatMap(({ name }) => obstacle(top, name) ?? []))];
    if (force.length === 0) return tree;
    await addIgnored(place, force);
    return writeTree(place);
  });
}

/** What is on disk where a file would go: at its name, or in place of one of its folders. */
function obstacle(top: string, name: Name): Name | undefined {
  return foldersOf(name).find((folder) => statAt(top, folder)?.isDirectory() === false) ?? (statAt(top, name) && name);
}
