import { basename, dirname, extname } from "node:path";
import { fileURLToPath } from "node:url";
import { type Extension, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { isInside, physical, resolveFrom } from "../../system/paths.ts";
import { extensionsOf } from "../../session/pi-private.ts";
import { sectionOf, textList } from "../settings.ts";

const OWN_ENTRY = fileURLToPath(new URL("../../index.ts", import.meta.url));

export const isOurs = ({ path }: { path: string }): boolean => isInside(physical(path), physical(OWN_ENTRY));

/** Extensions that an SDK program passed to pi as a function have no file. */
export const hasFile = ({ path }: Extension): boolean => !/^(?:<|builtin:)/.test(path);

/** Whether the real path of a file or a folder, as a preset gives it, means this extension. */
export function isLoadedBy({ path, sourceInfo: { origin, baseDir } }: Extension, entry: string): boolean {
  const isIndex = basename(path, extname(path)) === "index";
  const spellings = [path, isIndex && dirname(path), origin === "package" && baseDir];
  return spellings.some((each) => each && physical(each) === entry);
}

/** The live extensions of one load of the main conversation, sorted by how they reach agents. */
export class UserExtensions {
  /** The user's extensions: all but pi's built-in ones, this package, and those in `excludeExtensions`. */
  readonly all: Extension[];
  /** The extensions that the user wants loaded in every agent. */
  readonly included: Extension[];
  /** The others, whose live instances act for agents. */
  readonly shared: Extension[];
  /** The tools that the user has declared safe for agents in worktrees. */
  readonly worktreeTools: string[];

  constructor(ctx: ExtensionContext, userSettings: object) {
    const listed = (key: string): string[] => textList(sectionOf(userSettings), key) ?? [];
    const isListed = (extension: Extension, key: string): boolean =>
      listed(key).some((name) => goesBy(extension, name));
    this.all = extensionsOf(ctx).filter(
      (each) => !each.path.startsWith("builtin:") && !isOurs(each) && !isListed(each, "excludeExtensions"),
    );
    this.included = this.all.filter((each) => hasFile(each) && isListed(each, "includeExtensions"));
    this.shared = this.all.filter((each) => !this.included.includes(each));
    this.worktreeTools = listed("worktreeTools");
  }
}

/** Whether a name refers to an extension: by its path or a folder above it, its file or folder name, or its package. */
function goesBy({ path, sourceInfo }: Extension, name: string): boolean {
  const stem = basename(path, extname(path));
  const packageName = sourceInfo.source.replace(/^npm:/, "").replace(/(?<=.)@[^/]*$/, "");
  const names = [basename(path), stem === "index" ? basename(dirname(path)) : stem];
  if (sourceInfo.origin === "package") names.push(sourceInfo.source, packageName, basename(packageName));
  return (
    names.includes(name) || (/[/\\]/.test(name) && isInside(physical(resolveFrom(getAgentDir(), name)), physical(path)))
  );
}
