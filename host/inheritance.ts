import { basename, dirname, extname } from "node:path";
import { fileURLToPath } from "node:url";
import {
  type BuildSystemPromptOptions,
  DefaultPackageManager,
  type ResolvedResource,
  SettingsManager,
  getAgentDir,
  loadProjectContextFiles,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import { isInside, physical, resolveFrom } from "../presets/paths.ts";
import type { Inheritance } from "../session/launch.ts";
import type { Attachment } from "./attachment.ts";
import { sectionOf, textList } from "./settings.ts";

const OWN_ENTRY = fileURLToPath(new URL("../index.ts", import.meta.url));

/** What children take over from one load of the main conversation. */
export class Inheritor {
  readonly packages: DefaultPackageManager;
  readonly #attachment: Attachment;
  readonly #settings: SettingsManager;
  #extensions?: Promise<string[]>;
  #prompt?: BuildSystemPromptOptions;
  #inheritance?: Promise<Inheritance>;

  constructor(attachment: Attachment) {
    const { cwd } = attachment.ctx;
    const agentDir = getAgentDir();
    this.#attachment = attachment;
    this.#settings = SettingsManager.create(cwd, agentDir, { projectTrusted: attachment.ctx.isProjectTrusted() });
    this.packages = new DefaultPackageManager({ cwd, agentDir, settingsManager: this.#settings });
  }

  /** The main conversation's system prompt sections, as of its latest run. */
  get sections(): Record<string, string> {
    return this.#prompt?.sections ?? {};
  }

  /** Tools have no way to ask for these, so whoever has them passes them on. */
  notePrompt(options: BuildSystemPromptOptions): void {
    this.#prompt = { ...options };
    this.#inheritance = undefined;
  }

  /** Listed once, before any tool has run, so that a file that an agent writes later is not loaded unasked. */
  extensions(): Promise<string[]> {
    return (this.#extensions ??= this.#listExtensions());
  }

  get(): Promise<Inheritance> {
    return (this.#inheritance ??= this.#gather());
  }

  async #gather(): Promise<Inheritance> {
    const { pi, ctx } = this.#attachment;
    const { customPrompt, appendSystemPrompt, contextFiles, skills } = this.#prompt ?? {};
    return {
      projectDir: ctx.cwd,
      trusted: ctx.isProjectTrusted(),
      hasUI: ctx.hasUI,
      settings: pi.getSettings(),
      flags: [...parseArgs(process.argv.slice(2)).unknownFlags],
      customPrompt,
      appendSystemPrompt,
      contextFiles: contextFiles ?? loadProjectContextFiles({ cwd: ctx.cwd, agentDir: getAgentDir() }),
      skills,
      extensions: await this.extensions(),
    };
  }

  async #listExtensions(): Promise<string[]> {
    const { extensions: named = [], noExtensions } = parseArgs(process.argv.slice(2));
    const sources = named.filter((source) => !source.startsWith("builtin:"));
    const found = [
      ...(await this.packages.resolveExtensionSources(sources, { temporary: true })).extensions,
      ...(noExtensions ? [] : (await this.packages.resolve(() => Promise.resolve("skip"))).extensions),
    ];
    // A project must not be able to take the user's guards away from children.
    const excluded = textList(sectionOf(this.#settings.getGlobalSettings()), "excludeExtensions") ?? [];
    const isWanted = (resource: ResolvedResource): boolean =>
      resource.enabled &&
      !isInside(physical(resource.path), physical(OWN_ENTRY)) &&
      !excluded.some((name) => goesBy(resource, name));
    return [...new Set(found.filter(isWanted).map(({ path }) => path))];
  }
}

/** By its path or a folder above it, its file or folder name, or its package. */
function goesBy({ path, metadata }: ResolvedResource, name: string): boolean {
  const stem = basename(path, extname(path));
  const packageName = metadata.source.replace(/^npm:/, "").replace(/(?<=.)@[^/]*$/, "");
  const names = [basename(path), stem === "index" ? basename(dirname(path)) : stem];
  if (metadata.origin === "package") names.push(metadata.source, packageName, basename(packageName));
  return (
    names.includes(name) || (/[/\\]/.test(name) && isInside(physical(resolveFrom(getAgentDir(), name)), physical(path)))
  );
}
