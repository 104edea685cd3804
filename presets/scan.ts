import { readdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../format.ts";
import { isFolder, readText, stampOf } from "../system/files.ts";
import { Frontmatter } from "./frontmatter.ts";
import { physical } from "../system/paths.ts";
import { aliasesOf, fileNameOf, nameOf, toPreset, type Preset } from "./preset.ts";
import type { Source } from "./sources.ts";

/** A Markdown file, read only as far as its name. */
export interface PresetFile {
  path: string;
  source: Source;
  stamp: string;
  /** Undefined if the file is not a preset at all. A broken preset keeps its name. */
  name?: string;
  aliases?: string[];
}

export interface ScannedSource extends Source {
  files: PresetFile[];
  /** The paths of the files that are not Markdown. */
  others: string[];
  /** Every folder that was listed, with its `stampOf` from just before the listing. */
  stamps: [path: string, stamp: string][];
}

const MAX_ENTRIES = 20_000;
const SKIPPED = /^(?:\.|node_modules$|pi-subagents-team$)/;
const MARKDOWN = /\.md$/i;

/** Reads every source, but of the files in `earlier` only those that changed. */
export function scan(sources: Source[], earlier: ScannedSource[]): ScannedSource[] {
  const known = new Map(earlier.flatMap(({ files }) => files.map((file) => [file.path, file])));
  return sources.map((source) => {
    const stamps: ScannedSource["stamps"] = [[source.path, stampOf(source.path)]];
    if (source.problem) return { ...source, files: [], others: [], stamps };
    const { paths, problem } = listFiles(source.path, (folder) => stamps.push([folder, stampOf(folder)]));
    const others = paths.filter((path) => !MARKDOWN.test(path));
    const files = paths
      .filter((path) => MARKDOWN.test(path))
      .map((path) => {
        const file = known.get(path);
        const sameSource = file?.source.label === source.label && file.source.projectRoot === source.projectRoot;
        return sameSource && file.stamp === stampOf(path)
          ? file
          : { path, source, stamp: stampOf(path), ...readNames(path) };
      });
    return { ...source, files, others, stamps, problem };
  });
}

/** The last parse of each file, so that a batch of spawns parses its preset once. */
const parsed = new WeakMap<PresetFile, { text: string; preset: Preset }>();

/** Reads a preset afresh, so that no agent runs on old text or on an old check of its extensions. */
export function readPreset(file: PresetFile): { preset?: Preset; problem?: string } {
  const { path, source } = file;
  try {
    const text = readText(path);
    const last = parsed.get(file);
    if (last?.text === text) return { preset: last.preset };
    const frontmatter = Frontmatter.of(text);
    if (!frontmatter) return { problem: `${path} has no frontmatter.` };
    const preset = toPreset(frontmatter, path, source.label, source.projectRoot);
    if (preset.disabled) return { problem: `${path} is disabled.` };
    if (preset.extensions.length === 0) parsed.set(file, { text, preset });
    return { preset };
  } catch (error) {
    const cause = messageOf(error);
    return { problem: cause.startsWith(path) ? cause : `${path}: ${cause}` };
  }
}

function readNames(path: string): Pick<PresetFile, "name" | "aliases"> {
  try {
    const frontmatter = Frontmatter.of(readText(path));
    if (!frontmatter) return {};
    const name = nameOf(frontmatter, path);
    return { name, aliases: aliasesOf(frontmatter, name) };
  } catch {
    return { name: fileNameOf(path) };
  }
}

/** Shallow files first, then by name. Follows links, each folder once. */
function listFiles(start: string, onNested: (folder: string) => void): { paths: string[]; problem?: string } {
  if (!isFolder(start)) return { paths: stampOf(start) || MARKDOWN.test(start) ? [start] : [] };
  const paths: string[] = [];
  const folders = new Map([[physical(start), start]]);
  let problem: string | undefined;
  let seen = 0;
  for (const folder of folders.values()) {
    if (folder !== start) onNested(folder);
    try {
      const entries = readdirSync(folder, { withFileTypes: true });
      seen += entries.length;
      if (seen > MAX_ENTRIES)
        return { paths, problem: `${start} holds over ${MAX_ENTRIES} entries; the rest are unread.` };
      for (const entry of entries.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
        if (SKIPPED.test(entry.name)) continue;
        const path = join(folder, entry.name);
        if (entry.isDirectory() || (entry.isSymbolicLink() && isFolder(path))) {
          if (!folders.has(physical(path))) folders.set(physical(path), path);
        } else paths.push(path);
      }
    } catch (error) {
      problem = messageOf(error);
    }
  }
  return { paths, problem };
}
