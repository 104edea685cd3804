import { createHash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { cp, rm } from "node:fs/promises";
import { hostname } from "node:os";
import { basename, isAbsolute, join } from "node:path";
import { type Applied, applyWorktree } from "../workspace/apply.ts";
import { type Span, record } from "../workspace/branch.ts";
import { markOpen } from "../workspace/checkout.ts";
import { makeClone, writeWithFolder } from "../workspace/clone.ts";
import { type Setting, globalConfigText } from "../workspace/config.ts";
import { coveredBy } from "../workspace/dependencies-list.ts";
import { copiesIn, editedCopies } from "../workspace/dependencies.ts";
import { git, lookUp, objectFormatOf } from "../workspace/git.ts";
import { writeHooks } from "../workspace/hooks.ts";
import { cloneOf, recordOf } from "../workspace/layout.ts";
import { withLock } from "../workspace/lock.ts";
import type { Remark } from "../notes.ts";
import { repositoriesWithWork } from "../workspace/repositories.ts";
import { resetFiles } from "../workspace/reset.ts";
import { commitUnder } from "../workspace/snapshot.ts";
import { type Survey, survey } from "../workspace/survey.ts";
import { commitWork } from "../workspace/work.ts";
import { variable } from "./environment.ts";
import type { ApplyOrder, Branches, Files } from "./protocol.ts";
import { type Checkpoint, type Code, appliedOf, isUrl, refBeside, transfer } from "./transfer.ts";

/** The git remote may have no LFS server, so what the agent writes to an LFS file is committed as it is. */
const WITHOUT_LFS: Setting[] = [
  ...["clean", "smudge", "process"].map((step): Setting => [`filter.lfs.${step}`, ""]),
  ["filter.lfs.required", "false"],
];

/**
 * A worker's checkout for one run. It has its own repository, which borrows objects from a cache shared by all runs.
 */
export class Clone {
  readonly dir: string;
  /** Where the checkout is kept if it holds work that cannot be pushed, such as changes in a submodule. */
  readonly #keptDir: string;
  readonly #cache: string;
  #code: Code;
  readonly #received = new Map<string, Span>();
  /** The files to include even if git ignores them. */
  readonly #written = new Set<string>();
  #pushed: string;
  #saved?: string;
  #isKept = false;

  constructor(code: Code, folders: { cache: string; run: string }) {
    const id = createHash("sha256").update(`${code.url} ${code.tip.length}`).digest("hex").slice(0, 16);
    // A remote's name or a relative path means something only in the root's repository.
    const own = variable("TEAM_GIT_REMOTE") ?? "";
    this.#code = { ...code, url: isAbsolute(own) || isUrl(own) ? own : code.url };
    this.#pushed = code.tip;
    this.#cache = join(folders.cache, `${id}.git`);
    this.#keptDir = join(realpathSync(folders.cache), "kept", basename(folders.run));
    // The folder of the runs is deleted when the worker dies, and work in a submodule must outlive that.
    this.dir = code.hasSubmodules ? this.#keptDir : folders.run;
  }

  async open(): Promise<void> {
    const { url, ref, branch, tip, snapshot } = this.#code;
    const [cache, dir] = [this.#cache, this.dir];
    const init = ["init", "--quiet", "--bare", "--template=", `--object-format=${objectFormatOf(tip)}`];
    await withLock(cache, "fetch", async () => {
      if (!existsSync(join(cache, "HEAD"))) await git(cache, init);
      if ((await lookUp(cache, "refs/heads/latest")) === tip) return;
      // Fetching into a ref lets the next fetch tell the remote which commits the cache already has.
      await transfer("fetch", { cwd: cache, url, refs: [`+${ref}:refs/heads/latest`] });
    });
    await makeClone({ dir, lender: cache, branch, tip, settings: WITHOUT_LFS });
    await Promise.all([
      git(dir, ["read-tree", "--reset", "-u", "HEAD"]),
      commitUnder(cache, snapshot).then((under) => writeHooks(dir, [], under)),
      writeWithFolder(recordOf(dir, "global-config"), globalConfigText()),
    ]);
    await markOpen(dir);
  }

  async receive({ spans, applied }: Branches): Promise<void> {
    const { url, ref } = this.#code;
    const cwd = cloneOf(this.dir);
    await transfer("fetch", { cwd, url, refs: spans.map(({ branch }) => refBeside(ref, branch)) });
    await record(cwd, "tip", spans);
    await record(cwd, "applied", applied);
    for (const span of spans) this.#received.set(span.branch, span);
  }

  /** Puts the agent's files on the commit that the root has moved the run's ref to. */
  async follow({ base, tip, snapshot }: Files): Promise<void> {
    const { url, ref, branch } = this.#code;
    const [dir, cwd] = [this.dir, cloneOf(this.dir)];
    if (tip !== this.#pushed) await transfer("fetch", { cwd, url, refs: [ref] });
    await Promise.all([
      resetFiles(dir, { branch, base, tip }),
      commitUnder(cwd, snapshot).then((under) => writeHooks(dir, [], under)),
    ]);
    this.#code = { ...this.#code, base, tip, snapshot };
    this.#pushed = tip;
    this.#saved = undefined;
  }

  /** Call it right after a checkpoint, which is what tells whether the files are still those of the order's `tip`. */
  async apply({ branch, tip }: ApplyOrder): Promise<Applied> {
    if (tip && tip !== this.#pushed) return { applied: false, conflicts: [], isOutdated: true };
    const result = await applyWorktree({ repo: this.dir, outer: [], branch });
    if (result.applied) for (const path of result.files) this.#written.add(join(this.dir, path));
    return result;
  }

  /**
   * Pushes the agent's work as it is, and returns a checkpoint if anything has changed. The agent's own index and
   * branch stay untouched. `written` names files to include from now on, even if git ignores them.
   */
  async checkpoint(message: string, written: string[]): Promise<Checkpoint | undefined> {
    const { url, ref, branch, base, tip, snapshot, start } = this.#code;
    const [dir, cwd] = [this.dir, cloneOf(this.dir)];
    for (const path of written) this.#written.add(path);
    const look = (): Promise<Survey> => survey(dir, [tip, snapshot], [...this.#written]);
    // Try three times: a running command may delete a file just as git goes to read it.
    const left = await look().catch(look).catch(look);
    const [paths, applied] = await Promise.all([
      repositoriesWithWork(dir, snapshot, left),
      appliedOf(cwd, [...this.#received.values()]),
    ]);
    this.#isKept = paths.length > 0;
    const state = JSON.stringify([left, paths, applied]);
    if (this.#saved === state) return undefined;
    // A worker's only copies are what the setup command made. Edited ones are committed, or they would be lost.
    const edited = new Set(await editedCopies({ repo: this.#cache, outer: [], dir }));
    const isFromSetup = coveredBy(copiesIn({ dir }));
    const isCopied = (path: string): boolean => isFromSetup(path) && !edited.has(path);
    const given = { dir, span: { branch, base, tip }, snapshot, start, isCopied };
    const { span, remarks } = await commitWork(given, left, message);
    // The root deletes the ref when it gives the run up, and then this push is refused.
    const flags = [`--force-with-lease=${ref}:${this.#pushed}`];
    if (span.tip !== this.#pushed) await transfer("push", { cwd, url, flags, refs: [`${span.tip}:${ref}`] });
    const kept: Remark[] = this.#isKept ? [{ kind: "leftOnDisk", paths, dir: this.#keptDir, host: hostname() }] : [];
    const isUntouched = this.#pushed === tip && span.tip === tip && !this.#saved && kept.length === 0;
    this.#pushed = span.tip;
    this.#saved = state;
    return isUntouched ? undefined : { commit: span.tip, base: span.base, applied, remarks: [...remarks, ...kept] };
  }

  async remove(): Promise<void> {
    if (this.#isKept && this.dir === this.#keptDir) return;
    const leave = async (from: string, to: string): Promise<void> => {
      if (this.#isKept) await cp(from, to, { recursive: true, verbatimSymlinks: true });
      await rm(from, { recursive: true, force: true });
    };
    await Promise.allSettled([leave(this.dir, this.#keptDir), leave(cloneOf(this.dir), cloneOf(this.#keptDir))]);
  }
}
