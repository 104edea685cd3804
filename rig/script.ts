// The words that scripts for the model are written in.
import { setTimeout as sleep } from "node:timers/promises";
import type { Answer, Call, ModelRequest, Reply, Responder } from "./model.ts";

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
export const count = (text: string, part: string): number => text.split(part).length - 1;

/** A reply made of tool calls, and the calls that scripts use most. */
export const calls = (...list: Call[]): Reply => ({ calls: list });
export const create = (name: string, options: object = {}): Call => [
  "create_agent",
  { prompt: `TASK-${name}`, name, ...options },
];
export const wait = (...ids: string[]): Call => ["wait_for_agent", { ids }];
export const bash = (command: string): Call => ["bash", { command }];

/**
 * Maps a speaker (or `*`, for any child) to a function of the request, or to replies used one a request.
 * When those run out, the root says "ok" and agent `a` says "RESULT-a.".
 */
export type Scripts<Request = ModelRequest, Says = Reply> = Record<string, Step<Request, Says> | Step<Request, Says>[]>;
type Step<Request, Says> = Answer<Says> | Responder<Request, Says>;

/** Answers each request from the script of its speaker, whose name it notes in `who`. */
export function follow<Request extends ModelRequest, Says extends Reply>(
  scripts: Scripts<Request, Says>,
  speaker: (request: Request) => string,
): Responder<Request, Says> {
  const asked = new Map<string, number>();
  return (request) => {
    const who = (request.who = speaker(request));
    const before = asked.get(who) ?? 0;
    asked.set(who, before + 1);
    const script = scripts[who] ?? (who === "root" ? undefined : scripts["*"]);
    const step = Array.isArray(script) ? script[before] : script;
    return (typeof step === "function" ? step(request) : step) ?? (who === "root" ? "ok" : `RESULT-${who}.`);
  };
}

export interface Gate {
  open: () => void;
  /** A reply that the model holds back until `open()`. */
  hold: (reply: Answer) => () => Promise<Answer>;
}

export function gate(): Gate {
  const { promise, resolve } = Promise.withResolvers<void>();
  return { open: resolve, hold: (reply) => () => promise.then(() => reply) };
}

/** The most model requests that were open at one time. */
export function peak(requests: ModelRequest[]): number {
  const openAt = (time: number): number =>
    requests.filter(({ at, answeredAt, closedAt }) => at <= time && (answeredAt ?? closedAt ?? Infinity) > time).length;
  return Math.max(0, ...requests.map(({ at }) => openAt(at)));
}

type Falsy = false | 0 | "" | null | undefined;

/** Polls until `check` returns something truthy, and returns it; throws naming `what` after `ms`. */
export async function until<T>(what: string, check: () => T | Falsy | Promise<T | Falsy>, ms = 45_000): Promise<T> {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(10)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`timed out waiting for ${what}`);
}
