import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Usage, NO_USAGE, addUsage, tokensOf } from "../../domain.ts";
import type { AgentEvent } from "../../supervisor/events.ts";
import { splitModelName } from "../../format.ts";
import { fromPiUsage, toPiUsage } from "../../session/usage.ts";
import type { PiConnection } from "../connection.ts";

const KIND = "agents";
/** Spend is added up for this long before it is recorded, since each record is an entry in the main session. */
const BATCH_MS = 100;

/** Puts the agents' spend into pi's own session cost. */
export class Billing {
  readonly #connection: PiConnection;
  /** Tells this tree's records from those that a forked session was copied with. */
  readonly #sessionId: string;
  readonly #unbilled = new Map<string, Usage>();
  #timer?: NodeJS.Timeout;

  constructor(connection: PiConnection, sessionId: string) {
    this.#connection = connection;
    this.#sessionId = sessionId;
  }

  observe(event: AgentEvent): void {
    if (event.type !== "spent") return;
    this.#add(event.model, event.usage);
    this.#timer ??= setTimeout(() => this.flush(), BATCH_MS);
  }

  /** Whether the entry is a record of this tree's spend. */
  isOurs(entry: SessionEntry): boolean {
    return entry.type === "usage" && entry.kind === KIND && entry.note === this.#sessionId;
  }

  /** Bills any spend that the journal has and pi's session lacks, as after a crash between the two writes. */
  catchUp(total: Usage, entries: SessionEntry[], model: string | undefined): void {
    const missing = entries
      .filter((entry) => this.isOurs(entry))
      .reduce((left, entry) => (entry.type === "usage" ? addUsage(left, fromPiUsage(entry.usage), -1) : left), total);
    if (tokensOf(missing) > 0) this.#add(model, missing);
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [name, usage] of this.#unbilled) {
      const [provider, model] = splitModelName(name);
      const pi = this.#connection.current?.pi;
      try {
        pi?.appendUsage({ kind: KIND, provider, model, usage: toPiUsage(usage), note: this.#sessionId });
        if (pi) this.#unbilled.delete(name);
      } catch {
        // pi cannot write its session. The amount stays owed, for the next flush.
      }
    }
  }

  #add(model = "unknown/unknown", usage: Usage): void {
    if (tokensOf(usage) > 0 || usage.cost > 0)
      this.#unbilled.set(model, addUsage(this.#unbilled.get(model) ?? NO_USAGE, usage));
  }
}
