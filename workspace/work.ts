/** Turns all that an agent left (files, commits, branches, stashes) into one commit on its branch. */
import { type Span, idOf } from "./branch.ts";
import { askGit, commitTree, contains, git, inBytes, lookUp, newest, records, treeOf } from "./git.ts";
import { History } from "./history.ts";
import { cloneOf } from "./layout.ts";
import { conflictedFiles } from "./leftovers.ts";
import { replay } from "./merge.ts";
import { type Given, Origins, type State } from "./origins.ts";
import type { Remark } from "../notes.ts";
import type { Survey } from "./survey.ts";
import { type Difference, type Name, differences, emptyTree, isAbsent, nameOf, patched, statAt } from "./trees.ts";

/** Commits the agent's work on top of the tip that it was given, in its own repository. No ref moves. */
export function commitWork(given: Given, left: Survey, message: string): Promise<{ span: Span; remarks: Remark[] }> {
  return new Work(given, left).commit(message);
}

class Work {
  readonly #given: Given;
  readonly #left: Survey;
  readonly #repo: string;
  readonly #history: History;
  readonly #origins: Origins;
  readonly #remarks: Remark[] = [];
  readonly #parents: string[] = [];
  #base: string;
  #tree: string;

  constructor(given: Given, left: Survey) {
    this.#given = given;
    this.#left = left;
    this.#repo = cloneOf(given.dir);
    this.#history = new History(given.dir, left.foreign, given.isCopied);
    this.#origins = new Origins(given, this.#history, left);
    this.#base = given.span.base;
    this.#tree = given.span.tip;
  }

