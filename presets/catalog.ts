import { join, relative } from "node:path";
import { oneLine, someOf } from "../format.ts";
import { LISTING, NOTES } from "../prompts/spawn.ts";
import { type UnusedFolder, unusedFolders } from "./elsewhere.ts";
import { stampOf } from "../system/files.ts";
import { NameIndex } from "./names.ts";
import { fileNameOf, type Preset } from "./preset.ts";
import { readPreset, scan, type PresetFile } from "./scan.ts";
import { findSources, type SourceOptions } from "./sources.ts";
import { READING } from "./tool-names.ts";
import { matchesSearch, withinEdits } from "./text.ts";

interface CatalogOptions extends SourceOptions {
  /** Whether the project is trusted; undefined if the user has not been asked yet. */
  trusted: () => boolean | undefined;
}

interface Snapshot {
  all: NameIndex;
  withoutProject: NameIndex;
  signature: string;
}

const DEFAULT_PRESET = "worker";
/** Other products' built-in agents, by the preset that stands in when no file has their name. */
const STAND_INS = new Map([
  ...["explore", "explorer", "plan", "codebase_investigator"].map((name) => [name, "scout"] as const),
  ...["general-purpose", "general_purpose", "generalpurpose", "generalist", "delegate"].map(
    (name) => [name, "general"] as const,
  ),
  ["default", DEFAULT_PRESET],
]);
const HOW_TO_TRUST = "A project is trusted with /trust, or with pi's --approve flag.";

/** One session's presets. No file is read until a preset is needed. */
export class PresetCatalog {
  readonly #options: CatalogOptions;
  #snapshot?: Snapshot;

  constructor(options: CatalogOptions) {
    this.#options = options;
  }

