// What the providers' wire formats have in common.
import { createHash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { ModelRequest, Reply } from "../model.ts";
import type { Cacheable, PromptUsage } from "./cache.ts";

export type ProviderId = "anthropic" | "openai" | "openai-codex" | "google";

/** Input tokens are counted, so only `usage.output` is read. It is 100 by default. */
export interface ProviderReply extends Reply {
  /** One of the provider's own errors, or any other response. */
  error?: keyof Format["errors"] | Failure;
  /** Seconds, for the Retry-After header. */
  retryAfter?: number;
  /** Milliseconds of hidden reasoning, during which the provider sends only its signs of life. */
  silence?: number;
  /** A commentary item before the text, on OpenAI and Codex. */
  preamble?: string;
}

/** `body` is the conversation in the plain model's shape; `wire` is the provider's own, with earlier turns put back. */
export interface ProviderRequest extends ModelRequest {
  provider: ProviderId;
  wire: object;
  headers: IncomingMessage["headers"];
  transport: Line["transport"];
  effort?: string;
  usage: PromptUsage;
  /** The part of `cost` that is for the prompt. */
  promptCost: number;
  /** A request for next to no output, made to keep the cache. */
  isWarming: boolean;
  reply?: ProviderReply;
}

export interface Failure {
  status: number;
  body: object;
  headers?: Record<string, string>;
}

/** One way to a client: an event stream for one request, or a WebSocket for many. */
export interface Line {
  transport: "sse" | "websocket";
  /** Earlier exchanges by id, which a request may name in place of sending them again. */
  earlier: Map<string, unknown>;
  isOpen(): boolean;
  onClose(callback: () => void): void;
  send(event: { type?: string; [field: string]: unknown }): void;
  fail(failure: Failure): void;
  drop(): void;
  end(): void;
}

export interface Said {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
}

/** A reply on its way out. */
export interface Answering {
  reply: ProviderReply;
  usage: PromptUsage;
  outputTokens: number;
  /** The reply's text, piece by piece and at its pace. */
  pieces: AsyncIterable<string>;
}

/** A request that its format has accepted. */
export interface Reading {
  wire: object;
  model: string;
  tools: string[];
  effort?: string;
  maxTokens?: number;
  talk: Said[];
  cacheable: Cacheable;
  /** Streams the reply up to the end of its text. The function that it returns sends the rest. */
  write(answering: Answering): Promise<() => void>;
}

export interface Format {
  /** What pi expects at the end of the base URL. */
  path: string;
  /** Throws a `Rejection` for a request that the real API answers with 400. */
  read(sent: unknown, incoming: IncomingMessage, line: Line): Reading;
  failure(status: number, message?: string): Failure;
  overflow(tokens: number, limit: number): Failure;
  errors: { overloaded: Failure; rate: Failure; quota: Failure };
}

export class Rejection extends Error {}

export function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Rejection(message);
}

export const digest = (...parts: unknown[]): string =>
  createHash("sha256").update(JSON.stringify(parts)).digest("base64");

let serial = 0;
export const newId = (prefix: string): string => `${prefix}_${++serial}`;

/** Waits out the reply's `silence`, sending `sign` five times a second if the provider has one. */
export async function keepAlive({ silence = 0 }: ProviderReply, line: Line, sign?: { type: string }): Promise<void> {
  for (const end = Date.now() + silence; Date.now() < end && line.isOpen(); await sleep(200)) {
    if (sign) line.send(sign);
  }
}
