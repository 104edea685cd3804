import type { Worktree } from "../workspace/record.ts";
import { lazily } from "../system/lazy.ts";

export type BranchState = "unapplied" | "applied" | "gone";

export interface Branch {
  state: BranchState;
  canUndo: boolean;
}

async function read(worktree: Worktree): Promise<Branch> {
  const { canUndo, worktreeState } = await lazily(() => import("../workspace/worktree.ts"));
  return { state: await worktreeState(worktree), canUndo: canUndo(worktree) };
}

/** Whether each worktree is applied. A frame cannot wait for git, so answers come a moment late. */
export class Branches {
  readonly #known = new Map<string, { worktree: Worktree; branch?: Branch }>();
  readonly #due = new Map<string, Worktree>();
  readonly #onChange: () => void;
  #asking?: Promise<void>;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  of(worktree: Worktree): Branch | undefined {
    if (!this.#known.has(worktree.branch)) this.recheck(worktree);
    return this.#known.get(worktree.branch)?.branch;
  }

  stateOf(worktree: Worktree): BranchState | undefined {
    return this.of(worktree)?.state;
  }

  recheck(worktree: Worktree): void {
    if (!this.#known.has(worktree.branch)) this.#known.set(worktree.branch, { worktree });
    this.#due.set(worktree.branch, worktree);
    this.#asking ??= this.#ask();
  }

  /** Called when a command may have applied or undone any worktree. */
  recheckAll(): void {
    for (const { worktree, branch } of this.#known.values()) if (branch?.state !== "gone") this.recheck(worktree);
  }

  /** Resolves once every answer is in. */
  async settled(): Promise<void> {
    await this.#asking;
  }

  async #ask(): Promise<void> {
    for (const [name, worktree] of this.#due) {
      this.#due.delete(name);
      const branch = await read(worktree).catch(() => undefined);
      const before = this.#known.get(name)?.branch;
      if (branch?.state === before?.state && branch?.canUndo === before?.canUndo) continue;
      this.#known.set(name, { worktree, branch });
      this.#onChange();
    }
    this.#asking = undefined;
  }
}
