import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Down, Exit, Up } from "../domain.ts";
import { labelOf, messageOf } from "../format.ts";
import { type ChildEnvironment, childRunner } from "../session/child.ts";
import type { Detail, Launch } from "../session/launch.ts";
import type { Span } from "../workspace/branch.ts";
import { applyProgram } from "../workspace/command.ts";
import { Channel } from "./channel.ts";
import { Clone } from "./clone.ts";
import { guardRelay } from "./guards.ts";
import { type Pair, reversed, translator } from "./paths.ts";
import { type Machine, unpacked } from "./portable.ts";
import type { Assignment, Ticket, ToRoot, ToWorker } from "./protocol.ts";
import type { Connection } from "./redis.ts";
import { Sequence } from "./sequence.ts";

const READING_TOOLS = new Set(["read", "grep", "find", "ls"]);
/** Live output repeats all of itself with each update, so a long reply is updated less often. */
const LIVE_BYTES_PER_SECOND = 250_000;

/** What a worker gives each of its jobs. */
export interface Workshop extends ChildEnvironment, Machine {
  name: string;
  connection: Connection;
  folders: { cache: string; runs: string };
  log(text: string): void;
  /** A job has begun or ceased to wait. */
  onWaiting(): void;
}

/** The worker's end of one remote run. */
export class Job {
  /** Resolves once the root has all of the run or is gone, and its processes and files are gone too. */
  readonly ended: Promise<void>;
  isWaiting = false;
  readonly #run: string;
  readonly #shop: Workshop;
  readonly #channel: Channel<ToRoot, ToWorker>;
  readonly #closed = Promise.withResolvers<void>();
  readonly #inbound = new Sequence((error) => this.#abandon("could not get the code", error));
  readonly #outbound = new Sequence((error) => this.#abandon("could not push its work", error));
  #label?: string;
  #clone?: Clone;
  #spans: Span[] = [];
  #child?: { down(message: Down): void; exited: Promise<void> };
  /** Why the worker itself ended the run. */
  #cause?: string;
  #isPlanned = false;
  #isStopped = false;

