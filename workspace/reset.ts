/** Puts an open worktree on a commit of its branch. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type Span, idOf } from "./branch.ts";
import { markOpen, originOf } from "./checkout.ts";
import { writeWithFolder } from "./clone.ts";
import { coveredBy, isDependencyName } from "./dependencies-list.ts";
import { copiesIn, setupChangesIn } from "./dependencies.ts";
import { type Place, git, inBytes, records } from "./git.ts";
import { restoreLogOf, revertLogOf, untrackLogOf } from "./hooks.ts";
import { cloneOf } from "./layout.ts";
import { type Name, fileAt, pathOf, statAt } from "./trees.ts";
import { forgetVersions } from "./versions.ts";

/** Runs `reset` with HEAD on the agent's own branch, and forgets how the agent had moved about in git. */
async function startOver(dir: string, branch: string, reset: (place: Place) => Promise<void>): Promise<void> {
  const clone = cloneOf(dir);
  const own = `refs/heads/${idOf(branch)}`;
  const remove = (paths: string[]): Promise<unknown> =>
    Promise.all(paths.map((path) => rm(path, { recursive: true, force: true })));
  const inClone = (...names: string[]): string[] => names.map((name) => join(clone, name));
  await remove(inClone("index.lock", "HEAD.lock", `${own}.lock`, "rebase-merge", "rebase-apply"));
  await writeWithFolder(join(clone, "HEAD"), `ref: ${own}\n`);
  await reset({ cwd: dir, env: { GIT_DIR: clone, GIT_WORK_TREE: dir } });
  await remove(inClone("logs/HEAD", "refs/stash", "logs/refs/stash"));
  await remove([restoreLogOf(dir), revertLogOf(dir), untrackLogOf(dir)]);
  forgetVersions(dir);
  await markOpen(dir, originOf(dir));
}

/** Resets the worktree to the span's tip, keeping ignored files. `files` is the tree that is on disk now. */
export function moveTo(dir: string, { branch, tip }: Span, files?: string): Promise<void> {
  return startOver(dir, branch, async (place) => {
    if (files) await git(place, ["read-tree", "--reset", files]);
    await git(place, ["reset", "--quiet", "--hard", tip, "--"]);
  });
}

/** Makes the files those of the span's tip, whatever they are now. Dependencies and the setup command's work stay. */
export function resetFiles(dir: string, { branch, tip }: Span): Promise<void> {
  return startOver(dir, branch, async (place) => {
    await git(place, ["reset", "--quiet", "--no-refresh", tip, "--"]);
    const { changed, untracked } = await statusOf(place);
    const isCopy = coveredBy(copiesIn({ dir }));
    const isDependency = (name: Name): boolean =>
      isCopy(pathOf(name)) || (isDependencyName(pathOf(name)) && !!statAt(dir, name)?.isSymbolicLink());
    // A name that ends in a slash is another repository.
    const extra = untracked.filter((name) => !name.endsWith("/") && !isDependency(name));
    await Promise.all(extra.map((name) => rm(fileAt(dir, name), { force: true })));
    const beforeSetup = new Map(setupChangesIn(dir).map(({ name, before }) => [name, before.id]));
    const stale = changed.flatMap(({ name, id }) => (beforeSetup.get(name) === id ? [] : name));
    if (stale.length > 0) await git(inBytes(place), ["checkout-index", "--force", "-z", "--stdin"], stale.join("\0"));
  });
}

/** How the files differ from the index. `id` is a changed file's content in the index. */
async function statusOf(place: Place): Promise<{ changed: { name: Name; id: string }[]; untracked: Name[] }> {
  const flags = ["--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"];
  const lines = records(await git(inBytes(place), ["status", ...flags]));
  const changed = lines.flatMap((line) => {
    const [, id, name] = /^1 (?:\S+ ){6}(\w+) (.*)/s.exec(line) ?? [];
    return id && name ? { name, id } : [];
  });
  return { changed, untracked: lines.flatMap((line) => (line.startsWith("? ") ? line.slice(2) : [])) };
}
