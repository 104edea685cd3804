import type { AgentTool } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { OfferedDirectory } from "../presets/offers.ts";
import type { TreeTool } from "./tool.ts";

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

  plug(attachment: Attachment): void {
    this.#current = attachment;
    this.#next.resolve(attachment);
    attachment.signal.addEventListener("abort", () => {
      this.#current = undefined;
      this.#next = Promise.withResolvers();
    });
  }
}
