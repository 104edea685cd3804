// A scene on pi's built-in providers, with their wire formats, prompt caches and errors.
import { expect, onTestFinished } from "vitest";
import { type Scene, type SceneOptions, openScene } from "../scene.ts";
import { type Scripts, follow } from "../script.ts";
import { type ProvidersOptions, speaker, startProviders } from "./model.ts";
import type { ProviderReply, ProviderRequest } from "./wire.ts";

export { sleep } from "../scene.ts";
export * from "../script.ts";
export { MODELS, cacheLife } from "./model.ts";

export interface ProviderScene extends Scene<ProviderRequest> {
  /** The requests that kept a speaker's cache. `of` leaves them out. */
  warmings: (who: string) => ProviderRequest[];
}

/** About this many tokens of text. */
export const tokens = (count: number): string => "abc ".repeat(count);

/** `model` is the main conversation's. A request that breaks a rule of its API fails the test. */
export async function scene(
  model: string,
  scripts: Scripts<ProviderRequest, ProviderReply>,
  options: SceneOptions & ProvidersOptions = {},
): Promise<ProviderScene> {
  const providers = await startProviders(model, follow(scripts, speaker), options);
  onTestFinished(() => expect(providers.rejected()).toEqual([]));
  return Object.assign(await openScene(providers, options), {
    warmings: (who: string) => providers.requests.filter((request) => request.isWarming && speaker(request) === who),
  });
}
