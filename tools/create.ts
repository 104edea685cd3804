import type { Run } from "./declarations.ts";
import { waitForAgent } from "./wait.ts";

export const createAgent: Run<"create_agent"> = async (args, call) => {
  // This option is not declared to the model, but many models know it from other tools.
  const { run_in_background: inBackground, ...request } = args as typeof args & { run_in_background?: unknown };
  const { agent, notes } = await call.commands.spawn(call.caller, request, { signal: call.signal });
  const data = { id: agent.id, name: agent.name, model: agent.model, ...(notes.length > 0 && { notes }) };
  const text = JSON.stringify(data);
  if (inBackground !== false) return { text, data, details: data };
  const waited = await waitForAgent({ ids: [agent.id] }, call);
  return { ...waited, text: `${text}\n${waited.text}`, data: { ...data, ...waited.data }, details: data };
};
