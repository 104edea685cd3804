/** Some providers find a cached prompt by the session id. Agents that share a prompt have to give them the same one. */
import { createHash } from "node:crypto";
import type { Api, SimpleStreamOptions } from "@earendil-works/pi-ai";

/** On these the id only routes. Other APIs, such as Anthropic's, keep a conversation's state under it. */
const ROUTED_BY_ID = new Set<Api>([
  "openai-responses",
  "azure-openai-responses",
  "openai-completions",
  "mistral-conversations",
]);

export class CacheRoute {
  readonly #id: string;
  /** What Codex keeps the agent's own WebSocket under. Unset for a fork of the main conversation. */
  readonly socketId?: string;

  /** `family` is the main conversation's session id. Its forks take that id, and other agents one made from it. */
  constructor(family: string, isForkOfMain: boolean, ownId: string) {
    this.#id = isForkOfMain ? family : createHash("sha256").update(family).digest("hex");
    // pi routes by the first 64 characters of an id, which is all of the digest, but pools sockets by the whole of it.
    if (!isForkOfMain) this.socketId = this.#id + ownId;
  }

  optionsFor(api: Api): SimpleStreamOptions {
    if (api !== "openai-codex-responses") return ROUTED_BY_ID.has(api) ? { sessionId: this.#id } : {};
    // Under the main conversation's id, a WebSocket would be the main conversation's own.
    return this.socketId ? { sessionId: this.socketId } : { sessionId: this.#id, transport: "sse" };
  }
}
