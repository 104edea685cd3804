/**
 * A subprocess gets its OAuth tokens from the main pi. A refresh invalidates the stored token before the new one is
 * saved, so a process that can be killed at any moment must never refresh.
 */
import type { ChildProcess } from "node:child_process";
import type { AnyModel, AuthResult } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../format.ts";

type Overrides = NonNullable<Parameters<ModelRuntime["getAuth"]>[1]>;
export type GetAuth = (target: string | AnyModel, overrides?: Overrides) => Promise<AuthResult | undefined>;

interface Question {
  id: number;
  target: string | AnyModel;
  overrides: Omit<Overrides, "signal">;
}

/** With neither `auth` nor `error`, the provider does not use OAuth. */
export interface AuthAnswer {
  type: "auth";
  id: number;
  auth?: AuthResult;
  error?: string;
}

/** In the main pi: answers a subprocess's requests for OAuth tokens. */
export function serveAuth(child: ChildProcess, runtime: ModelRuntime): void {
  const answer = async ({ id, target, overrides }: Question): Promise<void> => {
    const reply: AuthAnswer = { type: "auth", id };
    try {
      const provider = typeof target === "string" ? target : target.provider;
      if (runtime.isUsingOAuth(provider)) reply.auth = await runtime.getAuth(target as AnyModel, overrides);
    } catch (error) {
      reply.error = messageOf(error);
    }
    child.send(reply, () => {});
  };
  child.on("message", (message: { agentTreeAuth?: Question } | null) => {
    if (message?.agentTreeAuth) void answer(message.agentTreeAuth);
  });
}

/** In the subprocess: asks the main pi for OAuth tokens, and uses `own` for every other kind of credential. */
export function authFromHost(own: GetAuth): GetAuth {
  const pending = new Map<number, (answer: AuthAnswer) => void>();
  let asked = 0;
  process.on("message", (message: AuthAnswer) => message.type === "auth" && pending.get(message.id)?.(message));
  return async (target, { signal, ...overrides } = {}) => {
    signal?.throwIfAborted();
    const id = ++asked;
    const answer = Promise.withResolvers<AuthAnswer>();
    const abort = (): void => answer.reject(signal?.reason);
    pending.set(id, answer.resolve);
    signal?.addEventListener("abort", abort);
    process.send?.({ agentTreeAuth: { id, target, overrides } satisfies Question });
    try {
      const { auth, error } = await answer.promise;
      if (error !== undefined) throw new Error(error);
      return auth ?? (await own(target, { signal, ...overrides }));
    } finally {
      pending.delete(id);
      signal?.removeEventListener("abort", abort);
    }
  };
}
