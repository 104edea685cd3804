/** What the runners in this package note about an agent. The supervisor stores these facts without reading them. */
import type { FactRules } from "../domain.ts";
import type { Worktree } from "../workspace/record.ts";

declare module "../domain.ts" {
  interface Facts {
    worktree?: Worktree;
    /** Of the agent's last subprocess. */
    stderr?: string;
    processExit?: string;
    /** Commands that were still running when a run ended. */
    killed?: string[];
    /** Whether the shell runs in the sandbox, and if not, why. Set for an agent with a shell in a worktree. */
    sandbox?: { isOn: boolean; problem?: string };
  }

  // oxlint-disable-next-line no-unused-vars -- declarations that merge must have the same parameters
  interface Result<Value> {
    worktree?: Worktree;
  }
}

export const FACT_RULES: FactRules = { inResult: ["worktree"], perTask: ["killed", "delivery"], ownFiles: "worktree" };
