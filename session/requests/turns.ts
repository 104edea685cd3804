import { type Api, type Message, type Model, cleanupSessionResources, contentText } from "@earendil-works/pi-ai";
import type { FileEntry, ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Estimate, Start } from "../../supervisor/runner.ts";
import { modelName } from "../../format.ts";
import { findModel } from "../find-model.ts";
import { CacheRoute } from "./cache-route.ts";
import {
  type Background,
  type Request,
  estimate,
  hasCache,
  headOf,
  lastCounted,
  levelOf,
  tolerancesOf,
} from "./estimate.ts";
import type { Launch } from "../launch.ts";
import { type Layout, canLayOut, layOut, withPlaceInTask } from "./prompt-layout.ts";
import { isWarming } from "./warming.ts";

/** The fields by which a payload names its model. */
const MODEL_FIELDS = ["model", "models", "modelId"];

type Payload = Record<string, unknown>;

/**
 * Prepares the requests of an agent's own conversation: keeps them on the agent's model, and routes them to its cache.
 */
export class Turns {
  readonly sessionId: string;
  readonly #runtime: ModelRuntime;
  readonly #start: Start<Launch>;
  #route?: CacheRoute;
  /** The agent's model, and those that it has routed to if it is a virtual one. */
  readonly #models = new Set<string | undefined>();
  #hasAsked = false;

  constructor(runtime: ModelRuntime, start: Start<Launch>, sessionId: string) {
    this.#runtime = runtime;
    this.#start = start;
    this.sessionId = sessionId;
    this.#models.add(start.model);
  }

  readonly resolveModel: ModelRuntime["resolveModel"] = async (model, ...rest) => {
    const route = await this.#runtime.resolveModel(model, ...rest);
    if (modelName(model) === this.#start.model) this.#models.add(modelName(route.model));
    return route;
  };

  async prepare(asked: Request): Promise<{ request: Request; expected: Estimate }> {
    const request = await this.#onOwnModel(asked);
    const { model, options } = request;
    const { role, forkRole } = this.#start.config;
    const isCached = hasCache(request);
    if (isCached && forkRole && !tolerancesOf(model).supportsMidConvoSystemMessages) {
      request.messages = withPlaceInTask(request.messages);
    }
    const inherited = isCached ? this.#inheritedIn(request.messages) : undefined;
    // A fork of the main conversation has no role here, and keeps the layout that the main conversation has cached.
    const splits = isCached && role !== "" && canLayOut(model.api);
    const layout: Layout = { splits, forkedAt: inherited ? forkRole : undefined };
    const sent = isCached && !this.#hasAsked ? this.#sentBefore(request, inherited) : undefined;
    this.#hasAsked = true;

    async function onPayload(built: unknown, target: Model<Api>): Promise<unknown> {
      const named = MODEL_FIELDS.map((field) => [field, (built as Payload)[field]] as const);
      const payload = ((await options.onPayload?.(built, target)) ?? built) as Payload;
      for (const [field, value] of named) if (payload[field] !== value) payload[field] = value;
      if (splits || layout.forkedAt) layOut(model.api, payload, layout);
      return payload;
    }
    const warming = isWarming(options);
    return {
      request: { ...request, options: { ...options, ...(isCached && this.#routeFor(model.api)), onPayload } },
      expected: { ...estimate(request, { splits, inherited, sent }), turn: !warming, warming },
    };
  }

  close(): void {
    if (this.#route?.socketId) cleanupSessionResources(this.#route.socketId);
  }

  /** Undoes an extension's switch of the model, since limits and `allowedModels` assume the agent's own. */
  async #onOwnModel(request: Request): Promise<Request> {
    if (this.#models.has(modelName(request.model))) return request;
    const own = findModel(this.#runtime, this.#start.model);
    // Credentials for the other model must not reach this one's provider.
    const { apiKey, headers, env, ...options } = request.options;
    if (own.api !== "pi-virtual") return { ...request, model: own, options };
    const { signal } = options;
    const thinkingLevel = options.reasoning ?? "off";
    const { model } = await this.#runtime.resolveModel(own, request.messages, {
      reason: "direct",
      thinkingLevel,
      signal,
    });
    return { ...request, model, options };
  }

  #routeFor(api: Api): Request["options"] {
    const { role, mainSessionId, inherited } = this.#start.config;
    this.#route ??= new CacheRoute(mainSessionId ?? inherited.projectDir, !role, this.sessionId);
    return this.#route.optionsFor(api);
  }

  /** Until a fork has replied: how many of the messages are its parent's. */
  #inheritedIn(messages: Message[]): number | undefined {
    const { forkRole } = this.#start.config;
    if (!forkRole) return undefined;
    const task = messages.findLastIndex((each) => each.role === "user" && contentText(each.content).includes(forkRole));
    if (task < 0 || messages.slice(task).some(({ role }) => role === "assistant")) return undefined;
    return messages.slice(0, task).findLastIndex(({ role }) => role !== "system") + 1;
  }

  /** What the transcript says was last sent. The supervisor saw no request of the root's, or of an earlier pi's. */
  #sentBefore({ model, messages, options }: Request, inherited = 0): Background["sent"] {
    const { entries } = this.#start.config;
    const last = messages[inherited - 1];
    // A fork's copy omits the reply that created it, whose request was sent when the message before it was written.
    const isOpen = last !== undefined && last.role !== "assistant";
    const reply = isOpen ? undefined : lastCounted(messages);
    const source = reply ?? (isOpen ? last : undefined);
    if (!source) return undefined;
    const count = reply ? messages.indexOf(reply) : inherited;
    const before = reply
      ? { model: `${reply.provider}/${reply.model}`, level: reply.thinkingLevel }
      : choicesIn(entries);
    const startOf = (part: Message[], level?: string): string =>
      JSON.stringify([headOf(model, part), levelOf(model, part, level)]);
    const isUnchanged = startOf(messages.slice(0, count), before.level) === startOf(messages, options.reasoning);
    if (before.model !== modelName(model) || !isUnchanged) return undefined;
    const warmed = entries.findLast((entry) => entry.type === "usage" && entry.kind === "cache_warm");
    return { count, at: Math.max(source.timestamp, warmed ? Date.parse(warmed.timestamp) : 0) };
  }
}

/** The model and thinking level that a conversation had chosen by the end of these entries. */
function choicesIn(entries: FileEntry[]): { model?: string; level?: string } {
  const change = entries.findLast((entry) => entry.type === "model_change");
  const level = entries.findLast((entry) => entry.type === "thinking_level_change")?.thinkingLevel;
  return { model: change && `${change.provider}/${change.modelId}`, level };
}
