import { randomUUID } from "node:crypto";
import { realpathSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Exit, Facts } from "../domain.ts";
import type { Down, Start, Up } from "../supervisor/runner.ts";
import type { Worktree } from "../workspace/record.ts";
import { messageOf, oneLine } from "../format.ts";
import { Deltas } from "../session/deltas.ts";
import type { Launch } from "../session/launch.ts";
import { waitAtMost } from "../system/deadline.ts";
import type { Applied } from "../workspace/apply.ts";
import { applyProgram } from "../workspace/command.ts";
import { Channel } from "./channel.ts";
import type { Fleet } from "./fleet.ts";
import { HomePaths } from "./home-paths.ts";
import { Mirror } from "./mirror.ts";
import { packed } from "./portable.ts";
import type { ApplyOrder, Assignment, ToRoot, ToWorker } from "./protocol.ts";
import { Sequence } from "./sequence.ts";

/** A run that has not started after this long is shown as queued. The reason is then checked every `POLL_MS`. */
const SHOW_QUEUED_AFTER_MS = 250;
const POLL_MS = 1000;
/** How long a stopped run may take to save its last files, while its worker is alive. */
const LAST_SAVE_MS = 30_000;
/** How long a git remote or a Redis that hangs may hold up the result. */
const TIDY_MS = 10_000;

export interface DispatchOptions {
  fleet(): Promise<Fleet>;
  url(): Promise<string>;
  worktree: Worktree;
  leaseMs: number;
  /** The end of the agent's previous run, which may still be moving its worktree. */
  previous?: Promise<void>;
}

/** The facts that a worker may report. The others name directories on this machine, so a worker must not set them. */
const workersFacts = ({ sandbox, killed }: Facts): Facts => ({
  ...(sandbox && { sandbox }),
  ...(killed && { killed: killed.slice(0, 20).map((command) => oneLine(command)) }),
});

/** The root's end of one remote run. */
export class Dispatch {
  /** Resolves once the worktree has its last update, and nothing of the run is left in Redis or on the git remote. */
  readonly ended: Promise<void>;
  readonly #run = randomUUID();
  readonly #start: Start<Launch>;
  readonly #send: (message: Up) => void;
  readonly #options: DispatchOptions;
  readonly #exit = Promise.withResolvers<Exit>();
  readonly #claim = Promise.withResolvers<void>();
  readonly #deltas = new Deltas();
  readonly #inbound = new Sequence((error) => this.#fail("Its work could not be fetched", error));
  readonly #outbound = new Sequence((error) => this.#fail("Files could not be sent to it", error));
  readonly #orders = new Map<string, (result: Applied | { error: string }) => void>();
  #fleet?: Fleet;
  #mirror?: Mirror;
  #channel?: Channel<ToWorker, ToRoot>;
  #worker?: { name: string; home: HomePaths };
  #delay = "";
  #hasBegun = false;
  #isOver = false;
  #stoppedAt?: number;

  constructor(start: Start<Launch>, send: (message: Up) => void, options: DispatchOptions) {
    this.#start = start;
    this.#send = send;
    this.#options = options;
    this.ended = this.#live();
  }

  receive(message: Down): void {
    if (message.type !== "stop") return this.#forward(this.#worker?.home.toWorker(message) ?? message);
    this.#stoppedAt ??= Date.now();
    if (this.#hasBegun) this.#channel?.send(message);
    else this.#finish({ kind: "terminated" });
  }

  /** Tells the worker whether the agent is waiting, since a waiting agent does not count against its concurrency. */
  setWaiting(isWaiting: boolean): void {
    if (this.#hasBegun) this.#channel?.send({ type: "waiting", isWaiting });
  }

  /** Has the worker follow what was done to the worktree here, before the worker gets any later message. */
  sendFiles(): void {
    this.#outbound.add(async () => {
      const files = this.#isOver ? undefined : await this.#mirror?.republish();
      if (files) this.#channel?.send({ type: "files", ...files });
    });
  }

