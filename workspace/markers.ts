/** The commit that hands a conflict to an agent, and the markers that the agent has left of it. */
import type { Span } from "./branch.ts";
import { askGit, commitTree, git, gitAbout, inBytes, records } from "./git.ts";
import type { Merged } from "./merge.ts";
import { type Name, differences, isAbsent, patched, pathOf } from "./trees.ts";

const SUBJECT = "Conflicts with the checkout";

interface ConflictCommit {
  commit: string;
  /** The branch before the merge. */
  before: Omit<Span, "branch">;
  /** What git wrote after the markers. Each has a commit id in it, so no other text has them. */
  labels: string[];
}

/** Commits a merge with its markers. `base` is the snapshot that was merged. */
export async function commitConflict(repo: string, span: Span, base: string, merged: Merged): Promise<string> {
  const message = `${SUBJECT}\n\n${[span.base, span.tip, ...merged.labels].join(" ")}`;
  return commitTree(repo, await withDeletionsMarked(repo, merged), [span.tip, base], message);
}

/** git keeps a changed file that the other side deleted. Without markers, an agent that did nothing would decide that. */
async function withDeletionsMarked(repo: string, { tree, labels, halfDeleted }: Merged): Promise<string> {
  const marked = [];
  for (const { name, mode, id, stage } of halfDeleted.filter((each) => each.mode.startsWith("100"))) {
    const text = `${await git(inBytes(repo), ["cat-file", "blob", id])}\n`;
    if (text.includes("\0")) continue;
    const sides = stage === 2 ? `${text}=======\n` : `=======\n${text}`;
    const conflict = `<<<<<<< ${labels[0]}\n${sides}>>>>>>> ${labels[1]}\n`;
    const blob = await git(inBytes(repo), ["hash-object", "-w", "--stdin"], conflict);
    marked.push({ name, before: { mode, id }, after: { mode, id: blob } });
  }
  return patched(repo, tree, marked, "after");
}

async function conflictsIn(repo: string, { base, tip }: Span): Promise<ConflictCommit[]> {
  const flags = ["--no-commit-header", "--format=%H %b", "--basic-regexp", `--grep=^${SUBJECT}$`];
  const listing = await gitAbout([base, tip], repo, ["rev-list", ...flags, tip, `^${base}`, "--"]);
  return [...listing.matchAll(/^(\w+) (\w+) (\w+) (\S+) (\S+)$/gm)].map(
    ([, commit = "", oldBase = "", oldTip = "", ...labels]) => ({
      commit,
      before: { base: oldBase, tip: oldTip },
      labels,
    }),
  );
}

/** The branch as it was before its conflict, if the agent has done nothing about the conflict. */
export async function beforeConflict(repo: string, span: Span): Promise<Span | undefined> {
  const untouched = (await conflictsIn(repo, span)).find(({ commit }) => commit === span.tip);
  return untouched && { branch: span.branch, ...untouched.before };
}

/** The files of the branch that still hold a part of a conflict's markers, wherever the agent has moved them. */
export async function markersLeft(repo: string, span: Span): Promise<string[]> {
  const conflicts = await conflictsIn(repo, span);
  const labels = conflicts.flatMap((conflict) => conflict.labels);
  const [newest] = conflicts;
  if (!newest) return [];
  const changed = await differences(repo, span.base, span.tip);
  // git puts a label in the name of a file that is in the way of a folder.
  const left = changed.flatMap(({ name, after }) =>
    !isAbsent(after) && labels.some((label) => name.includes(label)) ? name : [],
  );
  left.push(...(await labelledIn(repo, span.base, span.tip, labels)));
  for (const name of await labelledIn(repo, newest.before.tip, newest.commit, newest.labels))
    if (await hasStrayDivider(repo, name, span, newest)) left.push(name);
  return [...new Set(left)].map(pathOf);
}

async function labelledIn(repo: string, from: string, to: string, labels: string[]): Promise<Name[]> {
  const search = `-G(<{7}|>{7}) (${labels.join("|")})`;
  return records(await git(inBytes(repo), ["diff-tree", "-r", "-z", "--name-only", search, from, to]));
}

/** A line of `=` has no label, and may also underline a heading. One is stray if neither side had that many. */
async function hasStrayDivider(repo: string, name: Name, span: Span, conflict: ConflictCommit): Promise<boolean> {
  const textIn = async (commit: string): Promise<string> =>
    (await askGit(inBytes(repo), ["cat-file", "--batch"], `${commit}:${name}\n`)).out;
  const count = (text: string, line: RegExp): number => text.match(line)?.length ?? 0;
  const dividers = (text: string): number => count(text, /^(?:={7}\r?$|\|{7} )/gm);
  const [now, marked, base] = await Promise.all([textIn(span.tip), textIn(conflict.commit), textIn(span.base)]);
  const hunks = count(marked, new RegExp(`^<{7} ${conflict.labels[0]}`, "gm")) + count(marked, /^\|{7} /gm);
  return dividers(now) > Math.max(dividers(marked) - hunks, dividers(base));
}
