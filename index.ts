import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { serveExtensions } from "./events/index.ts";
import { earlierSessions } from "./history/index.ts";
import { hostSession } from "./host/lifecycle.ts";
import { undiverted } from "./host/policy/acting.ts";
import { refuseOldPi } from "./session/pi-private.ts";
import { hidePasswords } from "./remote/environment.ts";
import { views } from "./supervise/views.ts";
import { teams } from "./teams/index.ts";
import { createAgent } from "./tools/create.ts";
import { sessionHandoff } from "./handoff/index.ts";
import { checkAgent, listAgent } from "./tools/inspect.ts";
import { askParent, messageAgent } from "./tools/talk.ts";
import { terminateAgent, waitForAgent } from "./tools/wait.ts";

export default function supervisorTree(api: ExtensionAPI): void {
  hidePasswords();
  if (refuseOldPi(api)) return;
  const pi = undiverted(api);
  const hosting = hostSession(pi);
  for (const tool of [createAgent, waitForAgent, checkAgent, listAgent, terminateAgent, messageAgent, askParent]) {
    hosting.addTool(tool);
  }
  sessionHandoff(pi, hosting);
  views(pi, hosting);
  serveExtensions(pi, hosting);
  teams(pi, hosting);
  earlierSessions(pi, hosting);
}
