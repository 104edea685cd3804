import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { nanoid } from "nanoid";
import { PREFIX } from "./protocol.ts";
import type { Connection } from "./redis.ts";

const BLOCK_MS = 5000;
const RETRY_MS = 200;

interface Packet<Frame> {
  from: string;
  to?: string;
  /** The sequence number of the first frame. A packet without frames is a heartbeat. */
  first: number;
  frames: Frame[];
  /** How many frames the sender has received, and whether it has seen a gap after them. */
  received: number;
  hasGap?: boolean;
  isLast?: boolean;
}

export interface ChannelOptions<In> {
  connection: Connection;
  side: "root" | "worker";
  run: string;
  leaseMs: number;
  onFrame(frame: In): void;
  /** Nothing has come for a lease, for whatever reason. */
  onSilence?(): void;
  /**
   * The other end has closed, or was silent for a lease while Redis was up. `wasAsleep`: this machine was just
   * suspended.
   */
  onEnd(wasAsleep: boolean): void;
}

/**
 * One end of a run's two streams. Frames arrive once and in order even if Redis loses its data, since each end keeps
 * what the other has not confirmed. Only the root creates the stream that a worker writes to, and deletes it when the
 * run ends, which fences off a stale worker.
 */
export class Channel<Out, In> {
  readonly #options: ChannelOptions<In>;
  readonly #redis: Redis;
  readonly #reader: Redis;
  readonly #keys: { in: string; out: string };
  readonly #name = nanoid();
  readonly #beatMs: number;
  readonly #timer: NodeJS.Timeout;
  readonly #unconfirmed: Out[] = [];
  #confirmed = 0;
  #written = 0;
  #received = 0;
  #hasGap = false;
  #peer?: string;
  #heardAt = Date.now();
  /** Counted in beats, so that neither an outage nor this machine's own sleep is held against the other end. */
  #silentMs = 0;
  #beatAt = Date.now();
  #wokeAt = -Infinity;
  #isClosed = false;

  constructor(options: ChannelOptions<In>) {
    const [up, down] = [`${PREFIX}:run:${options.run}:up`, `${PREFIX}:run:${options.run}:down`];
    this.#options = options;
    this.#redis = options.connection.redis;
    this.#reader = options.connection.openReader();
    this.#keys = this.#isRoot ? { in: up, out: down } : { in: down, out: up };
    this.#beatMs = Math.min(1000, options.leaseMs / 5);
    this.#timer = setInterval(() => this.#beat(), this.#beatMs);
    if (this.#isRoot) this.#beat();
    void this.#read();
  }

  /** Whether the other end has missed a few beats. */
  get isQuiet(): boolean {
    return Date.now() - this.#heardAt > 3 * this.#beatMs;
  }

  get #isRoot(): boolean {
    return this.#options.side === "root";
  }

  get #sent(): number {
    return this.#confirmed + this.#unconfirmed.length;
  }

  send(frame: Out): void {
    if (this.#written === this.#sent) queueMicrotask(() => this.#write());
    this.#unconfirmed.push(frame);
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    // A worker that is still listening gets a last packet, and then deletes the downward stream itself.
    const isHeard = this.#peer !== undefined && !this.isQuiet;
    if (this.#isRoot && isHeard) this.#write({ isLast: true });
    this.#isClosed = true;
    clearInterval(this.#timer);
    this.#reader.disconnect();
    if (this.#isRoot) await this.#redis.del(this.#keys.in, ...(isHeard ? [] : [this.#keys.out])).catch(() => {});
  }

  #beat(): void {
    const { leaseMs } = this.#options;
    if (Date.now() - this.#beatAt > leaseMs - this.#beatMs) this.#wokeAt = Date.now();
    this.#beatAt = Date.now();
    if (this.#isRoot) this.#append(this.#keys.in, "");
    this.#write({ hasGap: this.#hasGap });
    if (this.#isRoot && !this.#peer) return;
    if (Date.now() - this.#heardAt > leaseMs) this.#options.onSilence?.();
    this.#silentMs = this.#redis.status === "ready" ? this.#silentMs + this.#beatMs : 0;
    if (this.#silentMs > leaseMs) this.#end();
  }

  /** A write that fails shows as a gap at the other end. */
  #write(flags?: Pick<Packet<Out>, "hasGap" | "isLast">): void {
    if (this.#isClosed) return;
    const first = Math.max(this.#written, this.#confirmed);
    const frames = this.#unconfirmed.slice(first - this.#confirmed);
    const packet: Packet<Out> = { from: this.#name, to: this.#peer, first, frames, received: this.#received, ...flags };
    this.#written = this.#sent;
    if (this.#isRoot) return this.#append(this.#keys.out, JSON.stringify(packet));
    this.#redis.xadd(this.#keys.out, "NOMKSTREAM", "*", "packet", JSON.stringify(packet)).then(
      // Once the root has answered, a missing stream may only mean that Redis has lost it.
      (id) => id === null && !this.#peer && this.#end(),
      () => {},
    );
  }

  /** Appends to a stream and renews its expiry, so that the streams of a dead root do not stay forever. */
  #append(key: string, text: string): void {
    // Until a worker comes there are only heartbeats, which nobody reads.
    const trim = this.#peer ? [] : ["MAXLEN", 100];
    const writes = this.#redis.multi().xadd(key, ...trim, "*", "packet", text);
    writes
      .pexpire(key, Math.ceil(3 * this.#options.leaseMs))
      .exec()
      .catch(() => {});
  }

  async #read(): Promise<void> {
    const key = this.#keys.in;
    while (!this.#isClosed) {
      try {
        const entries = (await this.#reader.xread("BLOCK", BLOCK_MS, "STREAMS", key, "0"))?.[0]?.[1] ?? [];
        if (entries.length > 0) this.#reader.xdel(key, ...entries.map(([id]) => id)).catch(() => {});
        for (const [, [, text]] of entries) if (text) this.#take(JSON.parse(text) as Packet<In>);
      } catch {
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }

  #take({ from, to, first, frames, received, hasGap, isLast }: Packet<In>): void {
    // A job can reach two workers if Redis loses it in between. The root keeps to the first that it hears.
    if (to && to !== this.#name) return this.#end();
    if (this.#isClosed || (this.#peer ??= from) !== from) return;
    this.#heardAt = Date.now();
    this.#silentMs = 0;
    this.#confirmed += this.#unconfirmed.splice(0, Math.max(0, received - this.#confirmed)).length;
    if (hasGap) {
      this.#written = this.#confirmed;
      this.#write();
    }
    this.#hasGap = first > this.#received;
    for (const frame of this.#hasGap ? [] : frames.slice(this.#received - first)) {
      this.#received++;
      this.#options.onFrame(frame);
    }
    if (!isLast) return;
    this.#redis.del(this.#keys.in).catch(() => {});
    this.#end();
  }

  #end(): void {
    if (this.#isClosed) return;
    void this.close();
    this.#options.onEnd(Date.now() - this.#wokeAt < 2 * this.#options.leaseMs);
  }
}
