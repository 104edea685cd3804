import { type Span, appliedParts, spansWithin } from "./branch.ts";
import { askGit, commitTree, inBytes, newest, records } from "./git.ts";
import { type Entry, type Name, pathOf } from "./trees.ts";

/** The outcome of a merge. If there are conflicts, `tree` has their markers. */
export interface Merged {
  tree: string;
  conflicts: string[];
  /** What git wrote after the opening and the closing markers. */
  labels: string[];
  /** The files that one side changed and the other deleted. `tree` has the changed version, without markers. */
  halfDeleted: Version[];
}

/** A version of a file that conflicts. Stage 1 is the base's, 2 is ours and 3 is theirs. */
export interface Version extends Entry {
  name: Name;
  stage: number;
}

/** git labels a side as it was named. A name in the form of `git describe` has room for words beside the id. */
const labelled = (words: string, commit: string): string => `${words}-0-g${commit.slice(0, 12)}`;

/** Merges two commits by their common history, touching no checkout. */
async function mergeCommits(repo: string, onto: string, added: string): Promise<Merged> {
  const [ours, theirs] = [labelled("current-files", onto), labelled("your-work", added)];
  const flags = ["--write-tree", "-z", "--no-messages", "--allow-unrelated-histories"];
  const { yes, out, err } = await askGit(inBytes(repo), ["merge-tree", ...flags, ours, theirs]);
  const [tree, ...lines] = records(out);
  if (!tree || (!yes && lines.length === 0)) throw new Error(`git merge-tree failed: ${err.trim()}`);
  const versions = lines.map((line): Version => {
    const [, mode = "", id = "", stage, name = ""] = /^(\d+) (\w+) (\d)\t(.*)/s.exec(line) ?? [];
    return { mode, id, stage: Number(stage), name };
  });
  const files = Map.groupBy(versions, ({ name }) => name);
  // A file in the way of a directory is reported under the name that git would move it to.
  const conflicts = [...files.keys()].map((name) => pathOf(name).replace(`~${ours}`, "").replace(`~${theirs}`, ""));
  const halfDeleted = [...files.values()].flatMap(([base, ...sides]) =>
    base?.stage === 1 && sides.length === 1 ? sides : [],
  );
  return { tree, conflicts: [...new Set(conflicts)], labels: [ours, theirs], halfDeleted };
}

/** Replays `from`..`to` on `onto`. Before git 2.40 the only way to choose a merge base is to make it the parent. */
export async function replay(repo: string, from: string, to: string, onto: string): Promise<Merged> {
  const base = await commitTree(repo, from, [], "Base");
  const [ours, theirs] = await Promise.all([
    commitTree(repo, onto, [base], "Ours"),
    commitTree(repo, to, [base], "Theirs"),
  ]);
  return mergeCommits(repo, ours, theirs);
}

/** Replays a span on a commit that has the span's base as a parent, which spares two of the commits of `replay`. */
export async function replayOnChild(repo: string, { base, tip }: Span, onto: Promise<string>): Promise<Merged> {
  const [ours, theirs] = await Promise.all([onto, commitTree(repo, tip, [base], "Theirs")]);
  return mergeCommits(repo, ours, theirs);
}

/**
 * Adds an agent's work to a tree. The tree may already hold parts of that work: an earlier run that was applied, or the
 * work of an agent that this one ran after (applied, or listed in `merged`). Those parts join the merge base; otherwise
 * every line that the agent changed again would conflict.
 */
export async function mergeWork(
  repo: string,
  span: Span,
  onto: string,
  { merged = [], applied }: { merged?: Span[]; applied?: Span[] } = {},
): Promise<Merged> {
  const within = new Set((merged.length > 0 ? await spansWithin(repo, "tip", span) : []).map(({ tip }) => tip));
  const parts = [...merged.filter(({ tip }) => within.has(tip)), ...(applied ?? (await appliedParts(repo, span)))];
  const tips = parts.map(({ tip }) => tip);
  const latest = new Set(await newest(repo, tips));
  let [from, tree] = [span.base, onto];
  for (const part of parts.filter(({ tip }) => latest.has(tip))) {
    // Add the part to the tree too, in case the user took it out again. A conflict means that the user built on it.
    [from, tree] = await Promise.all([addIfClean(repo, part, from), addIfClean(repo, part, tree)]);
  }
  return replay(repo, from, span.tip, tree);
}

async function addIfClean(repo: string, { base, tip }: Span, onto: string): Promise<string> {
  const { tree, conflicts } = await replay(repo, base, tip, onto);
  return conflicts.length > 0 ? onto : tree;
}