  /** The preset for a spawn, with what the caller should be told about the choice. */
  async resolve(
    name: string | undefined,
    confirmTrust: (root: string) => Promise<boolean>,
  ): Promise<{ preset: Preset; notes: string[] }> {
    const key = name?.trim().toLowerCase() || DEFAULT_PRESET;
    const shown = `"${oneLine(name || key, 100)}"`;
    const { all, withoutProject } = this.#snapshotFor(key);
    const root = all.files.get(key)?.source.projectRoot;
    const denied = root !== undefined && !(this.#options.trusted() ?? (await confirmTrust(root)));
    const file = (denied ? withoutProject : all).files.get(key);
    const visible = this.#options.trusted() ? all : withoutProject;
    // An untrusted project's unreadable file must not block a preset that the user has.
    const index = file ? visible : all;
    const unreadable = name?.trim() ? index.unreadable.get(key) : undefined;
    if (unreadable && (!file || file.source.label === "bundled")) {
      throw new Error(
        `Preset ${shown} cannot be loaded. ${oneLine(unreadable, 500)} is not Markdown with frontmatter.`,
      );
    }
    if (file) {
      const notes = denied ? [NOTES.untrustedPreset(shown)] : [];
      return { preset: load(file, shown), notes };
    }
    if (denied) throw new Error(`Preset ${shown} belongs to this project, which is not trusted. ${HOW_TO_TRUST}`);
    if (key === DEFAULT_PRESET) throw new Error(`The bundled preset ${shown} is missing. Reinstall the package.`);
    const standIn = STAND_INS.get(key);
    if (standIn) {
      const { preset, notes } = await this.resolve(standIn, confirmTrust);
      // The user's own scout may write, but the built-in agents that it replaces never do, so keep it read-only.
      const limits = standIn === "scout" ? [...(preset.limits ?? []), { key, allow: [READING] }] : preset.limits;
      return { preset: { ...preset, limits }, notes };
    }
    const folder = unusedFolders(this.#options.cwd, all.sources).find(({ names }) => names.includes(key));
    if (folder) throw new Error(`There is no preset ${shown}, but a file of that name. ${this.#howToUse(folder)}`);
    refuseIfMeantAnother(key, shown, visible, all);
    const { preset, notes } = await this.resolve(DEFAULT_PRESET, confirmTrust);
    return { preset, notes: [NOTES.unknownPreset(shown, DEFAULT_PRESET), ...notes] };
  }

  /** Whether a file has this name, even one that is broken or not trusted yet. No stand-in counts. */
  has(name: string): boolean {
    const key = name.toLowerCase();
    const { all } = this.#snapshotFor(key);
    return all.files.has(key) || all.unreadable.has(key);
  }

  /** The preset of that name, or else all whose name, description or source match every word. Never asks for trust. */
  list(search: string): { presets: Preset[]; problems: string[] } {
    const { all, withoutProject } = this.#rescan();
    const index = this.#options.trusted() ? all : withoutProject;
    const exact = index.files.get(search.trim().toLowerCase());
    const { presets: usable, problems } = index.read();
    const presets = usable.filter(({ name, path, description, source }) => {
      return exact
        ? path === exact.path
        : matchesSearch(search, `${name} ${fileNameOf(path)} ${description} ${source}`);
    });
    if (index !== all && [...all.files.values()].some((file) => file.source.projectRoot)) {
      const asking = this.#options.trusted() === undefined ? [LISTING.mayAsk] : [];
      problems.unshift([LISTING.hiddenPresets, ...asking, HOW_TO_TRUST].join(" "));
    }
    problems.unshift(...unusedFolders(this.#options.cwd, all.sources).map((folder) => this.#howToUse(folder)));
    return { presets, problems };
  }

  /** Reads changed files ahead of time, so that a spawn does not have to. */
  warm(): void {
    try {
      const usual = this.#rescan().withoutProject.files.get(DEFAULT_PRESET);
      // The code that reads a preset is slow the first time that it runs.
      if (usual) readPreset(usual);
      this.#options.trusted();
    } catch {
      // The first real use will meet the same error, and can report it.
    }
  }

  #howToUse({ path, projectRoot }: UnusedFolder): string {
    const remedy = projectRoot
      ? `add "../${relative(projectRoot, path)}" to "paths" in ${join(projectRoot, ".pi", "subagents.json")}`
      : `link to it from ${join(this.#options.agentDir, "agents")}`;
    return `${oneLine(path)} is not in use. To use its agents, ${remedy}.`;
  }

  /**
   * The snapshot to resolve a name in. A spawn checks only the folders and its own file, and rescans on a miss or a
   * change. So only `warm` notices another file that was edited in place to take this name.
   */
  #snapshotFor(key: string): Snapshot {
    const snapshot = this.#snapshot;
    const file = snapshot?.all.files.get(key);
    const current =
      snapshot &&
      file &&
      file.stamp === stampOf(file.path) &&
      snapshot.signature === this.#signature() &&
      snapshot.all.sources.every(({ stamps }) => stamps.every(([path, stamp]) => stamp === stampOf(path)));
    return current ? snapshot : this.#rescan();
  }

  #rescan(): Snapshot {
    const signature = this.#signature();
    const sources = scan(findSources(this.#options), this.#snapshot?.all.sources ?? []);
    const all = new NameIndex(sources);
    const others = sources.filter((source) => !source.projectRoot);
    const withoutProject = new NameIndex(others);
    this.#snapshot = { all, withoutProject, signature };
    return this.#snapshot;
  }

  #signature(): string {
    const config = join(this.#options.cwd, ".pi");
    const paths = [config, join(config, "subagents.json")];
    return JSON.stringify([paths.map(stampOf), this.#options.offered()]);
  }
}

function load(file: PresetFile, shown: string): Preset {
  const { preset, problem = "" } = readPreset(file);
  if (!preset) throw new Error(`Preset ${shown} cannot be loaded. ${oneLine(problem, 500)}`);
  return preset;
}

/** The default preset can write, so it must not stand in for one that was mistyped or could not be read. */
function refuseIfMeantAnother(key: string, shown: string, visible: NameIndex, all: NameIndex): void {
  const nearIn = (index: NameIndex): string[] => [...index.files.keys()].filter((name) => withinEdits(key, name, 2));
  const unknown = `There is no preset ${shown}.`;
  const near = nearIn(visible);
  if (near.length > 0) throw new Error(`${unknown} Did you mean ${someOf(near, 5)}?`);
  if (nearIn(all).length > 0) {
    throw new Error(`${unknown} One with a similar name is in this project, which is not trusted. ${HOW_TO_TRUST}`);
  }
  const unread = visible.sources.find((source) => source.problem)?.problem;
  if (unread) throw new Error(`${unknown} Some presets could not be read: ${oneLine(unread, 500)}`);
}
