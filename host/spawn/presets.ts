import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { PresetCatalog } from "../../presets/catalog.ts";
import { describePresets } from "../../presets/listing.ts";
import { describeModels } from "../../models/choose.ts";
import type { Preset } from "../../presets/preset.ts";
import type { PiConnection } from "../connection.ts";
import type { SessionModels } from "../models.ts";
import type { UserSetup } from "../setup.ts";
import type { Asker, Trust } from "./trust.ts";

const WARM_DELAY_MS = 150;

interface Parts {
  connection: PiConnection;
  setup: UserSetup;
  trust: Pick<Trust, "project" | "confirmProject">;
  models: Pick<SessionModels, "choices">;
}

/** The preset catalog, tied to one session's packages and trust. */
export class SessionPresets {
  /** More to list beside presets and models, such as teams. Each gets the search text. */
  readonly listings = new Map<string, (search: string) => string | Promise<string>>();
  readonly #parts: Parts;
  readonly #catalog: PresetCatalog;
  #warming?: NodeJS.Timeout;

  constructor(parts: Parts, cwd: string) {
    this.#parts = parts;
    this.#catalog = new PresetCatalog({
      cwd,
      agentDir: getAgentDir(),
      packages: () => parts.setup.inheritor.packages.listConfiguredPackages(),
      offered: () => parts.connection.now.offered(),
      trusted: () => this.#isTrusted(),
    });
  }

  resolve(name: string | undefined, asker: Asker): Promise<{ preset: Preset; notes: string[] }> {
    clearTimeout(this.#warming);
    return this.#catalog.resolve(name, (root) => this.#parts.trust.confirmProject(root, asker));
  }

  has(name: string): boolean {
    return this.#catalog.has(name);
  }

  all(): Preset[] {
    return this.#catalog.list("*").presets;
  }

  /** Reads the presets while nothing waits for them: once pi has started up, or while a model is thinking. */
  warmSoon(): void {
    clearTimeout(this.#warming);
    this.#warming = setTimeout(() => this.#parts.connection.current && this.#catalog.warm(), WARM_DELAY_MS).unref();
  }

  async search(search: string): Promise<{ text: string; presets: Preset[]; problems: string[] }> {
    const found = this.#catalog.list(search);
    const others = await Promise.all([...this.listings.values()].map(async (list) => list(search)));
    const sections = [describePresets(found), ...others, describeModels(search, this.#parts.models.choices())];
    return { ...found, text: sections.filter(Boolean).join("\n\n") };
  }

  /** Whether the project is trusted; undefined while the user could still be asked. */
  #isTrusted(): boolean | undefined {
    const { trust, setup, connection } = this.#parts;
    return trust.project ?? (setup.settings.confirmProjectAgents && connection.now.ctx.hasUI ? undefined : false);
  }
}
