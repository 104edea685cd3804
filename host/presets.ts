import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { PresetCatalog } from "../presets/catalog.ts";
import { describePresets } from "../presets/listing.ts";
import { describeModels } from "../presets/models.ts";
import type { Preset } from "../presets/preset.ts";
import type { Host } from "./host.ts";
import type { Asker } from "./trust.ts";

const WARM_DELAY_MS = 150;

/** The preset catalog, tied to one session's packages and trust. */
export class SessionPresets {
  /** More to list beside presets and models, such as teams. Each gets the search text. */
  readonly listings = new Map<string, (search: string) => string | Promise<string>>();
  readonly #host: Host;
  readonly #catalog: PresetCatalog;
  #warming?: NodeJS.Timeout;

  constructor(host: Host, cwd: string) {
    this.#host = host;
    this.#catalog = new PresetCatalog({
      cwd,
      agentDir: getAgentDir(),
      packages: () => host.inheritor.packages.listConfiguredPackages(),
      offered: () => host.socket.now.offered(),
      trusted: () => this.#isTrusted(),
    });
  }

  resolve(name: string | undefined, asker: Asker): Promise<{ preset: Preset; notes: string[] }> {
    clearTimeout(this.#warming);
    return this.#catalog.resolve(name, (root) => this.#host.trust.confirmProject(root, asker));
  }

  /** Reads the presets when nobody waits for it: once pi has started up, or while a model is thinking. */
  warmSoon(): void {
    clearTimeout(this.#warming);
    this.#warming = setTimeout(() => this.#host.socket.current && this.#catalog.warm(), WARM_DELAY_MS).unref();
  }

  async search(search: string): Promise<{ text: string; presets: Preset[]; problems: string[] }> {
    const found = this.#catalog.list(search);
    const others = await Promise.all([...this.listings.values()].map(async (list) => list(search)));
    const sections = [describePresets(found), ...others, describeModels(search, this.#host.modelChoices())];
    return { ...found, text: sections.filter(Boolean).join("\n\n") };
  }

  /** Undefined while the user could still be asked. */
  #isTrusted(): boolean | undefined {
    const { trust, settings, socket } = this.#host;
    return trust.project ?? (settings.confirmProjectAgents && socket.now.ctx.hasUI ? undefined : false);
  }
}
