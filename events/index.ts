import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { failAfter } from "../system/deadline.ts";
import { lazily } from "../system/lazy.ts";
import { SELF_CHANNEL, answerSelf } from "../session/self.ts";
import type { Hosting } from "../host/lifecycle.ts";
import { currentActing, notActing } from "../host/policy/acting.ts";

const REQUESTS = ["spawn", "message", "stop", "wait", "list", "watch"] as const;
type RequestName = (typeof REQUESTS)[number];

/**
 * How long a request waits for the host. pi starts extensions in turn, so one that awaits us as it starts would hang.
 */
const START_TIMEOUT_MS = 5000;
const NOT_STARTED =
  'The agent tree has not started. Send requests from "agent-tree:ready" on, and await none in "session_start".';

/**
 * Requests that act with the main conversation's rights, which an agent must not get by calling an extension's tool.
 */
const COMMANDS = new Set<RequestName>(["spawn", "message", "stop"]);
const FOR_AN_AGENT = "This call is an agent's, and an agent starts, messages and stops agents only with its own tools.";

/** Serves other extensions over `pi.events`. docs/extensions.md is their manual. */
export function serveExtensions(pi: ExtensionAPI, hosting: Hosting): void {
  const started = Promise.withResolvers<(name: RequestName, args: object) => unknown>();

  hosting.onStart(async (services, ctx, stale) => {
    if (ctx.mode === "json") (await lazily(() => import("./json-mode.ts"))).printEvents(services.state, stale);
    const { answer } = await lazily(() => import("./requests.ts"));
    started.resolve((name, args) => answer(name, args, { ...services, stale }));
    pi.events.emit("agent-tree:ready", {});
  });

  /** Every request awaits the same steps, so requests are served in the order in which they came. */
  async function serve(name: RequestName, args: object): Promise<unknown> {
    const answer = await failAfter(started.promise, START_TIMEOUT_MS, NOT_STARTED);
    return answer(name, args);
  }

  pi.events.on(SELF_CHANNEL, (request) => answerSelf(request, currentActing()?.self));

  for (const name of REQUESTS) {
    // pi reports what a listener throws or rejects with, so a request without `reply` cannot fail unseen.
    const listener = (data: unknown): unknown => {
      if (typeof data !== "object" || !data) throw new Error(`agent-tree:${name} takes an object.`);
      const { reply, ...args } = data as { reply?: (answer: Promise<unknown>) => void };
      if (reply !== undefined && typeof reply !== "function") throw new Error('"reply" must be a function.');
      const answered =
        currentActing() && COMMANDS.has(name)
          ? Promise.reject(new Error(FOR_AN_AGENT))
          : notActing(() => serve(name, args));
      if (!reply) return answered;
      answered.catch(() => {});
      reply(answered);
      return undefined;
    };
    pi.events.on(`agent-tree:${name}`, listener);
  }
}
