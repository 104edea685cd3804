/** A move copies the map, so it waits for this many deletions, and so many more for each entry. */
const FEWEST_DELETES = 256;
const DELETES_PER_ENTRY = 16;

/**
 * A map that many short-lived entries pass through. V8 links each table that a `Map` outgrows to the next. So one
 * table in the old generation keeps all later ones alive, with all that they held, until a full collection. Moving to a
 * new `Map` now and then cuts that chain. A loop that deletes entries may therefore miss later changes.
 */
export class ChurnMap<Key, Value> {
  #map = new Map<Key, Value>();
  #deletes = 0;

  get size(): number {
    return this.#map.size;
  }

  has(key: Key): boolean {
    return this.#map.has(key);
  }

  get(key: Key): Value | undefined {
    return this.#map.get(key);
  }

  set(key: Key, value: Value): void {
    this.#map.set(key, value);
  }

  delete(key: Key): boolean {
    if (!this.#map.delete(key)) return false;
    if (++this.#deletes < FEWEST_DELETES + DELETES_PER_ENTRY * this.#map.size) return true;
    this.#map = new Map(this.#map);
    this.#deletes = 0;
    return true;
  }

  values(): MapIterator<Value> {
    return this.#map.values();
  }
}

export class ChurnSet<Item> extends ChurnMap<Item, Item> {
  add(item: Item): void {
    this.set(item, item);
  }

  [Symbol.iterator](): MapIterator<Item> {
    return this.values();
  }
}
