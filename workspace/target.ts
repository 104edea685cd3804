/** The checkout that a branch is applied to. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Worktree } from "./record.ts";
import { commonDir } from "./git.ts";
import { finishInterrupted } from "./interrupted.ts";
import { withLock } from "./lock.ts";
import { pinnedIn } from "./pin.ts";

export type Source = Pick<Worktree, "repo" | "outer" | "branch">;

/** The checkout that the branch came from or, if that was an agent's worktree and is closed, the nearest one above. */
export const findTarget = ({ repo, outer }: Source): string | undefined =>
  [repo, ...outer].find((dir) => existsSync(join(dir, ".git")));

export function targetOf(source: Source): string {
  const top = findTarget(source);
  if (top) return top;
  throw new Error(
    `The checkout ${source.outer.at(-1) ?? source.repo} no longer exists. If it was moved or renamed, run the apply command in its new place.`,
  );
}

/** Runs `work` on the target checkout under a lock, so that no other apply or undo runs there at the same time. */
export async function withTarget<T>(source: Source, work: (top: string, gitDir: string) => Promise<T>): Promise<T> {
  const top = targetOf(source);
  if (pinnedIn(top)) throw new Error(`The work in ${top} is being checked. Try again once its agent has ended.`);
  const gitDir = await commonDir(top);
  return withLock(gitDir, "apply", async () => {
    await finishInterrupted(gitDir);
    return work(top, gitDir);
  });
}
