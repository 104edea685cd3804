/**
 * The rule by which work is measured: each of the agent's files is compared with the version that it came from, and
 * only that difference is the agent's. What git did to a file by moving through history is nobody's change.
 */
import { statSync } from "node:fs";
import { join } from "node:path";
import type { Span } from "./branch.ts";
import { contains } from "./git.ts";
import type { History } from "./history.ts";
import { restoreLogOf, revertLogOf } from "./hooks.ts";
import { cloneOf, recordOf } from "./layout.ts";
import { commitUnder } from "./snapshot.ts";
import { textOf } from "./survey.ts";
import {
  type Difference,
  type Name,
  differences,
  differencesBy,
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
  /** The commit that its first run began on. */
  start: string;
  /** Whether a path is one of its copies of ignored files, which are never committed. */
  isCopied: (path: string) => boolean;
}

/** Files, and the commit that was checked out beneath them. */
export interface State {
  tree: string;
  head?: string;
  isOnDisk?: boolean;
}

/** An entry of HEAD's reflog. */
interface Move {
  from: string;
  to: string;
  why: string;
}

export class Origins {
  readonly #given: Given;
  readonly #history: History;
  readonly #repo: string;
  readonly #moves: Move[];
  readonly #onDisk: string;
  #rollbacks?: Promise<Difference[]>;

  /** `onDisk` is the tree of the files as the agent left them. */
  constructor(given: Given, history: History, onDisk: string) {
    this.#onDisk = onDisk;
    this.#given = given;
    this.#history = history;
    this.#repo = cloneOf(given.dir);
    const log = textOf(join(this.#repo, "logs", "HEAD")).matchAll(/^(\w+) (\w+) [^\t\n]*\t?(.*)$/gm);
    this.#moves = [...log].map(([, from = "", to = "", why = ""]) => ({ from, to, why }));
  }

  /** The tree that the main part of the work came from, and the files in it that git had rolled back. */
  async ofMain(state: State, isOnOwnBranch: boolean): Promise<{ from: string; restored: string[] }> {
    const { tip } = this.#given.span;
    const isOnCourse = await this.#isOnCourse(state, isOnOwnBranch);
    return this.#withRollbacks(isOnCourse ? tip : await this.#forkUnder(state), state);
  }

  /** The tree that a branch came from, or a stash that was made on `madeOn`. */
  async ofSide(state: State, madeOn?: string): Promise<string> {
    return (await this.#withRollbacks(madeOn ?? (await this.#forkUnder(state)), state)).from;
  }

  /** Whether its files are still those that it was given, with its own changes and merges. */
  async #isOnCourse({ head, isOnDisk }: State, isOnOwnBranch: boolean): Promise<boolean> {
    const { span, start } = this.#given;
    if (!head) return false;
    if (head === span.tip || (isOnDisk && this.#hasOnlyCommitted(head))) return true;
    if (!(await contains(this.#repo, head, start))) return false;
    return isOnOwnBranch || contains(this.#repo, span.tip, (await this.#history.forkOf(head)) ?? head);
  }

  /** An amend takes the snapshot out of the history, but touches no file. */
  #hasOnlyCommitted(head: string): boolean {
    let at = this.#given.span.tip;
    for (const { from, to, why } of this.#moves) {
      if (from !== at || (to !== from && !/^commit(?: \(amend\))?:/.test(why))) return false;
      at = to;
    }
    return at === head;
  }

  /** The commit that the agent went to. A soft reset goes there without the files, which are then still the tip's. */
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

  /** Git replaces a file that it changes, so one that is as old as the checkout was at most edited in place. */
  #wasGiven(name: Name): boolean {
    const { dir } = this.#given;
    const born = statAt(dir, name)?.birthtimeMs ?? 0;
    return born > 0 && born <= statSync(recordOf(dir, "open")).mtimeMs;
  }

  async #withRollbacks(origin: string, { tree, isOnDisk }: State): Promise<{ from: string; restored: string[] }> {
    const all = await (this.#rollbacks ??= this.#findRollbacks());
    if (all.length === 0) return { from: origin, restored: [] };
    const changed = new Set((await differences(this.#repo, origin, tree)).map(({ name }) => name));
    const counted = all.filter(({ name }) => changed.has(name) && !(isOnDisk && this.#wasGiven(name)));
    const restored = [...new Set(counted.map(({ name }) => pathOf(name)))];
    return { from: await patched(this.#repo, origin, counted, "after"), restored };
  }

  /**
   * The user's uncommitted files that git has set back to a committed version, while HEAD may have stayed or come
   * back: by `checkout <commit> -- <path>`, `restore`, `revert` or `reset`. `after` is that version.
   */
  async #findRollbacks(): Promise<Difference[]> {
    const repo = this.#repo;
    const { dir, snapshot, span } = this.#given;
    const moved = this.#moves.flatMap(({ from, to, why }) => (from !== to && /^(?:reset|revert):/.test(why) ? to : []));
    const restores = textOf(restoreLogOf(dir)).match(/\w+/g) ?? [];
    const hasReverted = [revertLogOf(dir), join(repo, "REVERT_HEAD")].some((file) => textOf(file).includes(snapshot));
    const committed = (hasReverted || moved.length + restores.length > 0) && (await commitUnder(repo, snapshot));
    if (!committed) return [];
    const edited = new Set((await differences(repo, committed, snapshot)).map(({ name }) => name));
    const changesAt = async (moment: string): Promise<Difference[]> =>
      (await differences(repo, span.tip, moment)).filter(({ name }) => edited.has(name));
    const moments: Difference[][] = [];
    for (const moment of new Set([...moved, ...restores, ...(hasReverted ? [committed] : [])]))
      moments.push(await changesAt(moment));
    // A file that the user had deleted comes back untracked, so the log of restores lacks it.
    if (restores.length > 0) moments.push((await changesAt(this.#onDisk)).filter(({ before }) => isAbsent(before)));
    const rollbacks: Difference[] = [];
    for (const changes of moments) {
      if (changes.length === 0) continue;
      const log = [
        "log",
        "--raw",
        "-z",
        "--no-abbrev",
        "--no-renames",
        "--no-follow",
        "--root",
        "--format=",
        "--stdin",
      ];
      const past = await differencesBy(repo, log, [committed, "--", ...changes.map(({ name }) => name)].join("\n"));
      const versions = new Set(past.map(({ after }) => after.id));
      const older = changes.filter(({ after }) => !isAbsent(after) && versions.has(after.id));
      // A file that is missing may have been deleted on purpose, unless the rest of the user's work went with it.
      const isWholesale = older.length > 0 || changes.length === edited.size;
      rollbacks.push(...older, ...(isWholesale ? changes.filter(({ after }) => isAbsent(after)) : []));
    }
    return rollbacks;
  }
}
