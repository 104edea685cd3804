/** Some providers find a cached prompt by the session id. Agents that share a prompt have to give them the same one. */
import { createHash } from "node:crypto";
import type { Api, SimpleStreamOptions } from "@earendil-works/pi-ai";

/** APIs that use the session id only for routing. Others, such as Anthropic's, keep a conversation's state under it. */
const ROUTED_BY_ID = new Set<Api>([
  "openai-responses",
  "azure-openai-responses",
  "openai-completions",
  "mistral-conversations",
]);

export class CacheRoute {
  readonly #id: string;
  /** The id under which Codex pools the agent's own WebSocket. Unset for a fork of the main conversation. */
  readonly socketId?: string;

  /** `family` is the main conversation's session id. Its forks use that id; other agents use a hash of it. */
  constructor(family: string, isForkOfMain: boolean, ownId: string) {
    this.#id = isForkOfMain ? family : createHash("sha256").update(family).digest("hex");
    // pi routes by an id's first 64 characters, which here are the hash, but pools sockets by the whole id.
    if (!isForkOfMain) this.socketId = this.#id + ownId;
  }

  optionsFor(api: Api): SimpleStreamOptions {
    if (api !== "openai-codex-responses") return ROUTED_BY_ID.has(api) ? { sessionId: this.#id } : {};
    // A fork uses SSE, because under the main conversation's id it would share that conversation's WebSocket.
    return this.socketId ? { sessionId: this.socketId } : { sessionId: this.#id, transport: "sse" };
  }
}
