import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { record, refOf, spanOf, spansWithin, type Span } from "./branch.ts";
import type { Worktree } from "../domain.ts";
import { commonDir, git, lookUp, records } from "./git.ts";
import { withLock } from "./lock.ts";
import { mergeWork, type Merged } from "./merge.ts";
import { withStaged, type Staged } from "./snapshot.ts";

type Source = Pick<Worktree, "repo" | "outer" | "branch" | "base">;
type Applied = { applied: true } | { applied: false; conflicts: string[] };

/** Adds the branch's changes to the files of the checkout. Its index and branch stay as they are. */
export async function applyWorktree(worktree: Source): Promise<Applied> {
  const top = targetOf(worktree);
  return withLock(await commonDir(top), "apply", () =>
    rehearse(top, worktree, async ({ tree, conflicts }, staged, span) => {
      if (conflicts.length > 0) return { applied: false, conflicts };
      // Checks every file before it writes one, so an edit made since staging is never overwritten.
      await git(staged.place, ["read-tree", "-m", "-u", "--no-sparse-checkout", staged.tree, tree]);
      const included = (await spansWithin(top, "tip", span)).filter(({ branch }) => branch !== span.branch);
      await record(top, "applied", [span, ...included]);
      return { applied: true };
    }),
  );
}

/** The files that would stop `applyWorktree` now. */
export async function conflictsOf(worktree: Source): Promise<string[]> {
  return rehearse(targetOf(worktree), worktree, async ({ conflicts }) => conflicts);
}

export async function worktreeState(worktree: Worktree): Promise<"unapplied" | "applied" | "gone"> {
  const { gitDir, branch } = worktree;
  const span = existsSync(gitDir) ? await spanOf(gitDir, worktree) : undefined;
  if (!span) return "gone";
  return span.tip === (await lookUp(gitDir, refOf("applied", branch))) ? "applied" : "unapplied";
}

/** The checkout that it came from or, if that was an agent's and is closed, the nearest one above. */
export function targetOf({ repo, outer }: Source): string {
  const top = [repo, ...outer].find((dir) => existsSync(join(dir, ".git")));
  if (!top) throw new Error(`The checkout ${outer.at(-1) ?? repo} no longer exists.`);
  return top;
}

async function rehearse<T>(
  top: string,
  source: Source,
  use: (merged: Merged, staged: Staged, span: Span) => Promise<T>,
): Promise<T> {
  const span = await spanOf(top, source);
  if (!span) throw new Error(`There is no branch ${source.branch}: it had no changes, or was discarded.`);
  const added = await git(top, ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", span.base, span.tip]);
  // Git overwrites ignored files without a word. Staged, those that are in the way conflict like any other.
  const force = [...new Set(records(added).flatMap((path) => obstacle(top, path) ?? []))];
  return withStaged({ top, force }, async (staged) => use(await mergeWork(top, span, staged.tree), staged, span));
}

/** What is on disk where a new file would go: at its path, or in place of one of its directories. */
function obstacle(top: string, path: string): string | undefined {
  let reached = "";
  for (const name of path.split("/")) {
    reached += reached ? `/${name}` : name;
    const found = lstatSync(join(top, reached), { throwIfNoEntry: false });
    if (!found) return undefined;
    if (!found.isDirectory()) break;
  }
  return reached;
}
