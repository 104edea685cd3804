import { type Agent, isLive } from "../domain.ts";
import { liveRoster } from "../prompts/status.ts";
import { reportersOf } from "../supervisor/tree.ts";

/** The reminder that an agent gets after a compaction, if it has agents at work. */
export function rosterOf(owner: Agent): string | undefined {
  const live = reportersOf(owner).filter(({ status }) => isLive(status));
  return live.length > 0 ? liveRoster(live) : undefined;
}
