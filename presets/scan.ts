import { readdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../format.ts";
import { isFolder, readText, stampOf } from "./files.ts";
import { Frontmatter } from "./frontmatter.ts";
import { physical } from "./paths.ts";
import { fileNameOf, nameOf, toPreset, type Preset } from "./preset.ts";
import type { Source } from "./sources.ts";

/** A Markdown file as last read: a preset, broken, or (with neither) no preset at all. */
export interface PresetFile {
  path: string;
  source: Source;
  stamp: string;
  name: string;
  preset?: Preset;
  problem?: string;
}

export interface ScannedSource extends Source {
  files: PresetFile[];
  /** Every folder that was listed, with its stamp from just before. */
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
    if (source.problem) return { ...source, files: [], stamps };
    const { paths, problem } = listMarkdown(source.path, (folder) => stamps.push([folder, stampOf(folder)]));
    const files = paths.map((path) => {
      const file = known.get(path);
      const sameSource = file?.source.label === source.label && file.source.projectRoot === source.projectRoot;
      return sameSource && isCurrent(file) ? file : readPresetFile(path, source);
    });
    return { ...source, files, stamps, problem };
  });
}

export function readPresetFile(path: string, source: Source): PresetFile {
  const file: PresetFile = { path, source, stamp: stampOf(path), name: fileNameOf(path) };
  try {
    const frontmatter = Frontmatter.of(readText(path));
    if (!frontmatter) return file;
    file.name = nameOf(frontmatter, path);
    file.preset = toPreset(frontmatter, path, source.label, source.projectRoot);
  } catch (error) {
    const cause = messageOf(error);
    file.problem = cause.startsWith(path) ? cause : `${path}: ${cause}`;
  }
  return file;
}

/** Extensions appear, vanish and are relinked without their preset changing, so those files are always read again. */
function isCurrent(file: PresetFile): boolean {
  return !file.problem && !file.preset?.extensions.length && file.stamp === stampOf(file.path);
}

/** Shallow files first, then by name. Follows links, each folder once. */
function listMarkdown(start: string, onNested: (folder: string) => void): { paths: string[]; problem?: string } {
  if (!isFolder(start)) return { paths: MARKDOWN.test(start) ? [start] : [] };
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
        } else if (MARKDOWN.test(entry.name)) paths.push(path);
      }
    } catch (error) {
      problem = messageOf(error);
    }
  }
  return { paths, problem };
}
