import { createHash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { type Span, record } from "../workspace/branch.ts";
import { commitTree, git, lookUp, newest, treeOf } from "../workspace/git.ts";
import { withLock } from "../workspace/lock.ts";
import { withStaged } from "../workspace/snapshot.ts";
import { variable } from "./environment.ts";
import type { Assignment, Branches, Checkpoint } from "./protocol.ts";
import { appliedOf, isUrl, refBeside, transfer } from "./transfer.ts";

/** The worker's side of one run's code: a repository of its own, on the objects of a cache that all runs share. */
export class Clone {
  readonly dir: string;
  readonly #gitDir: string;
  readonly #cache: string;
  readonly #code: Assignment["code"];
  readonly #received = new Map<string, Span>();
  #pushed: string;
  #saved?: string;

  constructor(code: Assignment["code"], folders: { cache: string; run: string }) {
    const id = createHash("sha256").update(`${code.url} ${code.tip.length}`).digest("hex").slice(0, 16);
    // A remote's name or a relative path means something only in the root's repository.
    const own = variable("TEAM_GIT_REMOTE") ?? "";
    this.#code = { ...code, url: isAbsolute(own) || isUrl(own) ? own : code.url };
    this.#pushed = code.tip;
    this.#cache = join(folders.cache, `${id}.git`);
    // Outside the checkout, so that nothing that the agent deletes there costs it its checkpoints.
    this.#gitDir = `${folders.run}.git`;
    this.dir = folders.run;
  }

  async open(): Promise<void> {
    const { url, ref, branch, tip } = this.#code;
    const cache = this.#cache;
    const init = ["init", "--quiet", "--template=", `--object-format=${tip.length > 40 ? "sha256" : "sha1"}`];
    const fetch = async (): Promise<void> => {
      if (!existsSync(join(cache, "HEAD"))) await git(cache, [...init, "--bare"]);
      if ((await lookUp(cache, "refs/heads/latest")) === tip) return;
      // The ref tells the remote what is here already.
      await transfer("fetch", { cwd: cache, url, refs: [`+${ref}:refs/heads/latest`] });
    };
    await mkdir(this.dir, { recursive: true });
    const made = git(this.dir, [...init, `--initial-branch=${branch}`, `--separate-git-dir=${this.#gitDir}`]);
    await Promise.all([made, withLock(cache, "fetch", fetch)]);
    await writeFile(join(this.#gitDir, "objects", "info", "alternates"), `${join(cache, "objects")}\n`);
    await git(this.dir, ["reset", "--quiet", "--hard", tip, "--"]);
  }

  async receive({ spans, applied }: Branches): Promise<void> {
    const { url, ref } = this.#code;
    await transfer("fetch", { cwd: this.#gitDir, url, refs: spans.map(({ branch }) => refBeside(ref, branch)) });
    await record(this.#gitDir, "tip", spans);
    await record(this.#gitDir, "applied", applied);
    for (const span of spans) this.#received.set(span.branch, span);
  }

  /**
   * Pushes the files as they are, and returns the commit if it is a new one. The agent's own index and branch stay
   * untouched. `keep` names files to include even if git ignores them.
   */
  async checkpoint(message: string, keep: string[]): Promise<Checkpoint | undefined> {
    const { url, ref, tip } = this.#code;
    const [top, cwd] = [this.dir, this.#gitDir];
    const force = keep.filter((path) => existsSync(path) && realpathSync(path).startsWith(`${top}/`));
    const stage = (): Promise<string> => withStaged({ top, gitDir: cwd, force }, async ({ tree }) => tree);
    // A command that is still running may delete a file just as git goes to read it.
    const [tree, head = tip] = await Promise.all([stage().catch(stage).catch(stage), lookUp(cwd, "HEAD")]);
    if (this.#saved === head + tree) return undefined;
    const parents = await newest(cwd, [tip, head]);
    const [first = tip] = parents;
    const isCommitted = parents.length === 1 && tree === (await treeOf(cwd, first));
    const commit = isCommitted ? first : await commitTree(cwd, tree, parents, message);
    const isNew = commit !== this.#pushed;
    // The root deletes the ref when it gives the run up, and then this push is refused.
    const flags = [`--force-with-lease=${ref}:${this.#pushed}`];
    if (isNew) await transfer("push", { cwd, url, flags, refs: [`${commit}:${ref}`] });
    [this.#pushed, this.#saved] = [commit, head + tree];
    return isNew ? { commit, applied: await appliedOf(cwd, [...this.#received.values()]) } : undefined;
  }

  async remove(): Promise<void> {
    await Promise.allSettled([this.dir, this.#gitDir].map((path) => rm(path, { recursive: true, force: true })));
  }
}