  constructor(run: string, { leaseMs }: Ticket, shop: Workshop) {
    this.#run = run;
    this.#shop = shop;
    this.#channel = new Channel({
      connection: shop.connection,
      side: "worker",
      run,
      leaseMs,
      onFrame: (frame) => this.#take(frame),
      onSilence: () => this.giveUp("lost touch with the root"),
      onEnd: () => this.#closed.resolve(),
    });
    this.#channel.send({ type: "claim", worker: shop.name, home: homedir() });
    this.ended = this.#closed.promise.then(() => this.#tidy());
  }

  /** Stops the agent and saves its work, for the root to resume it elsewhere. */
  giveUp(why: string, isPlanned = false): void {
    if (this.#isStopped) return;
    this.#cause = `The worker ${this.#shop.name} ${why}.`;
    this.#isPlanned = isPlanned;
    this.#stop();
  }

  #stop(): void {
    if (this.#isStopped) return;
    this.#isStopped = true;
    if (this.#child) this.#child.down({ type: "stop" });
    else this.#exit({ kind: "terminated" });
  }

  #abandon(what: string, error: unknown): void {
    this.#cause = `The worker ${this.#shop.name} ${what}: ${messageOf(error)}`;
    this.#isPlanned = false;
    if (this.#child) this.#exit({ kind: "terminated" });
    this.#stop();
  }

  #exit(exit: Exit): void {
    const cause = exit.kind === "terminated" && this.#cause;
    const told: Exit = cause ? { ...exit, kind: "transient", cause, isPlanned: this.#isPlanned } : exit;
    if (this.#label) this.#shop.log(`${this.#label} ended: ${[told.kind, told.cause].filter(Boolean).join(". ")}`);
    this.#label = undefined;
    this.#channel.send({ type: "exit", exit: told });
  }

  #take(frame: ToWorker): void {
    if (frame.type === "stop") return this.#stop();
    if (frame.type === "waiting") {
      this.isWaiting = frame.isWaiting;
      return this.#shop.onWaiting();
    }
    this.#inbound.add(async () => {
      if (frame.type === "start") return this.#begin(frame);
      if (frame.type !== "branches") return this.#child?.down(frame);
      if (this.#clone) await this.#clone.receive(frame.spans);
      else this.#spans = frame.spans;
    });
  }

  async #begin({ start, code, paths, guarded }: Assignment): Promise<void> {
    const shop = this.#shop;
    this.#label = labelOf(start);
    shop.log(`${this.#label} ${start.resume ? "resumes" : "starts"} on ${start.model}, branch ${code.branch}`);
    const clone = new Clone(code, { cache: shop.folders.cache, run: join(shop.folders.runs, this.#run) });
    await (this.#clone = clone).open();
    if (this.#spans.length > 0) await clone.receive(this.#spans);

    // The root, its guards and the transcript know only the root's paths, and the agent only this machine's.
    const pairs: Pair[] = [...paths.checkout.map((path): Pair => [path, clone.dir]), [paths.apply, applyProgram()]];
    const { password } = shop.connection.options;
    const secrets = password ? [password, encodeURIComponent(password)].map((text): Pair => [`:${text}@`, ":…@"]) : [];
    const [inward, outward] = [translator(pairs), translator([...reversed(pairs), ...secrets])];
    const { config, ...rest } = inward(start);
    await mkdir(config.cwd, { recursive: true });
    if (this.#isStopped) return;

    const exited = Promise.withResolvers<void>();
    const report = this.#reporter(clone, config, `Work of the agent ${start.name}`);
    const runner = childRunner({ ...shop, extensions: (link) => [guardRelay(link, guarded)] });
    const down = runner({ ...rest, config: unpacked(config, shop) }, (message) => {
      if (message.type === "exit") exited.resolve();
      report(outward(message));
    });
    this.#child = { down: (message) => down(inward(message)), exited: exited.promise };
  }

  /** Sends the child's messages on in order, but a commit goes ahead of each that may speak of changed files. */
  #reporter(clone: Clone, { cwd, contract, hostTools }: Launch, title: string): (message: Up) => void {
    const keep = contract?.output ? [resolve(cwd, contract.output)] : [];
    const writes = (tool: string): boolean => !READING_TOOLS.has(tool) && !hostTools.some(({ name }) => name === tool);
    let mayHaveWritten = false;
    let checkpoints = 0;
    let quietUntil = 0;
    return (message) => {
      if (isLive(message)) {
        if (Date.now() < quietUntil - 1000) return;
        quietUntil = Math.max(quietUntil, Date.now()) + (1000 * JSON.stringify(message).length) / LIVE_BYTES_PER_SECOND;
      }
      if (message.type === "call" && message.name === "vet") mayHaveWritten ||= writes(toolOf(message));
      const due = mayHaveWritten && needsFiles(message) ? checkpoints + 1 : 0;
      this.#outbound.add(async () => {
        if (checkpoints < due) {
          checkpoints++;
          const commit = await clone.checkpoint(title, keep);
          if (commit) this.#channel.send({ type: "checkpoint", commit });
        }
        if (message.type === "exit") this.#exit(message.exit);
        else this.#channel.send(message);
      });
    };
  }

  async #tidy(): Promise<void> {
    if (this.#label) this.#shop.log(`${this.#label} ended: the root is gone, or has given this run up`);
    this.#label = undefined;
    const quiet = Promise.all([this.#inbound.close(), this.#outbound.close()]);
    this.#stop();
    await Promise.all([quiet, this.#child?.exited]);
    await this.#clone?.remove();
  }
}

const toolOf = (call: Extract<Up, { type: "call" }>): string => (call.args as { name: string }).name;

function isLive(message: Up): boolean {
  const detail = message.type === "detail" ? (message.detail as Detail) : undefined;
  return detail?.kind === "reply" || (detail?.kind === "tool" && detail.isError === undefined);
}

/** A tool's result describes files, a new agent starts from them, and an exit leaves them behind. */
function needsFiles(message: Up): boolean {
  if (message.type === "call") return message.name === "tool" && toolOf(message) === "create_agent";
  if (message.type !== "detail") return message.type === "exit";
  const detail = message.detail as Detail;
  return (
    detail.kind === "entries" &&
    detail.entries.some((entry) => entry.type === "message" && entry.message.role === "toolResult")
  );
}
