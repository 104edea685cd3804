import { homedir } from "node:os";
import { isDeepStrictEqual } from "node:util";
import {
  type AgentSession,
  type FileEntry,
  type ModelRuntime,
  SessionManager,
  type ToolCallEvent,
  type ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import type { Down, Start, Up } from "../domain.ts";
import { RequestGate } from "../session/gate.ts";
import type { CallHost, Launch } from "../session/launch.ts";
import { openSession } from "../session/open.ts";
import { announceShutdown } from "../session/pi-private.ts";
import { ToolReceipts } from "../session/receipts.ts";
import { Link } from "../supervisor/link.ts";
import { type Pair, reversed, translator } from "./paths.ts";
import { GUARDED_EVENTS, type GuardedEvent, type Ruling } from "./protocol.ts";

const BUILT_IN_TOOLS = new Set(["bash", "edit", "find", "grep", "ls", "powershell", "read", "write"]);

/** The guards' own requests share the run with the worker's, so theirs have the negative numbers. */
const negated = <Message extends Up | Down>(message: Message): Message =>
  "request" in message && message.request ? { ...message, request: -message.request } : message;

/** The user's extensions for one remote run. They stay on the root's machine, in a session that never takes a turn. */
export class Guards {
  readonly #link: Link<Launch>;
  #session?: AgentSession;
  #turn = new AbortController();

  constructor(start: Start<Launch>, send: (message: Up) => void) {
    this.#link = new Link(start, (message) => send(negated(message)));
    this.#link.onInterrupt = () => {
      this.#turn.abort();
      this.#turn = new AbortController();
    };
  }

  /** Returns what the guards listen to, and the tools that they leave. Throws if one cannot be applied remotely. */
  async open(runtime: ModelRuntime): Promise<{ guarded: GuardedEvent[]; tools: string[] }> {
    const link = this.#link;
    const { config: launch, model } = link.start;
    if (launch.inherited.extensions.length + launch.extensions.length === 0)
      return { guarded: [], tools: launch.tools };
    const sessionManager = SessionManager.inMemory(launch.cwd, undefined, structuredClone(launch.entries));
    const call: CallHost = (name, args, signal) =>
      link.call(name, args, AbortSignal.any([this.#turn.signal, ...(signal ? [signal] : [])]));
    const { runtime: modelRuntime } = new RequestGate(runtime, link, sessionManager.getSessionId(), true);
    const receipts = new ToolReceipts();
    const opened = await openSession({ launch, model, modelRuntime, sessionManager, call, receipts, isShared: true });
    const session = (this.#session = opened.session);
    session.agent.streamFunction = () => {
      throw new Error("The agent takes its turns on a worker.");
    };
    await opened.bind();
    const replaced = session
      .getAllTools()
      .find(
        ({ name, sourceInfo }) =>
          BUILT_IN_TOOLS.has(name) && launch.tools.includes(name) && !/^(?:<|builtin:)/.test(sourceInfo.path),
      );
    if (replaced) {
      throw new Error(
        `The extension ${replaced.sourceInfo.path} replaces the ${replaced.name} tool, which a worker would run without it, so the agent did not start. Use another runner, or name the extension in agentTree.excludeExtensions.`,
      );
    }
    const active = session.getActiveToolNames();
    return {
      guarded: GUARDED_EVENTS.filter((event) => session.hasExtensionHandlers(event)),
      tools: launch.tools.filter((name) => !BUILT_IN_TOOLS.has(name) || active.includes(name)),
    };
  }

  /** Whether the message was for the guards alone. */
  takes(message: Down): boolean {
    const isTheirs = "request" in message && message.request < 0;
    if (isTheirs || !("request" in message)) this.#link.receive(negated(message));
    return isTheirs;
  }

  /** Guards may look back at the conversation. */
  follow(entries: FileEntry[]): void {
    for (const entry of entries) {
      if (entry.type === "message") this.#session?.sessionManager.appendMessage(entry.message as never);
    }
  }

  /** To a guard that protects the user's home, the worker's home is that. */
  async judge(event: ToolCallEvent | ToolResultEvent, workerHome: string, checkout: string): Promise<Ruling> {
    const runner = this.#session?.extensionRunner;
    if (!runner) throw new Error("This agent has no guards.");
    if (event.type === "tool_result") return { result: await runner.emitToolResult(event) };
    // The checkout may itself lie under a path like the worker's home, and must keep its name.
    const pairs: Pair[] = [[checkout, checkout]];
    if (workerHome.length > 1) pairs.push([workerHome, homedir()]);
    const asked = event.input as Record<string, unknown>;
    const shown = translator(pairs, true)(asked);
    const input = structuredClone(shown);
    const result = await runner.emitToolCall({ ...event, input });
    if (isDeepStrictEqual(input, shown)) return { result };
    const back = translator(reversed(pairs), true);
    for (const [key, value] of Object.entries(input)) {
      input[key] = isDeepStrictEqual(value, shown[key]) ? asked[key] : value && back(value);
    }
    return { result, input };
  }

  async close(): Promise<void> {
    const session = this.#session;
    this.#link.receive({ type: "stop" });
    this.#session = undefined;
    if (session) await announceShutdown(session).finally(() => session.dispose());
  }
}
