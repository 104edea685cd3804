import { fileNameOf, type Preset } from "./preset.ts";
import type { PresetFile, ScannedSource } from "./scan.ts";

/** Which file answers to each name. A broken file keeps its names, so that nothing else stands in for it. */
export class NameIndex {
  /** By lower-case name. */
  readonly files = new Map<string, PresetFile>();
  readonly sources: ScannedSource[];

  constructor(sources: ScannedSource[]) {
    this.sources = sources;
    for (const source of sources) {
      const files = source.files.filter((file) => file.preset ?? file.problem);
      for (const file of files) this.#claim(file.name, file);
      for (const file of files) this.#claim(fileNameOf(file.path), file);
    }
  }

  /** Every usable preset, under a name that reaches it. */
  presets(): Preset[] {
    return [...new Set(this.files.values())].flatMap((file) => {
      if (!file.preset) return [];
      return this.#winner(file) === file ? file.preset : { ...file.preset, name: fileNameOf(file.path) };
    });
  }

  problems(): string[] {
    const files = this.sources.flatMap((source) => source.files);
    const broken = [...this.sources, ...files].flatMap(({ problem }) => problem ?? []);
    const shadowed = files
      .filter((file) => file.preset && this.#winner(file).path !== file.path)
      .map((file) => `${file.path}: "${file.name}" is shadowed by ${this.#winner(file).path}.`);
    return [...new Set([...broken, ...shadowed])];
  }

  #winner(file: PresetFile): PresetFile {
    return this.files.get(file.name.toLowerCase()) ?? file;
  }

  #claim(name: string, file: PresetFile): void {
    if (!this.files.has(name.toLowerCase())) this.files.set(name.toLowerCase(), file);
  }
}
