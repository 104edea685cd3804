/** What has become of the work in worktrees. One run of git answers for a whole repository. */
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isSettled } from "../domain.ts";
import { type Span, parseRefs, refOf } from "../workspace/branch.ts";
import { git } from "../workspace/git.ts";
import { cloneOf, isOpen, recordOf } from "../workspace/layout.ts";
import type { Worktree } from "../workspace/record.ts";
import { removedSpans } from "../workspace/removed.ts";
import type { StoredAgent } from "./journal.ts";
import { entriesOf } from "./project.ts";

export type Changes = "none" | "unapplied" | "applied" | "discarded";

export interface Branch extends Span {
  isApplied: boolean;
}

export const isUnapplied = ({ base, tip, isApplied }: Branch): boolean => !isApplied && tip !== base;

/** The agents' branches in one repository. */
export class Repository {
  readonly gitDir: string;
  readonly #refs: Map<string, string>;
  #removed?: Map<string, Span>;

  private constructor(gitDir: string, refs: Map<string, string>) {
    this.gitDir = gitDir;
    this.#refs = refs;
  }

  static async read(gitDir: string): Promise<Repository> {
    // With `GIT_DIR`, a folder that is no longer a repository is an error, and git does not go on to one above it.
    // A journal can name any repository, and that one's config must not get git to fetch, which runs its commands.
    const place = { cwd: gitDir, env: { GIT_DIR: ".", GIT_ALLOW_PROTOCOL: "none" } };
    const args = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/pi-agent/", "refs/heads/pi-agent/"];
    return new Repository(gitDir, parseRefs(await git(place, args)));
  }

  /** Version 0.1 kept a branch's tip under `refs/heads/`. */
  branch(branch: string): Branch | undefined {
    const tip = this.#refs.get(refOf("tip", branch)) ?? this.#refs.get(`refs/heads/${branch}`);
    const base = tip && this.#refs.get(refOf("base", branch));
    return base ? { branch, base, tip, isApplied: this.#refs.get(refOf("applied", branch)) === tip } : undefined;
  }

  branches(): Branch[] {
    const bases = refOf("base", "");
    return [...this.#refs.keys()].flatMap(
      (ref) => (ref.startsWith(bases) && this.branch(ref.slice(bases.length))) || [],
    );
  }

  isAmongUsersBranches(branch: string): boolean {
    return this.#refs.has(`refs/heads/${branch}`);
  }

  /** Whether the branch was applied, and then deleted. */
  wasRemoved(branch: string): boolean {
    return (this.#removed ??= removedSpans(this.gitDir)).has(branch);
  }
}

export interface Work {
  changes: Changes;
  /** Undefined if the repository is gone, or git cannot read it. */
  repository?: Repository;
  branch?: Branch;
  /** Its checkout is still on disk, and may have work that the branch lacks. */
  hasCheckout: boolean;
}

export class WorkReader {
  readonly #repositories = new Map<string, Promise<Repository | undefined>>();
  readonly #listings = new Map<string, Set<string>>();
  readonly #here?: string;

  /** `here` is the project's repository, in which the branches of a repository that has moved are looked for. */
  constructor(here?: string) {
    this.#here = here;
  }

  repository(gitDir: string): Promise<Repository | undefined> {
    const repository = this.#repositories.get(gitDir) ?? Repository.read(gitDir).catch(() => undefined);
    this.#repositories.set(gitDir, repository);
    return repository;
  }

  /** Whether anything is left of a worktree's directory or of its own repository. */
  hasRemains({ dir }: Pick<Worktree, "dir">): boolean {
    const folder = dirname(dir);
    const names = this.#listings.get(folder) ?? new Set(entriesOf(folder).map(({ name }) => name));
    this.#listings.set(folder, names);
    return names.has(basename(dir)) || names.has(basename(cloneOf(dir)));
  }

  async of(agent: StoredAgent, worktree: Worktree): Promise<Work> {
    const repository = (await this.repository(worktree.gitDir)) ?? (await this.#movedWith(worktree));
    const branch = repository?.branch(worktree.branch);
    const hasCheckout = this.hasRemains(worktree) && isCheckedOut(worktree);
    const work = { repository, branch, hasCheckout };
    // Nothing says what a shell has changed in a checkout, so an agent that has run at all may have work there.
    const mayHaveMore = hasCheckout && agent.own.output > 0;
    if (mayHaveMore && !(isSettled(agent.status) && branch?.isApplied)) return { ...work, changes: "unapplied" };
    if (branch) return { ...work, changes: await this.#stateOf(branch, worktree) };
    if (!agent.hasEdits) return { ...work, changes: "none" };
    // Work that cannot be found may still be wanted.
    if (!repository) return { ...work, changes: "unapplied" };
    return { ...work, changes: repository.wasRemoved(worktree.branch) ? "applied" : "discarded" };
  }

  async #movedWith({ branch }: Worktree): Promise<Repository | undefined> {
    const here = this.#here ? await this.repository(this.#here) : undefined;
    return here?.branch(branch) || here?.wasRemoved(branch) ? here : undefined;
  }

  async #stateOf({ branch, base, tip, isApplied }: Branch, { repo, outer, start }: Worktree): Promise<Changes> {
    // A branch that has not moved from its start has only the work of earlier agents.
    if ((tip === base || tip === start) && !isApplied) return "none";
    // While a parent's worktree is open, only its own repository knows what was applied there.
    const above = outer.length > 0 ? [repo, ...outer].find(isOpen) : undefined;
    const inParent = above ? (await this.repository(cloneOf(above)))?.branch(branch) : undefined;
    return (inParent ? inParent.isApplied && inParent.tip === tip : isApplied) ? "applied" : "unapplied";
  }
}

/** Also true if only the checkout or only its repository is left, since either can be made whole again. */
export const isCheckedOut = ({ dir }: Pick<Worktree, "dir">): boolean =>
  existsSync(join(dir, ".git")) || existsSync(recordOf(dir, "open"));
