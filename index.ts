import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { serveExtensions } from "./events/index.ts";
import { earlierSessions } from "./history/index.ts";
import { hostSession } from "./host/lifecycle.ts";
import { undiverted } from "./host/policy/acting.ts";
import { refuseOldPi } from "./session/pi-private.ts";
import { hidePasswords } from "./remote/environment.ts";
import { views } from "./supervise/views.ts";
import { teams } from "./teams/index.ts";
import { agentTools } from "./tools/index.ts";
import { sessionHandoff } from "./handoff/index.ts";

export default function supervisorTree(api: ExtensionAPI): void {
  hidePasswords();
  if (refuseOldPi(api)) return;
  const pi = undiverted(api);
  const hosting = hostSession(pi);
  agentTools(hosting);
  sessionHandoff(pi, hosting);
  views(pi, hosting);
  serveExtensions(pi, hosting);
  teams(pi, hosting);
  earlierSessions(pi, hosting);
}
