/** The ignored files that a worktree gets as its own copies, so that the project can be built and tested there. */
import { type Dirent, type Stats, existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { lstat, rm } from "node:fs/promises";
import { basename, join, relative, sep } from "node:path";
import PQueue from "p-queue";
import type { Worktree } from "./record.ts";
import { isInside, physical } from "../system/paths.ts";
import { type Copying, copyTree, entriesBelow } from "./dependencies-copy.ts";
import { coveredBy, dependenciesOf } from "./dependencies-list.ts";
import { git, records } from "./git.ts";
import { readJson, writeJson } from "./json-file.ts";
import { recordOf } from "./layout.ts";
import { type Difference, differences } from "./trees.ts";

type WorktreeDirs = Pick<Worktree, "repo" | "outer" | "dir">;

/** The clock that stamps files runs a little behind `Date.now()`. */
const CLOCK_LAG_MS = 20;

/** The folder for the manifest and partial copies. It is outside the checkout, so `git clean` does not reach it. */
const storeOf = (dir: string): string => recordOf(dir, "copies");
const manifestFileOf = (dir: string): string => join(storeOf(dir), "manifest.json");

interface Manifest {
  /** The copies' paths, relative to the worktree. A path is listed before its copy appears. */
  copies: string[];
  /** A copy that was modified before this time was not modified by the agent. */
  since?: number;
  /** The tracked files that the setup command changed, as it left them. */
  setUp?: Difference[];
  isComplete?: boolean;
  isSetUp?: boolean;
}

function manifestOf(dir: string): Manifest {
  return (readJson(manifestFileOf(dir)) as Manifest | undefined) ?? { copies: [] };
}

async function record(dir: string, { copies = [], ...change }: Partial<Manifest>): Promise<void> {
  const before = manifestOf(dir);
  const all = [...new Set([...before.copies, ...copies])];
  await writeJson(manifestFileOf(dir), { since: Date.now(), ...before, ...change, copies: all });
}

/** The files and folders of a worktree that are copies, from its top. Whatever is at or below them is never committed. */
export function copiesIn({ dir }: Pick<Worktree, "dir">): string[] {
  return manifestOf(dir).copies;
}

/** The setup command's changes to tracked files. A file still in that state is not the agent's work. */
export function setupChangesIn(dir: string): Difference[] {
  return manifestOf(dir).setUp ?? [];
}

/** A queue for each worktree, so that copying and setup never overlap. */
const queues = new Map<string, { queue: PQueue; stop: AbortController }>();

function inTurn(dir: string, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const turns = queues.get(dir) ?? { queue: new PQueue({ concurrency: 1 }), stop: new AbortController() };
  queues.set(dir, turns);
  return turns.queue.add(() => {
    turns.stop.signal.throwIfAborted();
    return work(turns.stop.signal);
  });
}

/** Stops copying and setup. Once this resolves, neither writes to the worktree. */
export async function stopCopying({ dir }: Pick<Worktree, "dir">): Promise<void> {
  const turns = queues.get(dir);
  queues.delete(dir);
  turns?.stop.abort();
  await turns?.queue.onIdle();
}

/** Forgets the copies of a worktree that is being removed, so that a later checkout at the same place starts afresh. */
export async function forgetCopies(worktree: Pick<Worktree, "dir">): Promise<void> {
  await stopCopying(worktree);
  // What can't be deleted, such as a read-only folder, is only litter once the manifest is gone.
  await rm(manifestFileOf(worktree.dir), { force: true });
  await rm(storeOf(worktree.dir), { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
}

/**
 * The checkouts to copy from, nearest first. A parent's worktree may be closed, or may lack files that it never needed.
 */
const checkoutsOf = ({ repo, outer }: WorktreeDirs): string[] =>
  [repo, ...outer].filter((top) => existsSync(join(top, ".git"))).map(physical);

const isPresent = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

export interface CopyOptions {
  /** More absolute paths to copy if they are in the checkout and ignored there. */
  extra?: string[];
  /** Copy only what contains this path or lies inside it. The path is relative to the worktree. */
  only?: string;
}

/** Gives the worktree the copies that it lacks. Safe to repeat, also after a crash. */
export function copyDependencies(worktree: WorktreeDirs, { extra = [], only }: CopyOptions = {}): Promise<void> {
  return inTurn(worktree.dir, async (signal) => {
    if (manifestOf(worktree.dir).isComplete) return;
    const [dir, checkouts] = [physical(worktree.dir), checkoutsOf(worktree)];
    const copying: Copying = { checkouts, dir, store: storeOf(dir), begun: new Set(), signal };
    const isAsked = (path: string): boolean => only === undefined || isInside(path, only) || isInside(only, path);
    for (const top of checkouts) {
      const isLacking = (path: string): boolean => existsSync(join(top, path)) && !isPresent(join(dir, path));
      const paths = (await dependenciesOf(top, dir, extra.map(physical))).filter(isAsked).filter(isLacking);
      await record(dir, { copies: paths });
      for (const path of paths) {
        signal.throwIfAborted();
        await copyTree(physical(join(top, path)), join(dir, path), copying);
      }
    }
    if (only === undefined) await record(dir, { isComplete: true });
  });
}

/** Runs `setup` unless it has succeeded in this worktree. The files that it adds are not the agent's work either. */
export function setUpOnce(
  { dir }: Pick<Worktree, "dir">,
  setup: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const untracked = async (): Promise<string[]> =>
    records(await git(dir, ["ls-files", "-z", "--others", "--exclude-standard"])).map((path) =>
      path.replace(/\/$/, ""),
    );
  // Git cannot stash in the middle of a merge.
  const tracked = async (): Promise<string> => (await git(dir, ["stash", "create"]).catch(() => "")) || "HEAD";
  return inTurn(dir, async (signal) => {
    if (manifestOf(dir).isSetUp) return;
    const wasChanged = new Set((await differences(dir, "HEAD", await tracked())).map(({ name }) => name));
    const wasThere = coveredBy([...(await untracked()), ...copiesIn({ dir })]);
    try {
      await setup(signal);
    } finally {
      const copies = (await untracked()).filter((path) => !wasThere(path));
      const changes = (await differences(dir, "HEAD", await tracked())).filter(({ name }) => !wasChanged.has(name));
      await record(dir, { copies, setUp: [...setupChangesIn(dir), ...changes], since: Date.now() + CLOCK_LAG_MS });
    }
    await record(dir, { isSetUp: true });
  });
}

/** Tools keep their caches in folders such as `node_modules/.vite`, and every test run changes those. */
const isCache = ({ parentPath, name }: Dirent): boolean =>
  basename(parentPath) === "node_modules" && name.startsWith(".") && name !== ".pnpm";

/**
 * The files among the copies that the agent changed or added, relative to the worktree. Newly installed packages do not
 * count.
 */
export async function editedCopies(worktree: WorktreeDirs): Promise<string[]> {
  const { dir } = worktree;
  const { copies, since = 0 } = manifestOf(dir);
  const checkouts = checkoutsOf(worktree);
  const statsOf = (path: string): Promise<Stats | undefined> => lstat(join(dir, path)).catch(() => undefined);
  const isEdited = async (path: string): Promise<boolean> => {
    const copy = await statsOf(path);
    if (!copy?.isFile() || copy.mtimeMs < since - CLOCK_LAG_MS) return false;
    const source = checkouts.map((top) => join(top, path)).find((each) => existsSync(each));
    if (!source) return !path.split(sep).includes("node_modules");
    return statSync(source).size !== copy.size || !readFileSync(source).equals(readFileSync(join(dir, path)));
  };
  const filesOf = async (path: string): Promise<string[]> => {
    if (!(await statsOf(path))?.isDirectory()) return [path];
    const entries = await entriesBelow(join(dir, path), (entry) => !isCache(entry));
    return entries.flatMap((entry) => (isCache(entry) ? [] : relative(dir, join(entry.parentPath, entry.name))));
  };
  const files = (await Promise.all(copies.map(filesOf))).flat();
  // A file that cannot be compared counts as edited.
  const edited = await Promise.all(files.map((path) => isEdited(path).catch(() => true)));
  return files.filter((_, index) => edited[index]);
}
