// pi's built-in providers with their real catalogues, each pointed at a scripted endpoint on loopback.
import { type Model, type Responder, billOf } from "../model.ts";
import { anthropic } from "./anthropic.ts";
import { type Endpoint, type EndpointOptions, startEndpoint } from "./endpoint.ts";
import { gemini } from "./gemini.ts";
import { responses } from "./responses.ts";
import type { Format, ProviderId, ProviderReply, ProviderRequest } from "./wire.ts";

export const MODELS = {
  anthropic: "anthropic/claude-opus-5-6",
  openai: "openai/gpt-6.2-sol",
  codex: "openai-codex/gpt-6.2-sol",
  gemini: "google/gemini-3.8-flash",
};

/** A made-up token of the shape that pi reads the account from. */
const CODEX_TOKEN = `x.${btoa(JSON.stringify({ "https://api.openai.com/auth": { chatgpt_account_id: "rig" } }))}.x`;

export interface ProvidersOptions {
  /** For every endpoint. With `fills`, OpenAI's and Codex's models give every optional argument a value. */
  mock?: EndpointOptions & { fills?: boolean };
  /** Added to a provider's entry in models.json. */
  overrides?: Partial<Record<ProviderId, object>>;
}

export interface Providers extends Model<ProviderRequest> {
  /** Why each request that broke a rule of its API was refused. */
  rejected: () => string[];
}

/** Options for a cache that lasts this long, and for pi to know that of Anthropic's. */
export const cacheLife = (seconds: number, prefillMs = 0): ProvidersOptions => ({
  mock: { cacheLifeMs: seconds * 1000, prefillMs },
  overrides: { anthropic: { modelOverrides: { [idOf(MODELS.anthropic)]: { promptCache: { short: seconds } } } } },
});

const idOf = (model: string): string => model.slice(model.indexOf("/") + 1);

/**
 * Stands in for `startModel`: a home made with it has all four providers, and `model` as its default.
 * A request that only warms the cache is answered here, and the script never sees it.
 */
export async function startProviders(
  model: string,
  script: Responder<ProviderRequest, ProviderReply>,
  { mock, overrides }: ProvidersOptions = {},
): Promise<Providers> {
  const requests: ProviderRequest[] = [];
  const endpoints: Endpoint[] = [];
  const providers: Record<string, object> = {};
  const respond: typeof script = (request) => {
    requests.push(request);
    return request.isWarming ? { text: ".", usage: { output: 1 } } : script(request);
  };
  async function add(id: ProviderId, format: Format, config: object): Promise<void> {
    const endpoint = await startEndpoint(id, format, respond, mock);
    endpoints.push(endpoint);
    providers[id] = { baseUrl: endpoint.url, ...config, ...overrides?.[id] };
  }
  // pi uses message threads only on Anthropic's own host unless it is told to.
  await add("anthropic", anthropic, { apiKey: "sk-ant-rig", compat: { supportsMessageThreads: true } });
  await add("openai", responses({ isCodex: false, fills: mock?.fills }), { apiKey: "sk-rig" });
  await add("openai-codex", responses({ isCodex: true, fills: mock?.fills }), { apiKey: CODEX_TOKEN });
  await add("google", gemini, { apiKey: "rig" });
  return {
    url: endpoints[0]?.url ?? "",
    builtIn: { providers, defaultProvider: model.slice(0, model.indexOf("/")), defaultModel: idOf(model) },
    requests,
    spent: () => billOf(requests),
    rejected: () => endpoints.flatMap(({ rejected }) => rejected),
    close: () => endpoints.forEach((endpoint) => endpoint.close()),
  };
}

/** An agent is the one last prompted "TASK-name", so a fork needs no model of its own. A compaction is "summary". */
export function speaker({ body, tools, system }: ProviderRequest): string {
  if (tools.length === 0 && /summariz/i.test(system)) return "summary";
  const said = JSON.stringify(body.messages.filter(({ role }) => role === "user"));
  return [...said.matchAll(/TASK-(\w+)/g)].at(-1)?.[1] ?? "root";
}
