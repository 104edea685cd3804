import type { Usage } from "../domain.ts";
import type { Changes } from "./work.ts";

export interface Cost {
  cost: number;
  /** Some of it ran on a model without prices. */
  unpriced?: boolean;
}

/** `2027-01-31`, in the local time zone. */
export function dayOf(time: number): string {
  const offsetMs = new Date(time).getTimezoneOffset() * 60_000;
  return new Date(time - offsetMs).toISOString().slice(0, 10);
}

/** Every time zone's days begin on a quarter of an hour. */
const QUARTER_MS = 900_000;

/** What agents have spent themselves, so that each dollar counts once in each table. */
export class Costs {
  readonly total: Cost = { cost: 0 };
  readonly byDay = new Map<string, Cost>();
  readonly byModel = new Map<string, Cost>();
  readonly byPreset = new Map<string, Cost>();
  readonly byChanges = new Map<Changes, Cost>();
  readonly #days = new Map<number, string>();

  /** Days and models go by the request, since an agent can be resumed on another day, or move to another model. */
  addRequest({ at, model = "unknown", usage }: { at: number; model?: string; usage: Usage }): void {
    const quarter = Math.floor(at / QUARTER_MS);
    let day = this.#days.get(quarter);
    if (!day) this.#days.set(quarter, (day = dayOf(at)));
    addTo(this.byDay, day, usage);
    addTo(this.byModel, model, usage);
  }

  addAgent({ preset, changes, own }: { preset: string; changes: Changes; own: Usage }): void {
    add(this.total, own);
    addTo(this.byPreset, preset, own);
    addTo(this.byChanges, changes, own);
  }
}

function add(sum: Cost, { cost, unpriced }: Usage): void {
  sum.cost += cost;
  if (unpriced) sum.unpriced = true;
}

function addTo<Key>(table: Map<Key, Cost>, key: Key, usage: Usage): void {
  let sum = table.get(key);
  if (!sum) table.set(key, (sum = { cost: 0 }));
  add(sum, usage);
}
