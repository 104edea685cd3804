/** Finds folders of agent files for other products. They are not read as presets unless the user adds them. */
import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isFolder } from "../system/files.ts";
import { isInside, physical, upwardsFrom } from "../system/paths.ts";
import { fileNameOf } from "./preset.ts";
import type { ScannedSource } from "./scan.ts";

export interface UnusedFolder {
  path: string;
  /** Undefined for a folder in the home directory. */
  projectRoot?: string;
  /** The names of its files, in lower case. */
  names: string[];
}

const FOLDERS = [".claude", ".agents", ".cursor", ".gemini", ".github", ".opencode"]
  .map((product) => `${product}/agents`)
  .concat(".opencode/agent");

export function unusedFolders(cwd: string, sources: ScannedSource[]): UnusedFolder[] {
  const home = physical(homedir());
  const roots: string[] = [];
  for (const directory of upwardsFrom(cwd)) {
    if (physical(directory) === home) break;
    roots.push(directory);
    if (existsSync(join(directory, ".git"))) break;
  }
  const folders = [...roots, undefined]
    .flatMap((projectRoot) => FOLDERS.map((folder) => ({ projectRoot, path: join(projectRoot ?? home, folder) })))
    .filter(({ path }) => isFolder(path));
  if (folders.length === 0) return [];
  const inUse = sources.flatMap(({ files }) => files.map(({ path }) => physical(path)));
  return folders
    .filter(({ path }) => !inUse.some((file) => isInside(physical(path), file)))
    .map((folder) => ({ ...folder, names: namesIn(folder.path) }))
    .filter(({ names }) => names.length > 0);
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).flatMap((name) => (name.startsWith(".") ? [] : fileNameOf(name).toLowerCase()));
  } catch {
    return [];
  }
}
