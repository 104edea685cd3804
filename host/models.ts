import { type ModelRuntime, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { ModelChoices } from "../models/choose.ts";
import { findModel } from "../session/find-model.ts";
import type { UserSetup } from "./setup.ts";

/** The models that one session's agents may use. */
export class SessionModels {
  readonly runtime: ModelRuntime;
  readonly #setup: Pick<UserSetup, "settings">;

  constructor(runtime: ModelRuntime, setup: Pick<UserSetup, "settings">) {
    this.runtime = runtime;
    this.#setup = setup;
  }

  /** By `provider/id`. Throws if pi has no such model. */
  find(name: string): ReturnType<typeof findModel> {
    return findModel(this.runtime, name);
  }

  choices(): ModelChoices {
    return {
      available: this.runtime.getAvailableSnapshot(),
      known: (provider, id) => this.runtime.getModel(provider, id),
      allowed: this.#setup.settings.allowedModels,
      agentDir: getAgentDir(),
    };
  }
}
