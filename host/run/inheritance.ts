import {
  type BuildSystemPromptOptions,
  type CacheWarmingMode,
  DefaultPackageManager,
  SettingsManager,
  getAgentDir,
} from "@earendil-works/pi-coding-agent";
import type { Inheritance } from "../../session/launch.ts";
import { promptOptionsOf } from "../../session/pi-private.ts";
import type { Attachment } from "../connection.ts";
import { UserExtensions } from "../policy/user-extensions.ts";
import { piArguments } from "../pi-arguments.ts";

/** What children take over from one load of the main conversation. */
export class Inheritor {
  readonly packages: DefaultPackageManager;
  readonly userExtensions: UserExtensions;
  /** Without the project's settings, which must not be able to take a protection away from agents. */
  readonly userSettings: object;
  readonly #attachment: Attachment;
  readonly #projectSetsWarming: boolean;
  #sections?: Record<string, string>;
  #inheritance?: Inheritance;

  constructor(attachment: Attachment) {
    const { ctx } = attachment;
    const agentDir = getAgentDir();
    const settingsManager = SettingsManager.create(ctx.cwd, agentDir, { projectTrusted: ctx.isProjectTrusted() });
    this.#attachment = attachment;
    this.userSettings = settingsManager.getGlobalSettings();
    this.#projectSetsWarming = "cacheWarming" in settingsManager.getProjectSettings();
    this.userExtensions = new UserExtensions(ctx, this.userSettings);
    this.packages = new DefaultPackageManager({ cwd: ctx.cwd, agentDir, settingsManager });
  }

  /** The main conversation's system prompt sections, as of its latest run. */
  get sections(): Record<string, string> {
    return this.#sections ?? {};
  }

  /** pi takes `cacheWarming` from the user's settings alone, but gives extensions only the merged settings. */
  get cacheWarming(): CacheWarmingMode | undefined {
    const { pi, ctx } = this.#attachment;
    if (!this.#projectSetsWarming) return pi.getSettings().cacheWarming;
    return SettingsManager.create(ctx.cwd, getAgentDir(), { projectTrusted: false }).getCacheWarmingMode();
  }

  /** Called as each run of the main conversation starts. Later extensions still add to these same sections. */
  notePrompt({ sections }: BuildSystemPromptOptions): void {
    this.#sections = sections;
    this.#inheritance = undefined;
  }

  get(): Inheritance {
    return (this.#inheritance ??= this.#gather());
  }

  #gather(): Inheritance {
    const { pi, ctx } = this.#attachment;
    const { customPrompt, appendSystemPrompt, contextFiles, skills } = promptOptionsOf(ctx);
    return {
      projectDir: ctx.cwd,
      trusted: ctx.isProjectTrusted(),
      hasUI: ctx.hasUI,
      settings: { ...pi.getSettings(), cacheWarming: this.cacheWarming },
      flags: [...piArguments().unknownFlags],
      customPrompt,
      appendSystemPrompt,
      contextFiles,
      skills,
    };
  }
}
