import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Exit } from "../domain.ts";
import type { Down } from "../supervisor/runner.ts";
import { labelOf, messageOf } from "../format.ts";
import { type ChildEnvironment, childRunner } from "../session/child.ts";
import { prepareClone } from "../session/confinement/setup.ts";
import { WorkerShell } from "../session/shell.ts";
import { Deltas } from "../session/deltas.ts";
import type { Reaper } from "../system/reaper.ts";
import { applyProgram } from "../workspace/command.ts";
import { Channel } from "./channel.ts";
import { Clone } from "./clone.ts";
import { hiddenUrls } from "./environment.ts";
import { censor } from "./censor.ts";
import { type Pair, reversed, translator } from "./paths.ts";
import { type Machine, unpacked } from "./portable.ts";
import type { ApplyOrder, Assignment, Branches, Ticket, ToRoot, ToWorker } from "./protocol.ts";
import type { Connection } from "./redis.ts";
import { reporter } from "./report.ts";
import { Sequence } from "./sequence.ts";

/** What a worker gives each of its jobs. */
export interface WorkerContext extends ChildEnvironment, Machine {
  name: string;
  reaper: Reaper;
  connection: Connection;
  folders: { cache: string; runs: string };
  log(text: string): void;
  /** Called when a job starts or stops waiting. */
  onWaiting(): void;
}

/** The worker's end of one remote run. */
export class Job {
  /** Resolves once the root has received the whole run or is gone, and the run's processes and files are removed. */
  readonly ended: Promise<void>;
  isWaiting = false;
  readonly #run: string;
  readonly #worker: WorkerContext;
  readonly #channel: Channel<ToRoot, ToWorker>;
  readonly #closed = Promise.withResolvers<void>();
  readonly #inbound = new Sequence((error) => this.#abandon("could not get the code", error));
  readonly #outbound = new Sequence((error) => this.#abandon("could not push its work", error));
  #label?: string;
  #name = "";
  #clone?: Clone;
  /** Branches that arrived before the assignment, kept until the clone exists. */
  #branches?: Branches;
  #child?: { down(message: Down): void; exited: Promise<void> };
  /** Why the worker itself ended the run. */
  #cause?: string;
  #isPlanned = false;
  readonly #stopped = new AbortController();

