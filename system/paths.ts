import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

/** Resolves a path from a settings or preset file, where `~/` is the home directory. */
export function resolveFrom(base: string, path: string): string {
  return resolve(
    base,
    path.replace(/^~(?=$|[/\\])/, () => homedir()),
  );
}

export function isInside(root: string, path: string): boolean {
  const route = relative(root, path);
  return route.split(sep)[0] !== ".." && !isAbsolute(route);
}

export function* upwardsFrom(start: string): Generator<string> {
  for (let directory = resolve(start); ; directory = dirname(directory)) {
    yield directory;
    if (dirname(directory) === directory) return;
  }
}

/**
 * The nearest directory whose `.pi/` holds one of `entries`. Trust in a project must not spread to what lies around
 * it, so the search ends at the repository's top, at home (whose `.pi/` is the user's) and at another user's files.
 */
export function findProjectRoot(cwd: string, agentDir: string, entries: string[]): string | undefined {
  const home = physical(homedir());
  for (const directory of upwardsFrom(cwd)) {
    if (physical(directory) === home) return undefined;
    const config = join(directory, ".pi");
    if (entries.some((entry) => existsSync(join(config, entry))) && physical(config) !== physical(agentDir)) {
      const owner = statSync(config).uid;
      return owner === process.getuid?.() || owner === statSync(cwd).uid ? directory : undefined;
    }
    if (existsSync(join(directory, ".git"))) return undefined;
  }
  return undefined;
}

/** The real path of an extension. With `root`, it must be a file inside it once links are followed. */
export function extensionPath(path: string, root?: string): string {
  if (!existsSync(path)) throw new Error(`extension ${path} does not exist.`);
  const real = realpathSync(path);
  if (root === undefined) return real;
  if (!isInside(physical(root), real)) throw new Error(`extension ${path} is outside the project root ${root}.`);
  // A folder's manifest or links could lead out of the root again.
  if (!statSync(real).isFile()) throw new Error(`extension ${path} is not a file. Name its entry file.`);
  return real;
}

export function physical(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : resolve(path);
}
