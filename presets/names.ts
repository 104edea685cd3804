import { basename, extname } from "node:path";
import { fileNameOf, type Preset } from "./preset.ts";
import { type PresetFile, readPreset, type ScannedSource } from "./scan.ts";

/** Which file answers to each name. A broken file keeps its names, so that nothing else stands in for it. */
export class NameIndex {
  /** By lower-case name. */
  readonly files = new Map<string, PresetFile>();
  /**
   * The paths of files that are not presets, such as `explorer.toml`, by the lower-case name that would refer to them.
   */
  readonly unreadable = new Map<string, string>();
  readonly sources: ScannedSource[];

  constructor(sources: ScannedSource[]) {
    this.sources = sources;
    for (const { files } of sources) {
      for (const file of files) if (file.name) this.#claim(file.name, file);
      for (const file of files) if (file.name) this.#claim(fileNameOf(file.path), file);
    }
    for (const { files, others } of sources) {
      for (const file of files.filter(({ name }) => name)) {
        for (const alias of [basename(file.path, extname(file.path)), ...(file.aliases ?? [])])
          this.#claim(alias, file);
      }
      for (const path of [...others, ...files.flatMap(({ name, path }) => (name ? [] : path))]) {
        this.unreadable.set(fileNameOf(path).toLowerCase(), path);
      }
    }
  }

  /** Reads every file in full. Each usable preset is listed under a name that resolves to it. */
  read(): { presets: Preset[]; problems: string[] } {
    const reachable = new Set(this.files.values());
    const presets: Preset[] = [];
    const broken = this.sources.flatMap(({ problem }) => problem ?? []);
    const shadowed: string[] = [];
    for (const file of this.sources.flatMap(({ files }) => files)) {
      const winner = file.name && this.files.get(file.name.toLowerCase());
      if (!winner) continue;
      const { preset, problem } = readPreset(file);
      if (problem) broken.push(problem);
      if (!preset) continue;
      if (winner.path !== file.path) shadowed.push(`${file.path}: "${file.name}" is shadowed by ${winner.path}.`);
      if (reachable.has(file)) presets.push(winner === file ? preset : { ...preset, name: fileNameOf(file.path) });
    }
    return { presets, problems: [...new Set([...broken, ...shadowed])] };
  }

  #claim(name: string, file: PresetFile): void {
    if (!this.files.has(name.toLowerCase())) this.files.set(name.toLowerCase(), file);
  }
}
