import {
  type Extension,
  ModelRegistry,
  type ModelRuntime,
  SessionManager,
  withFileMutationQueue,
} from "@earendil-works/pi-coding-agent";
import type { Down, Start, Up } from "../../supervisor/runner.ts";
import { RequestGate } from "../../session/requests/gate.ts";
import type { CallHost, Launch } from "../../session/launch.ts";
import type { OpenSession } from "../../session/open.ts";
import { announceShutdown, muteExtensions } from "../../session/pi-private.ts";
import { ToolReceipts } from "../../session/receipts.ts";
import { Link } from "../../supervisor/link.ts";
import { lazily } from "../../system/lazy.ts";
import { notActing } from "./acting.ts";
import { OpenCalls } from "./open-calls.ts";

/** The host's requests get negative numbers, so that they cannot collide with the runner's in the same run. */
const negated = <Message extends Up | Down>(message: Message): Message =>
  "request" in message && message.request ? { ...message, request: -message.request } : message;

/** The part of one run that takes place in the host, whichever runner the agent has. */
export class HostSide {
  readonly openCalls = new OpenCalls();
  readonly #models: ModelRuntime;
  readonly #locks = new Map<string, () => void>();
  readonly #openLink: () => Link;
  #link?: Link;
  #isStopped = false;
  #gate?: RequestGate;
  #standIn?: OpenSession;

  constructor(start: Start, send: (message: Up) => void, models: ModelRuntime) {
    this.#openLink = () => new Link(start, (message) => notActing(() => send(negated(message))));
    this.#models = models;
  }

  /** Opened on first use: most runs never need it, and stopping a link costs more than the rest of closing. */
  get link(): Link {
    this.#link ??= this.#openLink();
    if (this.#isStopped) this.#link.receive({ type: "stop" });
    return this.#link;
  }

  /** The gate for model requests that extensions make for the agent, so that they count against its budget. */
  get gate(): RequestGate {
    return (this.#gate ??= new RequestGate(this.#models, this.link, "", true));
  }

  get modelRegistry(): ModelRegistry {
    return new ModelRegistry(this.gate.runtime);
  }

  /** A remote agent's own extensions, which cannot load on its worker. */
  get extensions(): Extension[] {
    return this.#standIn?.ownExtensions ?? [];
  }

  /** Handles a message that concerns this side. Returns true if the runner must not get it too. */
  takes(message: Down): boolean {
    const isOwn = "request" in message && message.request < 0;
    if (isOwn) this.link.receive(negated(message));
    else if (message.type === "stop") this.#stop();
    return isOwn;
  }

  /**
   * Loads a remote agent's extensions here, in a session that never takes a turn. Returns the tools that they leave
   * active.
   */
  async standIn({ id, name, model, config }: Start<Launch>): Promise<string[]> {
    const call: CallHost = (...args) => this.link.call(...args);
    const { openSession } = await lazily(() => import("../../session/open.ts"));
    const opened = await openSession({
      launch: config,
      agent: { id, name },
      model,
      modelRuntime: this.gate.runtime,
      sessionManager: SessionManager.inMemory(config.cwd),
      call,
      receipts: new ToolReceipts(),
      isShared: true,
    });
    muteExtensions(opened.session);
    this.#standIn = opened;
    await opened.bind();
    return opened.session.getActiveToolNames();
  }

  /** Resolves once the call has its turn in pi's queue for the file, which local agents and the main conversation use. */
  lock(callId: string, path: string): Promise<void> {
    const released = Promise.withResolvers<void>();
    this.#locks.set(callId, released.resolve);
    return new Promise((resolve, reject) => {
      const hold = (): Promise<void> => {
        resolve();
        return released.promise;
      };
      withFileMutationQueue(path, hold).catch(reject);
    });
  }

  unlock(callId: string): void {
    this.#locks.get(callId)?.();
    this.#locks.delete(callId);
  }

  close(): void {
    this.openCalls.endAll();
    for (const callId of this.#locks.keys()) this.unlock(callId);
    this.#stop();
    const session = this.#standIn?.session;
    if (session) void announceShutdown(session).finally(() => session.dispose());
  }

  #stop(): void {
    this.#isStopped = true;
    this.#link?.receive({ type: "stop" });
  }
}
