import { setTimeout as sleep } from "node:timers/promises";
import type { AgentTool, AgentToolResult } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { plain } from "../format.ts";
import type { OfferedDirectory } from "../presets/offers.ts";
import type { HostTool } from "../session/launch.ts";
import type { TreeAgent } from "./config.ts";

/** How long after a start or a reload MCP servers are waited for. */
const CONNECT_MS = 10_000;
const POLL_MS = 25;

/** Who has a tool: the main conversation and agents that may spawn, only children, or only the main conversation. */
export type Audience = "parents" | "children" | "main";

/** One of this package's tools, ready to run for a caller at any depth. */
export interface OwnTool {
  name: string;
  audience: Audience;
  declaration: HostTool;
  run(args: unknown, call: OwnToolCall): Promise<AgentToolResult<unknown>>;
}

export interface OwnToolCall {
  caller: TreeAgent;
  callId: string;
  signal?: AbortSignal;
  onUpdate?: (partial: AgentToolResult<unknown>) => void;
}

/** One load of the extension. `/reload` replaces it while the agents run on. */
export interface Attachment {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  /** Aborts just before `pi` and `ctx` go stale. */
  signal: AbortSignal;
  /** Resolves once every extension has started. */
  started: Promise<void>;
  /** Aborts before the first extension shuts down. */
  ending: AbortSignal;
  tools: OwnTool[];
  /** The main conversation's tools, ready to run. */
  runnable: () => readonly AgentTool[];
  offered: () => OfferedDirectory[];
}

/** The only way to pi, so that nothing can hold on to a stale context. */
export class PiConnection {
  hasScriptFailed = false;
  #current?: Attachment;
  #connectedAt = 0;
  #next = Promise.withResolvers<Attachment>();
  #started = Promise.withResolvers<Attachment>();

  /** Undefined during a reload, and after the session has closed. */
  get current(): Attachment | undefined {
    return this.#current;
  }

  /** The current attachment, for code that pi itself calls, such as a command. Throws if there is none. */
  get now(): Attachment {
    if (!this.#current) throw new Error("pi is reloading or closing this session. Try again.");
    return this.#current;
  }

  /** The current attachment, once any reload is over. */
  async ready(): Promise<Attachment> {
    while (!this.#current) await this.#next.promise;
    return this.#current;
  }

  /** Like `ready`, but also waits until all extensions run: a guard that is not running may let anything pass. */
  async withExtensions(): Promise<Attachment> {
    for (;;) {
      const attachment = await this.#started.promise;
      if (!attachment.ending.aborted) return attachment;
    }
  }

  /**
   * Also waits for MCP servers that are still connecting: those of the tools that an agent is about to use, or else
   * all. Only the former waits for extensions, since one of those may create an agent as it starts.
   */
  async withMcpServers(tools?: string[]): Promise<Attachment> {
    const wanted = tools?.filter((name) => name.startsWith("mcp__"));
    for (; ; await sleep(POLL_MS)) {
      const attachment = await (tools ? this.withExtensions() : this.ready());
      const { pi } = attachment;
      if (wanted?.length === 0 || performance.now() - this.#connectedAt > CONNECT_MS) return attachment;
      const known = new Set(wanted && pi.getAllTools().map(({ name }) => name));
      if (wanted ? wanted.every((name) => known.has(name)) : pi.getPendingNamespaces().length === 0) return attachment;
    }
  }

  warn(message: string): void {
    const ctx = this.#current?.ctx;
    if (ctx?.hasUI) ctx.ui.notify(plain(message), "warning");
    else process.stderr.write(`${plain(message)}\n`);
  }

  /** A command has failed. A script exits with 1 and skips its later arguments, which may have relied on the command. */
  fail(message: string): void {
    this.warn(message);
    if (!this.#current || this.#current.ctx.hasUI) return;
    process.exitCode = 1;
    this.hasScriptFailed = true;
    this.#current.pi.on("input", () => ({ action: "handled" }));
  }

  connect(attachment: Attachment): void {
    this.#connectedAt = performance.now();
    this.#current = attachment;
    this.#next.resolve(attachment);
    void attachment.started.then(() => this.#open(attachment));
    attachment.signal.addEventListener("abort", () => {
      this.#current = undefined;
      this.#next = Promise.withResolvers();
    });
  }

  #open(attachment: Attachment): void {
    if (attachment.ending.aborted) return;
    this.#started.resolve(attachment);
    attachment.ending.addEventListener("abort", () => (this.#started = Promise.withResolvers()));
  }
}
