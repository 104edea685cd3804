import PQueue from "p-queue";
import type { Agent } from "../domain.ts";
import type { Limits } from "./limits.ts";

/** A place in the queue, and then a run slot. */
export interface Slot {
  granted: boolean;
  /** The model whose provider's cap it counts against. */
  model?: string;
  release(): void;
}

/** The run slots: one queue for the tree, and one in front of it for each provider with a cap. */
export class Slots {
  readonly #all = new PQueue();
  readonly #byProvider = new Map<string, PQueue>();

  setLimits({ maxRunning, providerLimits }: Limits): void {
    this.#all.concurrency = maxRunning;
    for (const provider of Object.keys(providerLimits)) {
      if (!this.#byProvider.has(provider)) this.#byProvider.set(provider, new PQueue());
    }
    for (const [provider, queue] of this.#byProvider) queue.concurrency = providerLimits[provider] ?? Infinity;
  }

  request(agent: Agent, onGranted: () => void): Slot {
    // An agent that has already run goes first: it holds memory, and other agents wait for it.
    const options = { priority: agent.inputs ? 1 : 0 };
    let released = false;
    let free: (() => void) | undefined;
    const slot: Slot = {
      granted: false,
      model: agent.model,
      release() {
        released = true;
        free?.();
      },
    };
    const hold = (): Promise<void> | undefined => {
      if (released) return undefined;
      slot.granted = true;
      onGranted();
      return new Promise((resolve) => (free = resolve));
    };
    const providerQueue = this.#byProvider.get(agent.model?.split("/", 1)[0] ?? "");
    if (providerQueue) void providerQueue.add(() => (released ? undefined : this.#all.add(hold, options)), options);
    else void this.#all.add(hold, options);
    return slot;
  }
}
