/** Looks at what an agent has left in its worktree, and changes none of it. */
import { existsSync, readFileSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { physical } from "../system/paths.ts";
import { refsIn } from "./branch.ts";
import { borrowedRefs } from "./clone.ts";
import { git, inBytes, lookUp, records, writeTree } from "./git.ts";
import { cloneOf } from "./layout.ts";
import { conflictedFiles, renamedFiles } from "./leftovers.ts";
import { type Staged, addIgnored, withStaged } from "./snapshot.ts";
import { type Name, differences, fileAt, isAbsent, nameOf, pathOf, statAt } from "./trees.ts";

/** An entry of HEAD's reflog. */
interface Move {
  from: string;
  to: string;
  why: string;
}

export interface Survey extends Omit<Staged, "place"> {
  /** Undefined on a branch that has no commit yet. */
  head?: string;
  /** The ref that is checked out, or "". */
  current: string;
  /** The commit that an unfinished merge brings in. */
  merging?: string;
  /** The commit that an unfinished rebase began from. */
  rebasing?: string;
  /** Files that still hold the markers of a conflict. */
  unresolved: Name[];
  /** The branches that the agent made or moved, by their refs. */
  branches: [ref: string, commit: string][];
  /** Oldest first. */
  moves: Move[];
  /** Oldest first. */
  stashes: string[];
  /** Commits that the agent did not make. Their ancestors count as foreign too. */
  foreign: string[];
  /** Files that the agent wrote with its file tools, which count even if git ignores them. */
  written: Name[];
}

/** The text of one of git's files, which is "" if there is none. */
export const textOf = (file: string): string => (existsSync(file) ? readFileSync(file, "latin1") : "");

/** The paths that are inside `dir` once links are followed, made relative to `dir`. */
export function filesInside(dir: string, paths: string[]): string[] {
  const top = physical(dir);
  const real = paths.map((path) => (existsSync(path) ? physical(path) : resolve(top, relative(dir, path))));
  return real.filter((path) => path.startsWith(top + sep)).map((path) => relative(top, path));
}

/** `given` has the tip that the agent got and its snapshot, and `written` has absolute paths. */
export async function survey(dir: string, given: [tip: string, snapshot: string], written: string[]): Promise<Survey> {
  const [tip] = given;
  const clone = cloneOf(dir);
  const own = { cwd: dir, env: { GIT_DIR: clone, GIT_WORK_TREE: dir } };
  const hasIndex = existsSync(join(clone, "index"));
  const [refs, borrowed, unmerged] = await Promise.all([
    refsIn(clone, ["refs/heads/", "refs/remotes/", "refs/pi-agent/"]),
    borrowedRefs(dir),
    git(inBytes(own), ["ls-files", "-z", "--unmerged"]),
  ]);
  const current = /^ref: (.*)/.exec(pathOf(textOf(join(clone, "HEAD"))))?.[1] ?? "";
  const head = refs.get(current) ?? (await lookUp(clone, "HEAD"));
  const moved = [...refs].filter(([ref, commit]) => borrowed.get(ref) !== commit);
  const isOwn = (ref: string): boolean =>
    ref.startsWith("refs/heads/") || textOf(join(clone, "logs", ref)).includes("\tupdate by push");
  const names = [...filesInside(dir, written).map(nameOf), ...(await renamedFiles(dir, own))];
  const log = textOf(join(clone, "logs", "HEAD")).matchAll(/^(\w+) (\w+) [^\t\n]*\t?(.*)$/gm);
  const staged = await stage(dir, given, names, hasIndex ? undefined : (head ?? tip));
  const stashLog = textOf(join(clone, "logs", "refs", "stash")).matchAll(/^\w+ (\w+)/gm);
  const rebaseHeads = ["merge", "apply"].map((kind) => textOf(join(clone, `rebase-${kind}`, "orig-head")));
  const unmergedNames = new Set(records(unmerged).map((line) => line.replace(/^.*?\t/, "")));
  const marked = [...unmergedNames].filter((name) => hasMarkers(dir, name));
  return {
    ...staged,
    head,
    current,
    merging: /^\w+/.exec(textOf(join(clone, "MERGE_HEAD")))?.[0],
    rebasing: /^\w+/.exec(rebaseHeads.join(""))?.[0],
    unresolved: [...new Set([...marked, ...(await conflictedFiles(dir, tip, staged.tree))])],
    branches: moved.filter(([ref]) => ref.startsWith("refs/heads/")),
    moves: [...log].map(([, from = "", to = "", why = ""]) => ({ from, to, why })),
    stashes: [...stashLog].map(([, commit = ""]) => commit),
    foreign: [...new Set([tip, ...borrowed.values(), ...moved.flatMap(([ref, commit]) => (isOwn(ref) ? [] : commit))])],
    written: names,
  };
}

function hasMarkers(dir: string, name: Name): boolean {
  return !!statAt(dir, name)?.isFile() && /^<{7} [^]*^>{7} /m.test(readFileSync(fileAt(dir, name), "latin1"));
}

/** Stages the files on disk. A file that git no longer tracks is included, since it has not been deleted. */
function stage(dir: string, given: string[], written: Name[], seed?: string): Promise<Omit<Staged, "place">> {
  return withStaged({ top: dir, gitDir: cloneOf(dir), seed }, async ({ place, tree, nested, submodules }) => {
    const changes = (await Promise.all([...new Set(given)].map((commit) => differences(place, commit, tree)))).flat();
    const staged = new Set(changes.flatMap(({ name, after }) => (isAbsent(after) ? [] : name)));
    const untracked = changes.flatMap(({ name, after }) => (isAbsent(after) ? name : []));
    const isElsewhere = (name: Name): boolean =>
      name.split("/").includes(".git") || submodules.some((path) => name.startsWith(`${nameOf(path)}/`));
    const missed = [...untracked, ...written].filter(
      (name) => !staged.has(name) && !isElsewhere(name) && statAt(dir, name)?.isDirectory() === false,
    );
    await addIgnored(place, missed);
    return { tree: missed.length > 0 ? await writeTree(place) : tree, nested, submodules };
  });
}

/** The commits that were made in a repository's checkout, going by its reflog. */
export function commitsMadeIn(gitDir: string): string[] {
  const made = textOf(join(gitDir, "logs", "HEAD")).matchAll(
    /^\w+ (\w+) .*\t(?:commit|cherry-pick|revert|rebase.*\((?:pick|continue))/gm,
  );
  return [...made].map(([, commit = ""]) => commit);
}
