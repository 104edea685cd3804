/** Work in other repositories within a worktree, which no commit of the worktree's own can hold. */
import { existsSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { git, records } from "./git.ts";
import { cloneOf } from "./layout.ts";
import { type Survey, commitsMadeIn } from "./survey.ts";
import { MODES, differences, foldersOf, isAbsent, pathOf } from "./trees.ts";

/** The paths of submodules with work in them, and of repositories that the agent made. `base` is its snapshot. */
export async function repositoriesWithWork(dir: string, base: string, left: Survey): Promise<string[]> {
  const clone = cloneOf(dir);
  const changes = await differences(clone, base, left.tree);
  const moved = changes.flatMap(({ name, after }) => (after.mode === MODES.submodule ? pathOf(name) : []));
  // Once a commit has the files of a repository, git takes it for a plain folder.
  const folders = changes.flatMap(({ name, after }) => (isAbsent(after) ? [] : foldersOf(name).map(pathOf)));
  const made = [...new Set([...left.nested, ...folders])].filter((path) => existsSync(join(dir, path, ".git")));
  const found = new Set([...moved, ...made, ...(existsSync(join(dir, ".git", "HEAD")) ? ["."] : [])]);
  const written = left.written.map(pathOf);
  for (const path of left.submodules) {
    const status = await git(join(dir, path), ["status", "--porcelain", "-z", "-unormal", "--ignore-submodules=none"]);
    if (records(status).length > 0 || written.some((file) => file.startsWith(`${path}/`))) found.add(path);
  }
  for (const module of modulesIn(join(clone, "modules"))) {
    // With `GIT_WORK_TREE`, git does not look for a checkout that the agent has removed.
    const place = { cwd: module, env: { GIT_DIR: ".", GIT_WORK_TREE: "." } };
    // Only the submodule's reflog knows of a commit that `git submodule update` has left behind.
    const unpublished = await git(place, [
      "rev-list",
      "-1",
      "--branches",
      "--glob=refs/stas[h]",
      ...commitsMadeIn(module),
      "--not",
      "--remotes",
      "--tags",
    ]);
    if (unpublished) found.add(relative(join(clone, "modules"), module).replaceAll("/modules/", "/"));
  }
  return [...found];
}

/** The repositories of submodules, and of theirs. */
function modulesIn(folder: string): string[] {
  if (!existsSync(folder)) return [];
  if (existsSync(join(folder, "HEAD"))) return [folder, ...modulesIn(join(folder, "modules"))];
  const below = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return below.flatMap(({ name }) => modulesIn(join(folder, name)));
}