  async commit(message: string): Promise<{ span: Span; remarks: Remark[] }> {
    const repo = this.#repo;
    const { branch, tip } = this.#given.span;
    const { tree, head, merging, rebasing, unresolved } = this.#left;
    const disk = { tree: await this.#withoutMarkers(), head, isOnDisk: true };
    // An unfinished rebase has only some of the commits on disk, so the work is what it began from.
    await this.#take(rebasing ? { tree: rebasing, head: rebasing } : disk);
    const isWhole = rebasing ? await this.#add(disk) : true;
    if (!isWhole || unresolved.length > 0) await this.#setAside({ what: "files" }, { tree, head });
    for (const commit of [rebasing ?? head, merging]) if (commit) await this.#keep(commit);
    await this.#addBranches();
    await this.#addStashes();

    const parents = await newest(repo, [tip, ...this.#parents]);
    const [first = tip] = parents;
    const [own, committed] = await Promise.all([treeOf(repo, this.#tree), treeOf(repo, first)]);
    const saved = parents.length === 1 && own === committed ? first : await commitTree(repo, own, parents, message);
    return { span: { branch, base: this.#base, tip: saved }, remarks: this.#remarks };
  }

  /** The files on disk. One with a conflict's markers is as last committed, or as given if they were committed too. */
  async #withoutMarkers(): Promise<string> {
    const { dir, span } = this.#given;
    const { tree, head = span.tip, unresolved } = this.#left;
    if (unresolved.length === 0) return tree;
    const reset = async (files: string, names: Name[], to: string): Promise<string> => {
      const changes = (await differences(this.#repo, to, files)).filter(({ name }) => names.includes(name));
      return patched(this.#repo, files, changes, "before");
    };
    const committed = await reset(tree, unresolved, head);
    return reset(committed, await conflictedFiles(dir, span.tip, committed), span.tip);
  }

  /** Takes this state as the main part of the work. */
  async #take(state: State): Promise<void> {
    const repo = this.#repo;
    const { branch, base, tip } = this.#given.span;
    const to = await this.#history.withoutCopies(state.tree, tip);
    const isOnOwnBranch = this.#left.current === `refs/heads/${idOf(branch)}`;
    const { from, restored } = await this.#origins.ofMain({ ...state, tree: to }, isOnOwnBranch);
    if (restored.length > 0) this.#remarks.push({ kind: "restored", paths: restored });
    const merged = from === tip ? { tree: to, conflicts: [] } : await replay(repo, from, to, tip);
    this.#tree = merged.tree;
    if (merged.conflicts.length === 0) return;
    // Neither side of the conflict may win. Record what the agent's files came from as the base, so that applying
    // reports it.
    const differing = new Set((await differences(repo, tip, to)).map(({ name }) => name));
    const changes = (await differences(repo, from, to)).filter(({ name }) => differing.has(name));
    this.#tree = await patched(repo, tip, changes, "after");
    this.#base = await commitTree(repo, await patched(repo, base, changes, "before"), [base], "What the agent changed");
    this.#parents.push(this.#base);
    this.#remarks.push({ kind: "contested", paths: merged.conflicts });
  }

  /** Adds a further state to the work, except for files that conflict. Returns whether all of it went in. */
  async #add(state: State, madeOn?: string): Promise<boolean> {
    const repo = this.#repo;
    const to = await this.#history.withoutCopies(state.tree, this.#given.span.tip);
    const from = await this.#origins.ofSide({ ...state, tree: to }, madeOn);
    const changes = await differences(repo, from, to);
    // A commit cannot tell a file that was deleted from one that was untracked and then ignored.
    const ignoresMore = changes.some(({ name }) => /(?:^|\/)\.gitignore$/.test(name));
    const without = (isLeftOut: (change: Difference) => boolean): Promise<string> =>
      patched(repo, to, changes.filter(isLeftOut), "before");
    const isUntracked = ({ name, after }: Difference): boolean =>
      ignoresMore && isAbsent(after) && !!statAt(this.#given.dir, name);
    const all = await replay(repo, from, await without(isUntracked), this.#tree);
    const conflicts = new Set(all.conflicts.map(nameOf));
    const rest =
      conflicts.size === 0
        ? all
        : await replay(repo, from, await without((each) => isUntracked(each) || conflicts.has(each.name)), this.#tree);
    if (rest.conflicts.length === 0) this.#tree = rest.tree;
    return conflicts.size === 0;
  }

  /**
   * Adds commits that HEAD left behind. The agent's own branch always counts as work; another only if there is no other
   * work.
   */
  async #addBranches(): Promise<void> {
    const { branch, tip } = this.#given.span;
    const open: [name: string, commit: string][] = [];
    const { branches, moves } = this.#left;
    const detached = moves.flatMap(({ from, why }, index): [string, string][] =>
      why.startsWith(`checkout: moving from ${from} `) && moves[index - 1]?.why.startsWith("commit")
        ? [["refs/heads/HEAD (detached)", from]]
        : [],
    );
    for (const [ref, commit] of [...branches, ...detached]) {
      const reached = [this.#left.rebasing ?? this.#left.head ?? tip, this.#left.merging ?? tip];
      if (!branches.some(([each]) => each === ref)) reached.push(...branches.map(([, each]) => each));
      const isIn = (await Promise.all(reached.map((each) => contains(this.#repo, each, commit)))).includes(true);
      if (!isIn && (await this.#history.forkOf(commit)) !== commit)
        open.push([ref.slice("refs/heads/".length), commit]);
    }
    const isOnlyWork = open.length === 1 && (await differences(this.#repo, tip, this.#tree)).length === 0;
    for (const [name, commit] of open) {
      const isAdded = (isOnlyWork || name === idOf(branch)) && (await this.#add({ tree: commit, head: commit }));
      const kept = await this.#keep(commit);
      if (!isAdded) this.#remarks.push({ kind: "setAside", what: "branch", name, commit: kept });
    }
  }

  async #addStashes(): Promise<void> {
    let count = 0;
    for (const stash of this.#left.stashes) {
      const head = await git(this.#repo, ["rev-parse", `${stash}^1`]);
      const state = { tree: await patched(this.#repo, stash, await this.#untrackedIn(stash), "after"), head };
      if (await this.#add(state, head)) count++;
      else await this.#setAside({ what: "stash" }, state);
    }
    if (count > 0) this.#remarks.push({ kind: "unstashed", count });
  }

  /** The untracked files of a stash, less the build output that `git stash --all` takes along. */
  async #untrackedIn(stash: string): Promise<Difference[]> {
    const untracked = await lookUp(this.#repo, `${stash}^3`);
    if (!untracked) return [];
    const files = await differences(this.#repo, await emptyTree(this.#repo), untracked);
    const { dir } = this.#given;
    const place = inBytes({ cwd: dir, env: { GIT_DIR: this.#repo, GIT_WORK_TREE: dir, GIT_LITERAL_PATHSPECS: "0" } });
    const names = files.map(({ name }) => `./${name}`).join("\0");
    const ignored = new Set(records((await askGit(place, ["check-ignore", "-z", "--no-index", "--stdin"], names)).out));
    return files.filter(({ name }) => !ignored.has(`./${name}`) || this.#left.written.includes(name));
  }

  /** Puts the agent's commits into the branch's history. */
  async #keep(commit: string): Promise<string> {
    if ((await this.#history.forkOf(commit)) === commit) return commit;
    const kept = await this.#history.fitToKeep(commit);
    this.#parents.push(kept);
    return kept;
  }

  async #setAside(what: { what: "stash" | "files" }, { tree, head }: State): Promise<void> {
    const files = await this.#history.withoutCopies(tree, this.#given.span.tip);
    const parents = head ? [await this.#history.fitToKeep(head)] : [];
    const commit = await commitTree(this.#repo, files, parents, `The agent's ${what.what}, as left`);
    this.#parents.push(commit);
    this.#remarks.push({ kind: "setAside", ...what, commit });
  }
}
