import type { Worktree } from "../workspace/record.ts";
import { lazily } from "../system/lazy.ts";

export type BranchState = "unapplied" | "applied" | "gone";

/** Whether each worktree is applied. A frame cannot wait for git, so answers come a moment late. */
export class Branches {
  readonly #known = new Map<string, { worktree: Worktree; state?: BranchState }>();
  readonly #due = new Map<string, Worktree>();
  readonly #onChange: () => void;
  #isAsking = false;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  stateOf(worktree: Worktree): BranchState | undefined {
    if (!this.#known.has(worktree.branch)) this.recheck(worktree);
    return this.#known.get(worktree.branch)?.state;
  }

  recheck(worktree: Worktree): void {
    if (!this.#known.has(worktree.branch)) this.#known.set(worktree.branch, { worktree });
    this.#due.set(worktree.branch, worktree);
    if (!this.#isAsking) void this.#ask();
  }

  /** Called when a command may have applied or undone any worktree. */
  recheckAll(): void {
    for (const { worktree, state } of this.#known.values()) if (state !== "gone") this.recheck(worktree);
  }

  async #ask(): Promise<void> {
    this.#isAsking = true;
    for (const [branch, worktree] of this.#due) {
      this.#due.delete(branch);
      const state = await lazily(() => import("../workspace/worktree.ts"))
        .then(({ worktreeState }) => worktreeState(worktree))
        .catch(() => undefined);
      if (state === this.#known.get(branch)?.state) continue;
      this.#known.set(branch, { worktree, state });
      this.#onChange();
    }
    this.#isAsking = false;
  }
}
