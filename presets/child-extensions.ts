import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../format.ts";
import { isRecord, pathList, readJsonObject } from "../system/files.ts";
import { extensionPath, findProjectRoot, resolveFrom } from "../system/paths.ts";

const MAX_EXTENSIONS = 16;

/** The extensions that a project adds to every child. Only for a trusted project. */
export function projectChildExtensions(cwd: string): string[] {
  const root = findProjectRoot(cwd, getAgentDir(), ["settings.json"]);
  if (root === undefined) return [];
  const file = join(root, ".pi", "settings.json");
  const section = readJsonObject(file)?.piSubagents ?? {};
  try {
    if (!isRecord(section)) throw new Error("piSubagents must be an object.");
    const paths = pathList(section.childExtensions, "it");
    if (paths.length > MAX_EXTENSIONS) throw new Error(`${paths.length} files, but the limit is ${MAX_EXTENSIONS}.`);
    return [...new Set(paths.map((path) => extensionPath(resolveFrom(join(root, ".pi"), path), root)))];
  } catch (cause) {
    throw new Error(`piSubagents.childExtensions in ${file} is refused: ${messageOf(cause)}`, { cause });
  }
}
