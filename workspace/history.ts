/** An agent's own commits, and keeping its copies of ignored files out of them. */
import { isDependencyName } from "./dependencies-list.ts";
import { setupChangesIn } from "./dependencies.ts";
import { commitTree, git } from "./git.ts";
import { cloneOf } from "./layout.ts";
import {
  type Difference,
  MODES,
  type Name,
  differences,
  differencesBy,
  emptyTree,
  isAbsent,
  patched,
  pathOf,
} from "./trees.ts";

export class History {
  readonly #repo: string;
  readonly #foreign: string;
  readonly #setUp: Map<Name, string>;
  readonly #isCopied: (path: string) => boolean;

  /** `foreign` lists the commits that the agent did not make. */
  constructor(dir: string, foreign: string[], isCopied: (path: string) => boolean) {
    this.#repo = cloneOf(dir);
    this.#foreign = foreign.map((commit) => `^${commit}\n`).join("");
    this.#isCopied = isCopied;
    this.#setUp = new Map(setupChangesIn(dir).map(({ name, after }) => [name, after.id]));
  }

  /** The commit on which the agent's own commits up to `commit` were made. Undefined if they begin a new history. */
  async forkOf(commit: string): Promise<string | undefined> {
    const oldest = (await this.#own(commit, ["--first-parent", "--parents"])).split("\n").at(-1);
    return oldest ? oldest.split(" ")[1] : commit;
  }

  /**
   * Resets these files of a tree to their state in `reference`: the copies, links in their place, and setup's changes.
   */
  async withoutCopies(tree: string, reference: string): Promise<string> {
    const changes = await differences(this.#repo, reference, tree);
    return patched(
      this.#repo,
      tree,
      changes.filter((change) => this.#isCopy(change) || this.#setUp.get(change.name) === change.after.id),
      "before",
    );
  }

  /**
   * Returns the commit itself or, if any of the agent's commits added a copy, one squashed commit without the copies.
   */
  async fitToKeep(commit: string): Promise<string> {
    const commits = await this.#own(commit, []);
    if (!commits) return commit;
    const changes = await differencesBy(
      this.#repo,
      ["diff-tree", "--stdin", "-r", "-z", "-m", "--root"],
      `${commits}\n`,
    );
    if (!changes.some((change) => this.#isCopy(change))) return commit;
    const fork = await this.forkOf(commit);
    const tree = await this.withoutCopies(commit, fork ?? (await emptyTree(this.#repo)));
    return commitTree(this.#repo, tree, fork ? [fork] : [], "The agent's commits, without its copies of ignored files");
  }

  #own(commit: string, flags: string[]): Promise<string> {
    return git(this.#repo, ["rev-list", "--ignore-missing", ...flags, commit, "--stdin"], this.#foreign);
  }

  #isCopy({ name, before, after }: Difference): boolean {
    const path = pathOf(name);
    return isAbsent(before) && (this.#isCopied(path) || (after.mode === MODES.link && isDependencyName(path)));
  }
}
