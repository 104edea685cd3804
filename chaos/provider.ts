// Who answers a round's requests: the rig's plain model, or the mock of one of pi's own providers.
import { getBuiltinModels } from "@earendil-works/pi-ai/providers/all";
import { splitModelName } from "../format.ts";
import { type Model, type ModelRequest, PRICE, startModel } from "../rig/model.ts";
import { MODELS, startProviders } from "../rig/providers/model.ts";
import type { ProviderId, ProviderReply, ProviderRequest } from "../rig/providers/wire.ts";

/** A reply that reports more tokens than this has its conversation compacted. */
export const COMPACT_AT = 20_000;

export type Request = ModelRequest & Partial<Pick<ProviderRequest, "usage" | "isWarming" | "reply">>;

export interface Provider {
  start(script: (request: Request) => ProviderReply | undefined): Promise<Model<Request> & { rejected?(): string[] }>;
  /** The model that an agent is made with. Without one it has its parent's, and shares its siblings' cache. */
  modelOf(name: string): string | undefined;
  contextWindow: number;
  /** Dollars per million tokens, at the most. */
  promptPrice: number;
  outputPrice: number;
  /** What an ordinary reply reports, and one that sets off a compaction. */
  usage: Record<"plain" | "large", ProviderReply["usage"]>;
  errors: Record<string, ProviderReply>;
}

const PLAIN: Provider = {
  start: startModel,
  modelOf: (name) => `rig/${name}`,
  contextWindow: 1_000_000,
  promptPrice: PRICE.input,
  outputPrice: PRICE.output,
  usage: { plain: {}, large: { input: COMPACT_AT } },
  errors: { "429": { status: 429 }, "500": { status: 500 } },
};

function mockOf(name: string): Provider {
  const [provider, id] = splitModelName(name);
  const model = getBuiltinModels(provider as ProviderId).find((each) => each.id === id);
  if (!model) throw new Error(`pi knows no model "${name}".`);
  return {
    start: (script) => startProviders(name, script, { mock: { fills: true, prefillMs: 5 } }),
    modelOf: () => undefined,
    contextWindow: model.contextWindow,
    promptPrice: Math.max(model.cost.input, model.cost.cacheWrite),
    outputPrice: model.cost.output,
    // About a cent a reply, so that a budget lasts a few turns at any price.
    usage: { plain: { output: Math.ceil(10_000 / model.cost.output) }, large: { output: COMPACT_AT } },
    errors: { "429": { error: "rate", retryAfter: 1 }, "500": { error: "overloaded" } },
  };
}

export const PROVIDERS: Record<string, Provider> = {
  plain: PLAIN,
  ...Object.fromEntries(Object.entries(MODELS).map(([name, model]) => [name, mockOf(model)])),
};