  /** Applies a branch to the agent's files on the worker. */
  async apply(branch: string, tip?: string): Promise<Applied> {
    const id = randomUUID();
    const answer = new Promise<Applied | { error: string }>((resolve) => this.#orders.set(id, resolve));
    this.#forward({ type: "apply", id, branch, tip });
    const result = await Promise.race([
      answer,
      this.#exit.promise.then(() => ({ error: "The parent's run has ended." })),
    ]);
    this.#orders.delete(id);
    if ("error" in result) throw new Error(result.error);
    return result;
  }

  async #live(): Promise<void> {
    const queued = this.#queue().catch((error: unknown) => this.#finish({ kind: "fatal", cause: messageOf(error) }));
    this.#send({ type: "exit", exit: await this.#exit.promise });
    await waitAtMost(this.#cleanUp(queued), TIDY_MS, { ref: false });
    this.#mirror?.close();
  }

  async #queue(): Promise<void> {
    await this.#options.previous;
    const [fleet, url] = await Promise.all([this.#options.fleet(), this.#options.url()]);
    this.#forward(await this.#prepare(fleet, url));
    if (this.#isOver) return;
    await this.#offer((this.#fleet = fleet));
    void this.#watch(fleet);
  }

  async #cleanUp(queued: Promise<void>): Promise<void> {
    await queued;
    await Promise.all([this.#channel?.close(), this.#inbound.close(), this.#outbound.close()]);
    await Promise.all([this.#fleet?.retract(this.#run), this.#mirror?.withdraw()]);
  }

  async #prepare({ connection }: Fleet, url: string): Promise<Assignment> {
    const { worktree, leaseMs } = this.#options;
    this.#channel = new Channel({
      connection,
      side: "root",
      run: this.#run,
      leaseMs,
      onFrame: (frame) => this.#inbound.add(() => this.#take(frame)),
      // A worker gives up on a root that was suspended. That is not the agent's fault, so the exit counts as planned.
      onEnd: (isPlanned) =>
        this.#inbound.add(() =>
          this.#finish({ kind: "transient", cause: `The worker ${this.#worker?.name} was lost.`, isPlanned }),
        ),
    });
    const code = await (this.#mirror = new Mirror(worktree, url, this.#run)).publish();
    const start = { ...this.#start, config: packed(this.#start.config, worktree) };
    const paths = { checkout: [realpathSync(worktree.dir), worktree.dir], apply: applyProgram() };
    return { type: "start", start, code, paths };
  }

  #offer(fleet: Fleet): Promise<void> {
    return fleet.offer(this.#run, this.#start.id, { leaseMs: this.#options.leaseMs }).catch(() => {});
  }

  async #watch(fleet: Fleet): Promise<void> {
    const pause = (ms: number): Promise<void> => sleep(ms, undefined, { ref: false });
    for (await pause(SHOW_QUEUED_AFTER_MS); !this.#isOver; await pause(POLL_MS)) {
      if (this.#stoppedAt && (this.#channel?.isQuiet || Date.now() - this.#stoppedAt > LAST_SAVE_MS)) {
        return this.#finish({ kind: "terminated" });
      }
      if (!this.#worker) void this.#offer(fleet);
      const why = this.#worker ? `${this.#worker.name} is fetching the code` : await fleet.whyWaiting();
      if (!this.#hasBegun) this.#showDelay(why);
    }
  }

  #showDelay(delay: string): void {
    if (delay !== this.#delay) this.#send({ type: "progress", progress: { delay: (this.#delay = delay) } });
  }

  /** Sends a message to the worker, once a worker has claimed the run. */
  #forward(message: Down | Assignment | ApplyOrder): void {
    this.#outbound.add(async () => {
      await this.#claim.promise;
      if (this.#isOver) return;
      const branches = await this.#mirror?.share(message);
      if (branches?.spans.length) this.#channel?.send({ type: "branches", ...branches });
      this.#channel?.send(message);
    });
  }

  async #take(sent: ToRoot): Promise<void> {
    if (this.#isOver) return;
    const frame = sent.type === "delta" ? this.#deltas.unpack(sent) : sent;
    if (frame.type === "claim") {
      this.#worker = { name: oneLine(frame.worker), home: new HomePaths(frame.home, this.#options.worktree.dir) };
      return this.#claim.resolve();
    }
    this.#hasBegun = true;
    this.#showDelay("");
    if (frame.type === "checkpoint") return this.#mirror?.advance(frame);
    if (frame.type === "applied") return this.#orders.get(frame.id)?.(frame.result);
    if (frame.type === "exit") return this.#finish(frame.exit);
    if (frame.type === "noted") return this.#send({ type: "noted", facts: workersFacts(frame.facts) });
    this.#send(this.#worker?.home.toRoot(frame) ?? frame);
  }

  #fail(what: string, error: unknown): void {
    this.#finish({ kind: "transient", cause: `${what}: ${messageOf(error)}` });
  }

  #finish(exit: Exit): void {
    this.#isOver = true;
    this.#claim.resolve();
    this.#exit.resolve(exit);
  }
}
