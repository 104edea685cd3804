import type { Supervisor } from "../supervisor/supervisor.ts";
import type { Billing } from "./root/billing.ts";
import type { AgentConfig, TreeAgent } from "./config.ts";
import type { Dialogs } from "./run/dialogs.ts";
import type { UserExtensions } from "./policy/user-extensions.ts";
import type { Results } from "./files/results.ts";
import type { UserSetup } from "./setup.ts";
import type { Transcripts } from "./files/transcripts.ts";

/** The read model: all that tools and views may know of the agents. They change it only through `Commands`. */
export interface TreeState {
  /** The main conversation. */
  root: TreeAgent;
  agents: Pick<Supervisor<AgentConfig>, "tree" | "limits" | "find" | "subscribe" | "unreadMail">;
  setup: Pick<UserSetup, "settings" | "limits">;
  transcripts: Pick<Transcripts, "read" | "pathOf" | "unstoredOf" | "lastWords">;
  results: Pick<Results, "wholeText" | "pathOf">;
  approvals: Pick<Dialogs, "pending" | "on" | "off">;
  billing: Pick<Billing, "isOurs">;
  userExtensions(): Pick<UserExtensions, "shared" | "included">;
}
