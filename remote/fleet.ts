import type { Queue } from "bullmq";
import { waitAtMost } from "../system/deadline.ts";
import { PREFIX, QUEUE, type Ticket } from "./protocol.ts";
import { type Connection, connect } from "./redis.ts";

/** How long a count of the workers is reused, so that agents that are queued together share one query. */
const FRESH_MS = 500;
const ANSWER_MS = 3000;

/** The root's view of the queue and of the workers on it. */
export class Fleet {
  readonly connection: Connection;
  readonly #queue: Queue<Ticket>;
  #counted?: { at: number; workers: Promise<number | undefined> };

  private constructor(connection: Connection) {
    this.connection = connection;
    this.#queue = new connection.bullmq.Queue<Ticket>(QUEUE, {
      connection: connection.redis,
      prefix: PREFIX,
      streams: { events: { maxLen: 100 } },
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
    }).on("error", () => {});
  }

  static async connect(): Promise<Fleet> {
    return new Fleet(await connect());
  }

  /** Throws unless a worker could take an agent, now or once it has room. */
  async check(): Promise<void> {
    const { address } = this.connection;
    // A cached count is trusted only if it found workers.
    const workers = (await this.#workers()) || (await this.#workers(0));
    if (workers === undefined) throw new Error(`The Redis at ${address} (TEAM_REDIS_URL) does not answer.`);
    if (workers > 0) return;
    throw new Error(
      `No worker is connected to the Redis at ${address}. Start one with: npx pi-supervisor-tree worker --concurrency 4`,
    );
  }

  async whyWaiting(): Promise<string> {
    const workers = await this.#workers();
    if (workers === undefined) return `the Redis at ${this.connection.address} does not answer`;
    if (workers === 0) return "no worker is connected";
    return workers === 1 ? "the worker is busy" : `all ${workers} workers are busy`;
  }

  /** Safe to repeat, and it must be repeated until a worker answers: Redis may have lost the job. */
  async offer(run: string, name: string, ticket: Ticket): Promise<void> {
    await this.#queue.add(name, ticket, { jobId: run });
  }

  async retract(run: string): Promise<void> {
    await this.#queue.remove(run).catch(() => {});
  }

  async close(): Promise<void> {
    await this.#queue.close().catch(() => {});
    this.connection.redis.disconnect();
  }

  /** Counts the workers on our Redis database. BullMQ lists those of every database. */
  async #count(): Promise<number> {
    const own = String(this.connection.options.db);
    return (await this.#queue.getWorkers()).filter(({ db = own }) => db === own).length;
  }

  #workers(freshMs = FRESH_MS): Promise<number | undefined> {
    const at = Date.now();
    if (!this.#counted || at - this.#counted.at >= freshMs) {
      const counting = this.#count().catch(() => undefined);
      this.#counted = { at, workers: waitAtMost(counting, ANSWER_MS, { ref: false }) };
    }
    return this.#counted.workers;
  }
}
