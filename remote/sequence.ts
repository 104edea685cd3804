import PQueue from "p-queue";

/** Steps that run one at a time, in order. The first that fails is reported, and none runs after it. */
export class Sequence {
  readonly #steps = new PQueue({ concurrency: 1 });
  readonly #onFailure: (error: unknown) => void;
  #isClosed = false;

  constructor(onFailure: (error: unknown) => void) {
    this.#onFailure = onFailure;
  }

  add(step: () => void | Promise<void>): void {
    void this.#steps.add(async () => {
      try {
        if (!this.#isClosed) await step();
      } catch (error) {
        this.#isClosed = true;
        this.#onFailure(error);
      }
    });
  }

  /** Drops the steps that have not begun, and waits for the one that has. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.#steps.onIdle();
  }
}
