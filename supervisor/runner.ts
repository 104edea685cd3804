/** The contract between the supervisor and whatever runs an agent. Every message is JSON. */
import type { AgentId, Exit, Facts, FileChange, Letter, Progress, ProviderError, Result, Usage } from "../domain.ts";

export interface Start<Config = unknown> {
  id: AgentId;
  name: string;
  prompt: string;
  model?: string;
  config: Config;
  /** It has run before: go on from its transcript. */
  resume: boolean;
  /** Its model turns since it was spawned or last continued. */
  turns: number;
  held: boolean;
  inputs: Result[];
  /** What waits in its mailbox. After a crash its transcript may hold some of it already. */
  mail: Letter[];
}

/** A provider turned a request down. Time lifts a `rate_limit`, but not a spent `quota`. */
export interface Refusal {
  kind: "rate_limit" | "quota";
  cause: string;
  /** Set when `cause` is a provider's error body. */
  providerError?: ProviderError;
  /** How long the provider said to wait. */
  retryAfterMs?: number;
}

/** A start of a prompt, which a provider may have cached. */
export interface Prefix {
  /** The same for the same text on the same model. */
  key: string;
  /** What the whole prompt uses if this much of it is read from the cache. */
  hit: Usage;
  /** When it was last sent, if the runner knows of a request that the supervisor may not have seen. */
  usedAt?: number;
}

/** How a request meets its provider's prompt cache. */
export interface CacheUse {
  /** Shortest first. The last is the whole prompt. */
  prefixes: Prefix[];
  /** How long an entry lasts after its last use, if the model declares that. */
  lifeMs?: number;
}

/** What a runner expects of a model request. */
export interface Estimate {
  model?: string;
  /** With nothing read from a cache. */
  prompt: Usage;
  reply: Usage;
  turn: boolean;
  cache?: CacheUse;
  /** It only keeps a cached prompt alive. It needs no run slot, and is refused at once if it is not worth making. */
  warming?: boolean;
}

/** From a runner to the supervisor. A message with a `request` number gets an answer with the same number. */
export type Up<Value = unknown> =
  | { type: "progress"; progress: Progress }
  | { type: "detail"; detail: unknown }
  | { type: "changed"; file: FileChange }
  | { type: "noted"; facts: Facts }
  /**
   * Between turns, `mail` answers at once. When `resting`, the agent has nothing more to do: `mail` comes once
   * there is some, and comes empty once the agent may exit.
   */
  | { type: "listen"; request: number; resting: boolean }
  /** Its transcript holds these letters. A run that exits `finished` has received all that it was sent. */
  | { type: "received"; letters: string[] }
  | { type: "returned"; letters: string[] }
  /** May I call the model? The answer is yes, later, or `stop`. `usage` ends the request. */
  | ({ type: "permit"; request: number } & Estimate)
  /** The request has left for the provider, which will bill its prompt even if the run dies now. */
  | { type: "sent"; request: number }
  /** The estimated use so far, prompt included. It also shows that the stream is alive. */
  | { type: "streamed"; request: number; usage: Usage }
  /** A sign of life without content. With `patienceMs`, the request may be silent that long from now on. */
  | { type: "alive"; request: number; patienceMs?: number }
  /** The provider turned the request down. The answer is whether to send it again, or `stop`. */
  | { type: "refused"; request: number; refusal: Refusal }
  /** With `estimated`, the provider never gave its count of the reply. */
  | { type: "usage"; request?: number; model?: string; usage: Usage; failed?: boolean; estimated?: boolean }
  /** Tools and dialogs, answered by the supervisor's `serve` option. */
  | { type: "call"; request: number; name: string; args: unknown }
  | { type: "cancel"; request: number }
  | { type: "exit"; exit: Exit<Value> };

export type Down =
  | { type: "mail"; request: number; letters: Letter[]; held: boolean }
  | { type: "answer"; request: number; value?: unknown; error?: string }
  /** The host's own data for the runner, passed on unread. */
  | { type: "detail"; detail: unknown }
  /** Break off this turn and rest. */
  | { type: "interrupt" }
  /** Exit now. A run that has not exited after a short grace is abandoned. */
  | { type: "stop" };

/** Starts one run of an agent, and returns where its messages go. Every run ends with one `exit`. */
export type Runner<Config = unknown, Value = unknown> = (
  start: Start<Config>,
  send: (message: Up<Value>) => void,
) => (message: Down) => void;
