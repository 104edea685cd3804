/** Which of a checkout's ignored files its worktrees need. */
import { existsSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { isInside } from "../system/paths.ts";
import { git, records } from "./git.ts";

/** Whether a path has one of the names that are copied by default. */
export const isDependencyName = (path: string): boolean => /^(?:node_modules|\.env.*)$/.test(basename(path));

const withoutSlash = (path: string): string => path.replace(/\/$/, "");

/** A test for being at or below one of the paths, whose cost does not grow with their number. */
export function coveredBy(paths: string[]): (path: string) => boolean {
  const all = new Set(paths);
  return (path) => path.split("/").some((_, index, names) => all.has(names.slice(0, index + 1).join("/")));
}

/** The ignored files and folders, including those inside untracked nested repositories. */
async function ignoredIn(top: string): Promise<string[]> {
  const flags = ["-z", "--ignored=matching", "--untracked-files=all", "--ignore-submodules=all", "--no-renames"];
  const lines = records(await git(top, ["--no-optional-locks", "status", "--porcelain", ...flags]));
  const marked = (mark: string): string[] => lines.flatMap((line) => (line.startsWith(mark) ? line.slice(3) : []));
  const repositories = marked("??").filter((path) => path.endsWith("/"));
  const below = repositories.map(async (inner) => (await ignoredIn(join(top, inner))).map((path) => inner + path));
  return [...marked("!!").map(withoutSlash), ...(await Promise.all(below)).flat()];
}

/** What `.worktreeinclude` matches among the untracked files. */
async function includedIn(top: string): Promise<string[]> {
  if (!existsSync(join(top, ".worktreeinclude"))) return [];
  const flags = ["-z", "--others", "--ignored", "--directory", "--exclude-from=.worktreeinclude"];
  return records(await git(top, ["ls-files", ...flags])).map(withoutSlash);
}

/** The paths to copy from a checkout to the worktree `dir`, none below another. `extra` adds absolute paths. */
export async function dependenciesOf(top: string, dir: string, extra: string[]): Promise<string[]> {
  const [ignored, included] = await Promise.all([ignoredIn(top), includedIn(top)]);
  const listed = [...included, ...extra.flatMap((path) => (isInside(top, path) ? path.slice(top.length + 1) : []))];
  const byName = ignored.flatMap((path) => {
    // A rule such as `node_modules/*` ignores the packages one by one.
    const modules = /^(?:.*?\/)??node_modules(?=\/|$)/.exec(path)?.[0];
    if (modules) return existsSync(join(dir, modules)) ? path : modules;
    // A folder named `.env` is a Python environment, whose scripts name the place where it was made.
    return isDependencyName(path) && statSync(join(top, path), { throwIfNoEntry: false })?.isFile() ? path : [];
  });
  const wanted = [...new Set([...byName, ...listed.filter(coveredBy(ignored)), ...ignored.filter(coveredBy(listed))])];
  const isWanted = coveredBy(wanted);
  return wanted.filter((path) => !isWanted(path.slice(0, Math.max(0, path.lastIndexOf("/")))));
}
