/**
 * The rule by which work is measured: each of the agent's files is compared with the version that it came from, and
 * only that difference is the agent's. What git did to a file by moving through history is nobody's change.
 */
import { statSync } from "node:fs";
import type { Span } from "./branch.ts";
import { contains, git, inBytes, records } from "./git.ts";
import type { History } from "./history.ts";
import { untrackLogOf } from "./hooks.ts";
import { cloneOf, recordOf } from "./layout.ts";
import { countsOf, wasOverwritten } from "./overwrites.ts";
import { type Rollbacks, findRollbacks } from "./rollbacks.ts";
import { type Survey, textOf } from "./survey.ts";
import {
  type Difference,
  MODES,
  type Name,
  differences,
  emptyTree,
  isAbsent,
  patched,
  pathOf,
  statAt,
} from "./trees.ts";

export interface Given {
  dir: string;
  /** The branch as the agent got it. */
  span: Span;
  /** The snapshot of the checkout. */
  snapshot: string;
  /** The commit that the agent's first run began on. */
  start: string;
  /** Whether a path is one of the worktree's copies of ignored files, which are never committed. */
  isCopied: (path: string) => boolean;
}

/** Files, and the commit that was checked out beneath them. */
export interface State {
  tree: string;
  head?: string;
  isOnDisk?: boolean;
}

export class Origins {
  readonly #given: Given;
  readonly #history: History;
  readonly #repo: string;
  readonly #left: Survey;
  #rollbacks?: Promise<Rollbacks>;

  constructor(given: Given, history: History, left: Survey) {
    this.#given = given;
    this.#history = history;
    this.#left = left;
    this.#repo = cloneOf(given.dir);
  }

  /** The tree that the main part of the work came from, and the files in it that git had rolled back. */
  async ofMain(state: State, isOnOwnBranch: boolean): Promise<{ from: string; restored: string[] }> {
    const { tip } = this.#given.span;
    const derivesFromGiven = await this.#derivesFromGiven(state, isOnOwnBranch);
    return this.#withRollbacks(derivesFromGiven ? tip : await this.#forkUnder(state), state);
  }

  /** The tree that a branch came from, or a stash that was made on `madeOn`. */
  async ofSide(state: State, madeOn?: string): Promise<string> {
    return (await this.#withRollbacks(madeOn ?? (await this.#forkUnder(state)), state)).from;
  }

  /** Whether the files still derive from those that the agent was given, through its own changes and merges only. */
  async #derivesFromGiven({ head, isOnDisk }: State, isOnOwnBranch: boolean): Promise<boolean> {
    const { span, start } = this.#given;
    if (!head) return false;
    if (head === span.tip || (isOnDisk && this.#hasOnlyCommitted(head))) return true;
    if (!(await contains(this.#repo, head, start))) return false;
    return isOnOwnBranch || contains(this.#repo, span.tip, (await this.#history.forkOf(head)) ?? head);
  }

  /**
   * Whether HEAD moved only by commits and amends. An amend takes the snapshot out of the history, but touches no file.
   */
  #hasOnlyCommitted(head: string): boolean {
    let at = this.#given.span.tip;
    for (const { from, to, why } of this.#left.moves) {
      if (from !== at || (to !== from && !/^commit(?: \(amend\))?:/.test(why))) return false;
      at = to;
    }
    return at === head;
  }

  /**
   * The tree of the commit that the agent moved to. After a soft reset, files that git did not replace are still the
   * tip's.
   */
  async #forkUnder({ head, isOnDisk }: State): Promise<string> {
    const fork = (head && (await this.#history.forkOf(head))) || (await emptyTree(this.#repo));
    if (!isOnDisk) return fork;
    const passedOver = await differences(this.#repo, fork, this.#given.span.tip);
    return patched(
      this.#repo,
      fork,
      passedOver.filter(({ name }) => this.#wasGiven(name)),
      "after",
    );
  }

  /**
   * Whether a file is still the one first checked out, at most edited in place. git replaces any file that it changes.
   */
  #wasGiven(name: Name): boolean {
    const { dir } = this.#given;
    const born = statAt(dir, name)?.birthtimeMs ?? 0;
    return born > 0 && born <= statSync(recordOf(dir, "open")).mtimeMs;
  }

  async #withRollbacks(origin: string, { tree, isOnDisk }: State): Promise<{ from: string; restored: string[] }> {
    const repo = this.#repo;
    const { dir, snapshot, span } = this.#given;
    this.#rollbacks ??= findRollbacks({ dir, snapshot, tip: span.tip }, this.#left);
    const { edits, older, foreign, onDisk } = await this.#rollbacks;
    const untracked = new Set(records(textOf(untrackLogOf(dir))));
    if (edits.size + untracked.size === 0) return { from: origin, restored: [] };

    const changes = new Map((await differences(repo, origin, tree)).map((change) => [change.name, change]));
    const moved = new Set((await differences(repo, span.tip, origin)).map(({ name }) => name));
    const isFromGiven = ({ name, before }: Difference): boolean => changes.get(name)?.before.id === before.id;
    const overwritten: Difference[] = [];
    for (const change of changes.values()) {
      const edit = edits.get(change.name);
      if (edit && !moved.has(change.name) && (await wasOverwritten(dir, this.#left, edit, change)))
        overwritten.push({ ...change, after: edit.before });
    }
    const rollbacks = [
      // What git has recorded comes later, and so wins.
      ...overwritten,
      ...[...older, ...foreign].filter((each) => isFromGiven(each) && !(isOnDisk && this.#wasGiven(each.name))),
      ...(isOnDisk ? onDisk : []),
      // git deletes a file that the agent untracked when HEAD leaves and returns, or on `git clean`. A file in its
      // place is new.
      ...[...changes.values()]
        .filter(({ name, after }) => untracked.has(name) && (isAbsent(after) || (isOnDisk && !this.#wasGiven(name))))
        .map((change) => ({ ...change, after: { mode: MODES.absent, id: "0".repeat(span.tip.length) } })),
    ].filter(({ name }) => changes.has(name));

    const versions = new Map(rollbacks.map((rollback) => [rollback.name, rollback]));
    const restored = new Set(versions.keys());
    for (const { name, before, after } of changes.values()) {
      const edit = edits.get(name);
      const from = versions.get(name)?.after ?? before;
      if (from.id !== edit?.before.id || !(await this.#hasAddedLines(after, edit))) continue;
      versions.set(name, edit);
      restored.delete(name);
    }
    return { from: await patched(repo, origin, [...versions.values()], "after"), restored: [...restored].map(pathOf) };
  }

  /**
   * Whether a file has every line that the user added. If so it holds the user's edit, whatever git did to it
   * meanwhile.
   */
  async #hasAddedLines(file: Difference["after"], edit: Difference): Promise<boolean> {
    const entries = [file, edit.before, edit.after];
    if (entries.some(({ mode }) => mode === MODES.submodule)) return false;
    const [own = [], committed = [], given = []] = await Promise.all(
      entries.map(async (entry) =>
        isAbsent(entry) ? [] : (await git(inBytes(this.#repo), ["cat-file", "blob", entry.id])).split("\n"),
      ),
    );
    const [had, has, wanted] = [countsOf(committed), countsOf(own), countsOf(given)];
    const added = [...wanted].filter(([line, count]) => count > (had.get(line) ?? 0));
    return (
      added.some(([line]) => /\w/.test(line) && !had.has(line)) &&
      added.every(([line, count]) => (has.get(line) ?? 0) >= count)
    );
  }
}
