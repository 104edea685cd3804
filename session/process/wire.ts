import type { Down, Start, Up } from "../../supervisor/runner.ts";
import type { Delta } from "../deltas.ts";
import type { Launch } from "../launch.ts";
import type { Marks } from "../../system/reaper.ts";

/** pi does not start without a model, and the agent's own may come from an extension that has yet to load. */
export const PLACEHOLDER = { provider: "agent-tree", id: "placeholder" };

/** The first message to a subprocess. It goes over IPC, because other processes can read arguments and environment. */
export interface Briefing {
  type: "briefing";
  start: Start<Launch>;
  marks: Marks;
  /** The API keys given on the command line, by provider. */
  apiKeys: Record<string, string>;
  /** The providers that extensions have registered, as far as they are plain data. */
  providers: Record<string, object>;
}

export type ToChild = Briefing | Down;

/** A message to the host. The `agentTree` key tells it from anything that an extension sends on the same channel. */
export interface ToHost {
  agentTree: "ready" | Up | Delta;
}
