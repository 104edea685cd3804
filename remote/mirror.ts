import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Worktree } from "../workspace/record.ts";
import type { Down } from "../supervisor/runner.ts";
import { messageOf } from "../format.ts";
import { failAfter } from "../system/deadline.ts";
import { type Span, record, refOf, spanOf } from "../workspace/branch.ts";
import { askGit, contains, git, inBytes, isObjectId, records } from "../workspace/git.ts";
import { cloneOf } from "../workspace/layout.ts";
import type { Remark } from "../notes.ts";
import { pinnedIn } from "../workspace/pin.ts";
import { moveTo } from "../workspace/reset.ts";
import { keepRemarks, remarksOf } from "../workspace/save.ts";
import { snapshotUnder } from "../workspace/snapshot.ts";
import { differences } from "../workspace/trees.ts";
import { variable, withoutPasswords } from "./environment.ts";
import { branchesNeededFor } from "./needed-branches.ts";
import type { ApplyOrder, Assignment, Branches, Files } from "./protocol.ts";
import { type Checkpoint, type Code, appliedOf, isUrl, refBeside, transfer, transferOnce } from "./transfer.ts";

const ANSWER_MS = 10_000;

/** The URL of the remote that the user has named, as a remote of the repository, a URL or a path from `projectDir`. */
export async function remoteUrl(cwd: string, projectDir: string): Promise<string> {
  const name = variable("TEAM_GIT_REMOTE");
  if (!name) {
    throw new Error(
      "Remote agents need a git remote to carry their code: set TEAM_GIT_REMOTE to the name or URL of a private one. Snapshots hold untracked files, so origin is not assumed.",
    );
  }
  const url = (await askGit(cwd, ["config", "--get", `remote.${name}.url`])).out || name;
  return isUrl(url) ? url : resolve(projectDir, url);
}

export async function checkRemote(cwd: string, url: string): Promise<void> {
  const listing = transferOnce("ls-remote", { cwd, url, refs: ["HEAD"] });
  await failAfter(listing, ANSWER_MS, "No answer.", { ref: false }).catch((error: unknown) => {
    throw new Error(`Cannot use the git remote ${withoutPasswords(url)} (TEAM_GIT_REMOTE). ${messageOf(error)}`);
  });
}

const folderOf = ({ branch }: Worktree): string => `refs/pi-agent/runs/${basename(branch)}`;

/** A refspec that matches no local ref. With `--prune`, pushing it deletes all of an agent's refs on the remote. */
const pruning = (worktree: Worktree): string => `refs/pi-agent/nothing/*:${folderOf(worktree)}/*`;

/** Deletes an agent's refs from the remote. Refs that stay behind are no reason to fail the agent. */
export const withdraw = (worktree: Worktree, url: string): Promise<void> =>
  transferOnce("push", { cwd: worktree.gitDir, url, flags: ["--prune"], refs: [pruning(worktree)] }).catch(() => {});

/** The root's side of one run's code. The agent's worktree here follows the worker's checkout, a checkpoint at a time. */
export class Mirror {
  readonly #worktree: Worktree;
  readonly #url: string;
  readonly #ref: string;
  readonly #shared = new Map<string, Span>();
  /** The remarks of the agent's earlier runs. */
  #remarks: Remark[] = [];
  /** The commit that the run's ref is at. */
  #tip?: string;
  #isClosed = false;

  constructor(worktree: Worktree, url: string, run: string) {
    this.#worktree = worktree;
    this.#url = url;
    this.#ref = `${folderOf(worktree)}/${run}`;
  }

