import { setTimeout as sleep } from "node:timers/promises";
import type { AgentTool } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { OfferedDirectory } from "../presets/offers.ts";
import type { TreeTool } from "./tool.ts";

/** How long after a start or a reload MCP servers are waited for. */
const CONNECT_MS = 10_000;
const POLL_MS = 25;

/** One load of the extension. `/reload` replaces it while the agents run on. */
export interface Attachment {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  /** Aborts just before `pi` and `ctx` go stale. */
  signal: AbortSignal;
  tools: TreeTool[];
  /** The main conversation's tools, ready to run. */
  runnable: () => readonly AgentTool[];
  offered: () => OfferedDirectory[];
}

/** The only way to pi, so that nothing can hold on to a stale context. */
export class Socket {
  #current?: Attachment;
  #pluggedAt = 0;
  #next = Promise.withResolvers<Attachment>();

  /** Undefined during a reload, and after the session has closed. */
  get current(): Attachment | undefined {
    return this.#current;
  }

  /** For code that runs on pi's behalf, such as a command, when it must be there. */
  get now(): Attachment {
    if (!this.#current) throw new Error("pi is reloading or closing this session. Try again.");
    return this.#current;
  }

  /** Waits out a reload. */
  async ready(): Promise<Attachment> {
    while (!this.#current) await this.#next.promise;
    return this.#current;
  }

  /** Also waits for MCP servers that are still connecting: those of these tools, or else all. */
  async connected(tools?: string[]): Promise<Attachment> {
    const wanted = tools?.filter((name) => name.startsWith("mcp__"));
    for (; ; await sleep(POLL_MS)) {
      const attachment = await this.ready();
      const { pi } = attachment;
      if (wanted?.length === 0 || performance.now() - this.#pluggedAt > CONNECT_MS) return attachment;
      const known = new Set(wanted && pi.getAllTools().map(({ name }) => name));
      if (wanted ? wanted.every((name) => known.has(name)) : pi.getPendingNamespaces().length === 0) return attachment;
    }
  }

  plug(attachment: Attachment): void {
    this.#pluggedAt = performance.now();
    this.#current = attachment;
    this.#next.resolve(attachment);
    attachment.signal.addEventListener("abort", () => {
      this.#current = undefined;
      this.#next = Promise.withResolvers();
    });
  }
}
