/** Which sessions are a project's, and where pi keeps them. */
import { type Dirent, existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { FOLDER_SUFFIX } from "../host/config.ts";
import { readJsonObject } from "../system/files.ts";
import { isInside, physical, resolveFrom, upwardsFrom } from "../system/paths.ts";
import { commonDir, git, records } from "../workspace/git.ts";

/** Where a command was given. */
export interface Whereabouts {
  cwd: string;
  agentDir: string;
  /** Session directories to look in besides pi's default and configured ones. */
  sessionDirs: string[];
}

/** A git repository with all its checkouts and their subdirectories, or else one directory. */
export interface Project extends Whereabouts {
  top: string;
  checkouts: string[];
  gitDir?: string;
}

/** The top of the checkout that a directory is in, or else that directory. */
export function topOf(dir: string): string {
  const start = physical(dir);
  return [...upwardsFrom(start)].find((above) => existsSync(join(above, ".git"))) ?? start;
}

export async function findProject(where: Whereabouts): Promise<Project> {
  const top = topOf(where.cwd);
  const gitDir = existsSync(join(top, ".git")) ? await commonDir(top).catch(() => undefined) : undefined;
  const hasOthers = gitDir && existsSync(join(gitDir, "worktrees"));
  const listing = hasOthers ? records(await git(top, ["worktree", "list", "--porcelain", "-z"]).catch(() => "")) : [];
  const others = listing.flatMap((line) => /^worktree (.*)/s.exec(line)?.[1] ?? []);
  return { ...where, top, gitDir, checkouts: [...new Set([top, ...others.map(physical)])] };
}

/** Nothing for a directory that is missing or closed to us. */
export function entriesOf(dir: string): Dirent[] {
  try {
    return readdirSync(dir, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The sessions' folders of agents among a directory's entries. A link is not followed. */
export const foldersIn = (entries: Dirent[]): string[] =>
  entries.flatMap((entry) =>
    entry.isDirectory() && entry.name.endsWith(FOLDER_SUFFIX) ? join(entry.parentPath, entry.name) : [],
  );

/** The directories that pi's variable and settings name. A relative one depends on where pi is started. */
function configuredDirs(cwd: string, agentDir: string): string[] {
  const settingIn = (folder: string): unknown => {
    try {
      return readJsonObject(join(folder, "settings.json"))?.sessionDir;
    } catch {
      // pi ignores a settings file that it cannot read, too.
      return undefined;
    }
  };
  return [...new Set([cwd, topOf(cwd)])].flatMap((start) =>
    [process.env.PI_CODING_AGENT_SESSION_DIR, settingIn(join(start, ".pi")), settingIn(agentDir)].flatMap((dir) =>
      dir && typeof dir === "string" ? resolveFrom(start, dir) : [],
    ),
  );
}

/** The session directories of every project. */
export function allSessionDirs(
  { cwd, agentDir, sessionDirs }: Whereabouts,
  takes = (_name: string): boolean => true,
): string[] {
  const root = join(agentDir, "sessions");
  const usual = entriesOf(root).flatMap(({ name }) => (takes(name) ? join(root, name) : []));
  const dirs = [...usual, ...configuredDirs(cwd, agentDir), ...sessionDirs];
  // Two paths to one directory must not count its sessions twice.
  return [...new Map(dirs.map((dir) => [physical(dir), dir])).values()];
}

/** How pi starts the name of the session directory for a path, and so also of those for the paths below it. */
const stemOf = (dir: string): string => `--${dir.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}-`;

/** The directories that may have sessions of the project. `/a/b-c` and `/a/b/c` share one, so each session is checked. */
export function sessionDirsOf(project: Project): string[] {
  const stems = [...project.checkouts, project.cwd].map(stemOf);
  return allSessionDirs(project, (name) => stems.some((stem) => name.startsWith(stem)));
}

/** Whether a session that began in `cwd`, and is kept in `sessionDir`, is the project's. */
export function belongsTo({ top, checkouts }: Project, cwd: string, sessionDir: string): boolean {
  if (checkouts.includes(topOf(cwd))) return true;
  // A project that was moved may have taken its sessions along.
  return !existsSync(cwd) && (basename(sessionDir) === `${stemOf(top)}-` || isInside(top, physical(sessionDir)));
}