  constructor(run: string, { leaseMs }: Ticket, worker: WorkerContext) {
    this.#run = run;
    this.#worker = worker;
    this.#channel = new Channel({
      connection: worker.connection,
      side: "worker",
      run,
      leaseMs,
      onFrame: (frame) => this.#take(frame),
      // Silence before the assignment counts as a failure, so that one that never arrives is not sent again forever.
      onSilence: () => this.giveUp("lost touch with the root", this.#child !== undefined),
      onEnd: () => this.#closed.resolve(),
    });
    this.#channel.send({ type: "claim", worker: worker.name, home: homedir() });
    this.ended = this.#closed.promise.then(() => this.#cleanUp());
  }

  get #isStopped(): boolean {
    return this.#stopped.signal.aborted;
  }

  /** Stops the agent and saves its work, for the root to resume it elsewhere. */
  giveUp(why: string, isPlanned: boolean): void {
    if (this.#isStopped) return;
    this.#cause = `The worker ${this.#worker.name} ${why}.`;
    this.#isPlanned = isPlanned;
    this.#stop();
  }

  #stop(): void {
    if (this.#isStopped) return;
    this.#stopped.abort();
    if (this.#child) this.#child.down({ type: "stop" });
    else this.#exit({ kind: "terminated" });
  }

  #abandon(what: string, error: unknown): void {
    this.#cause = `The worker ${this.#worker.name} ${what}: ${messageOf(error)}`;
    this.#isPlanned = false;
    if (this.#child) this.#exit({ kind: "terminated" });
    this.#stop();
  }

  #exit(exit: Exit): void {
    const cause = exit.kind === "terminated" && this.#cause;
    const told: Exit = cause ? { ...exit, kind: "transient", cause, isPlanned: this.#isPlanned } : exit;
    if (this.#label) this.#worker.log(`${this.#label} ended: ${[told.kind, told.cause].filter(Boolean).join(". ")}`);
    this.#label = undefined;
    // Name the worker, since a fatal error such as an unknown model or a missing key is a problem of this machine.
    if (told.kind === "fatal") told.cause = `On the worker ${this.#worker.name}: ${told.cause}`;
    this.#channel.send({ type: "exit", exit: told });
  }

  #take(frame: ToWorker): void {
    if (frame.type === "stop") return this.#stop();
    if (frame.type === "waiting") {
      this.isWaiting = frame.isWaiting;
      return this.#worker.onWaiting();
    }
    this.#inbound.add(async () => {
      if (frame.type === "start") return this.#begin(frame);
      if (frame.type === "files") return this.#clone?.follow(frame);
      if (frame.type === "apply") return this.#outbound.add(() => this.#apply(frame));
      if (frame.type !== "branches") return this.#child?.down(frame);
      if (this.#clone) await this.#clone.receive(frame);
      else this.#branches = frame;
    });
  }

  async #begin({ start, code, paths }: Assignment): Promise<void> {
    const worker = this.#worker;
    this.#label = labelOf(start);
    this.#name = start.name;
    worker.log(`${this.#label} ${start.resume ? "resumes" : "starts"} on ${start.model}, branch ${code.branch}`);
    const clone = new Clone(code, { cache: worker.folders.cache, run: join(worker.folders.runs, this.#run) });
    await (this.#clone = clone).open();
    if (this.#branches) await clone.receive(this.#branches);

    // The root, its guards and the transcript know only the root's paths, and the agent only this machine's.
    const pairs: Pair[] = [...paths.checkout.map((path): Pair => [path, clone.dir]), [paths.apply, applyProgram()]];
    const [inward, outward] = [translator(pairs), translator([...reversed(pairs), ...hiddenUrls()])];
    const { config, ...rest } = inward(start);
    await mkdir(config.cwd, { recursive: true });
    if (this.#isStopped) return;

    const exited = Promise.withResolvers<void>();
    const deltas = new Deltas();
    const report = reporter({
      launch: config,
      steps: this.#outbound,
      checkpoint: (keep) => this.#checkpoint(inward(keep)),
      send: (message) =>
        message.type === "exit" ? this.#exit(message.exit) : this.#channel.send(deltas.pack(message)),
    });
    const launch = unpacked(config, worker);
    const site = {
      reaper: worker.reaper,
      shellPath: worker.settings.shellPath,
      send: report,
      signal: this.#stopped.signal,
    };
    try {
      await prepareClone(launch, site);
    } catch (error) {
      return this.#isStopped ? undefined : this.#exit({ kind: "fatal", cause: messageOf(error) });
    }
    if (this.#isStopped) return;
    const runner = childRunner({ ...worker, extensions: () => [censor()] });
    const down = runner({ ...rest, config: launch }, (message) => {
      if (message.type === "exit") exited.resolve();
      report(outward(message));
    });
    const shell = new WorkerShell(launch, (message) => report(outward(message)), this.#stopped.signal);
    const take = (message: Down): void => (message.type === "detail" ? shell.take(message.detail) : down(message));
    this.#child = { down: (message) => take(inward(message)), exited: exited.promise };
  }

  async #checkpoint(written: string[] = []): Promise<void> {
    const saved = await this.#clone?.checkpoint(`Work of the agent ${this.#name}`, written);
    if (saved) this.#channel.send({ type: "checkpoint", ...saved });
  }

  /** The root hears of a landing only once the root has the files too. */
  async #apply(order: ApplyOrder): Promise<void> {
    await this.#checkpoint();
    const result = await this.#clone?.apply(order).catch((error: unknown) => ({ error: messageOf(error) }));
    await this.#checkpoint();
    if (result) this.#channel.send({ type: "applied", id: order.id, result });
  }

  async #cleanUp(): Promise<void> {
    if (this.#label) this.#worker.log(`${this.#label} ended: the root is gone, or has given this run up`);
    this.#label = undefined;
    const quiet = Promise.all([this.#inbound.close(), this.#outbound.close()]);
    this.#stop();
    await Promise.all([quiet, this.#child?.exited]);
    await this.#clone?.remove();
  }
}
