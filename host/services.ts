import type { Capabilities } from "./spawn/capabilities.ts";
import type { Commands } from "./commands.ts";
import type { PiConnection } from "./connection.ts";
import type { SessionModels } from "./models.ts";
import type { SessionPresets } from "./spawn/presets.ts";
import type { TreeState } from "./state.ts";

/** What the host offers to the features: tools, views, teams, handoff and events. Each picks what it uses. */
export interface Services {
  state: TreeState;
  commands: Commands;
  connection: PiConnection;
  presets: Pick<SessionPresets, "search" | "listings" | "has" | "all">;
  models: SessionModels;
  capabilities: Pick<Capabilities, "rootTools" | "ceilingOf">;
}
