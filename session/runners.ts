interface RunnerKind {
  /**
   * The runner's agents work on another machine, so they get a worktree, and none of the user's extensions or skills.
   */
  offMachine: boolean;
}

/** Every runner. Each one's code is the file of the same name in host/run/runners/. */
const RUNNERS = {
  local: { offMachine: false },
  process: { offMachine: false },
  remote: { offMachine: true },
} satisfies Record<string, RunnerKind>;

export type RunnerName = keyof typeof RUNNERS;

export const RUNNER_NAMES = Object.keys(RUNNERS) as RunnerName[];
export const DEFAULT_RUNNER: RunnerName = "local";

/** A stored session may name a runner that this version does not have. */
export const isOffMachine = ({ runner }: { runner: string }): boolean =>
  Object.hasOwn(RUNNERS, runner) && RUNNERS[runner as RunnerName].offMachine;
