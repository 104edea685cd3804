import { createAgent } from "./create.ts";
import type { Run, ToolName } from "./declarations.ts";
import { checkAgent, listAgent } from "./inspect.ts";
import { askParent, messageAgent } from "./talk.ts";
import { terminateAgent, waitForAgent } from "./wait.ts";

export const RUNS: { [Name in ToolName]: Run<Name> } = {
  create_agent: createAgent,
  wait_for_agent: waitForAgent,
  terminate_agent: terminateAgent,
  check_agent: checkAgent,
  list_agent: listAgent,
  message_agent: messageAgent,
  ask_parent: askParent,
};
