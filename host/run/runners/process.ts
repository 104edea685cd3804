import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { ProviderSources } from "../../../session/launch.ts";
import { findModel } from "../../../session/find-model.ts";
import { codedProviders, processRunner } from "../../../session/process/runner.ts";
import type { CreateBackend } from "../backends.ts";
import { sourceAt } from "../../policy/extension-code.ts";
import { type UserExtensions, hasFile } from "../../policy/user-extensions.ts";

/** Runs each agent in a subprocess of its own. */
export const createBackend: CreateBackend = ({ modelRuntime, reaper }) => ({
  run: processRunner(modelRuntime, reaper),
  equip: (model, userExtensions) => ({
    providerSources: providerSourcesFor(model, modelRuntime, userExtensions),
    locksFiles: true,
  }),
});

/** Code cannot be sent to a subprocess, so the subprocess loads it again. pi does not record which extension brought a model. */
function providerSourcesFor(
  model: string | undefined,
  runtime: ModelRuntime,
  userExtensions: UserExtensions,
): ProviderSources | undefined {
  const providers = codedProviders(runtime, findModel(runtime, model));
  if (!providers) return undefined;
  const all = userExtensions.all.filter(hasFile).map(({ path }) => path);
  const likely = all.filter((path) => /\bregister(?:Provider|VirtualModel)\b/.test(sourceAt(path) ?? ""));
  return { providers, likely, all };
}
