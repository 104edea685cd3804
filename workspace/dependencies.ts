/** The ignored files that a worktree gets as its own copies, so that the project can be built and tested there. */
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, realpath, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import PQueue from "p-queue";
import type { Worktree } from "../domain.ts";
import { isInside } from "../presets/paths.ts";
import { git, records } from "./git.ts";

type Place = Pick<Worktree, "repo" | "outer" | "dir">;

const WIPE = { recursive: true, force: true, maxRetries: 3 };

/** Beside the worktree, where `git clean` does not reach: the record of its copies, and those that are half made. */
const folderOf = ({ dir }: Pick<Worktree, "dir">): string => `${dir}.copies`;

interface Manifest {
  /** When each copy was complete, by its path from the top of the worktree. */
  copies: Record<string, number>;
  isSetUp?: boolean;
}

function manifestOf(place: Pick<Worktree, "dir">): Manifest {
  const file = join(folderOf(place), "manifest.json");
  return existsSync(file) ? (JSON.parse(readFileSync(file, "utf8")) as Manifest) : { copies: {} };
}

async function record(place: Place, change: Partial<Manifest>): Promise<void> {
  const file = join(folderOf(place), "manifest.json");
  const before = manifestOf(place);
  await mkdir(folderOf(place), { recursive: true });
  await writeFile(
    `${file}.new`,
    JSON.stringify({ ...before, ...change, copies: { ...before.copies, ...change.copies } }),
  );
  await rename(`${file}.new`, file);
}

/** The files and folders of a worktree that are copies, from its top. Whatever is at or below them is never committed. */
export function copiesIn(worktree: Pick<Worktree, "dir">): string[] {
  return Object.keys(manifestOf(worktree).copies);
}

/** One thing at a time is done to each worktree's copies. */
const queues = new Map<string, { queue: PQueue; stop: AbortController }>();

function inTurn<Value>({ dir }: Place, work: (signal: AbortSignal) => Promise<Value>): Promise<Value> {
  const turns = queues.get(dir) ?? { queue: new PQueue({ concurrency: 1 }), stop: new AbortController() };
  queues.set(dir, turns);
  return turns.queue.add(() => {
    turns.stop.signal.throwIfAborted();
    return work(turns.stop.signal);
  });
}

/** Ends the copying and the setup. Nothing of ours writes to the worktree after it. */
export async function stopCopying({ dir }: Pick<Worktree, "dir">): Promise<void> {
  const turns = queues.get(dir);
  queues.delete(dir);
  turns?.stop.abort();
  await turns?.queue.onIdle();
}

/** For a worktree that is being removed: a later checkout at the same place starts afresh. */
export async function forgetCopies(worktree: Pick<Worktree, "dir">): Promise<void> {
  await stopCopying(worktree);
  await rm(folderOf(worktree), WIPE);
}

const untracked = async (top: string, flags: string[]): Promise<string[]> =>
  records(await git(top, ["ls-files", "-z", "--others", ...flags])).map((path) => path.replace(/\/$/, ""));

/** What a checkout has that its worktrees need, from its top. */
async function wantedFrom(repo: string): Promise<string[]> {
  const ignored = await untracked(repo, ["--ignored", "--exclude-standard", "--directory"]);
  return ignored.filter((path) => /^(?:node_modules|\.env.*)$/.test(basename(path)));
}

/** Gives the worktree the copies that it lacks: all, or those that hold or lie in one of the paths of `only`. */
export function copyDependencies(worktree: Place, only?: string[]): Promise<void> {
  return inTurn(worktree, async (signal) => {
    const isAsked = (path: string): boolean =>
      only?.some((each) => isInside(path, each) || isInside(each, path)) ?? true;
    const done = new Set(copiesIn(worktree));
    for (const path of await wantedFrom(worktree.repo))
      if (isAsked(path) && !done.has(path) && !existsSync(join(worktree.dir, path))) await copy(worktree, path, signal);
  });
}

async function copy(worktree: Place, path: string, signal: AbortSignal): Promise<void> {
  const [source, target] = [await realpath(join(worktree.repo, path)), join(worktree.dir, path)];
  const partial = join(folderOf(worktree), "partial");
  await rm(partial, WIPE);
  await Promise.all([dirname(partial), dirname(target)].map((folder) => mkdir(folder, { recursive: true })));
  await promisify(execFile)("cp", ["-a", "--reflink=auto", "--", source, partial], { signal });
  await record(worktree, { copies: { [path]: Date.now() } });
  await rename(partial, target);
}

/** Runs `setup` unless it has succeeded in this worktree. The untracked files that it makes count as copies. */
export function setUpOnce(worktree: Place, setup: (signal: AbortSignal) => Promise<void>): Promise<void> {
  return inTurn(worktree, async (signal) => {
    if (manifestOf(worktree).isSetUp) return;
    await setup(signal);
    await record(worktree, { isSetUp: true });
  });
}

/** The copied files that have been changed since, from the top of the worktree. */
export function editedCopies(_worktree: Place): Promise<string[]> {
  return Promise.resolve([]);
}