  /** Pushes the agent's branch, and deletes the refs of earlier runs. */
  async publish(): Promise<Code> {
    const { gitDir: cwd, dir, branch, base: first, start = first } = this.#worktree;
    const { base, tip } = (await spanOf(cwd, branch)) ?? { base: first, tip: first };
    const snapshot = await snapshotUnder(cwd, first, base);
    this.#tip = tip;
    const refs = [`${tip}:${this.#ref}`, pruning(this.#worktree)];
    await transfer("push", { cwd, url: this.#url, flags: ["--prune"], refs });
    this.#remarks = remarksOf(dir);
    const hasSubmodules = existsSync(join(dir, ".gitmodules"));
    return { url: withoutPasswords(this.#url), ref: this.#ref, branch, base, tip, snapshot, start, hasSubmodules };
  }

  /** Pushes the agent's branch if it was pinned or moved here. The worker's files must then be put on its tip. */
  async republish(): Promise<Files | undefined> {
    const { gitDir: cwd, dir, branch, base: first } = this.#worktree;
    const pinned = pinnedIn(dir);
    const span = pinned ?? (await spanOf(cwd, branch));
    if (!span || (!pinned && span.tip === this.#tip)) return undefined;
    const { base, tip } = span;
    if (tip !== this.#tip) await transfer("push", { cwd, url: this.#url, refs: [`+${tip}:${this.#ref}`] });
    this.#tip = tip;
    this.#remarks = remarksOf(dir);
    return { base, tip, snapshot: await snapshotUnder(cwd, first, base) };
  }

  /** Sends out the other agents' branches that a message tells of, so that the agent can read and apply them. */
  async share(message: Down | Assignment | ApplyOrder): Promise<Branches> {
    const { gitDir: cwd, dir, branch: own } = this.#worktree;
    const spans: Span[] = [];
    for (const branch of new Set(branchesNeededFor(message))) {
      const span = branch === own ? undefined : await spanOf(cwd, branch);
      if (span && this.#shared.get(branch)?.tip !== span.tip) spans.push({ branch, base: span.base, tip: span.tip });
    }
    const refs = spans.map(({ branch, tip }) => `+${tip}:${refBeside(this.#ref, branch)}`);
    if (refs.length > 0) await transfer("push", { cwd, url: this.#url, refs });
    for (const span of spans) this.#shared.set(span.branch, span);
    // Report an applied commit only if it is in the pushed tip's history, since the worker has no other commits.
    const applied: Span[] = [];
    for (const earlier of await appliedOf(cloneOf(dir), spans)) {
      if (await contains(cwd, refOf("tip", earlier.branch), earlier.tip)) applied.push(earlier);
    }
    return { spans, applied };
  }

  async advance({ commit, base, applied, remarks }: Checkpoint): Promise<void> {
    if (![commit, base].every(isObjectId)) throw new Error("The worker named no commit.");
    const { gitDir: cwd, dir, branch } = this.#worktree;
    await transfer("fetch", { cwd, url: this.#url, refs: [this.#ref] });
    if (this.#isClosed) return;
    this.#tip = commit;
    const span = { branch, base, tip: commit };
    await record(cwd, "tip", [span]);
    await moveTo(dir, span);
    await Promise.all([storeLargeFiles(dir, span), keepRemarks(dir, [...this.#remarks, ...remarks])]);
    const known = [...this.#shared.values()].filter((span) => applied.some((each) => isDeepStrictEqual(each, span)));
    await record(cloneOf(dir), "applied", known);
  }

  withdraw(): Promise<void> {
    return withdraw(this.#worktree, this.#url);
  }

  /** A fetch that ends after this no longer moves the worktree. */
  close(): void {
    this.#isClosed = true;
  }
}

/** A worker commits the contents of an LFS file, so that they travel with the branch. Here they become a pointer again. */
async function storeLargeFiles(dir: string, { base, tip }: Span): Promise<void> {
  const place = { cwd: dir, env: { GIT_LITERAL_PATHSPECS: "0" } };
  const large = new Set(records(await git(inBytes(place), ["ls-files", "-z", "--", ":(attr:filter=lfs)"])));
  const changed = large.size > 0 ? (await differences(dir, base, tip)).filter(({ name }) => large.has(name)) : [];
  const args = ["add", "--renormalize", "--pathspec-from-file=-", "--pathspec-file-nul"];
  if (changed.length > 0) await git(inBytes(dir), args, changed.map(({ name }) => name).join("\0"));
}
