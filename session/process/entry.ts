/** The only extension of an agent's subprocess. It takes over the subprocess's pi at start-up and runs one agent. */
import type { ExtensionAPI, ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Down, Up } from "../../supervisor/runner.ts";
import { childRunner } from "../child.ts";
import { Deltas } from "../deltas.ts";
import { credentialsSaved, dropSignalHandlers, modelRuntimeOf, wrapGetAuth } from "../pi-private.ts";
import { type AuthAnswer, authFromHost } from "./auth.ts";
import { type Briefing, PLACEHOLDER, type ToChild, type ToHost } from "./wire.ts";
import type { Tracked } from "../../system/reaper.ts";

export default function agentProcess(pi: ExtensionAPI): void {
  process.on("disconnect", () => process.exit(1));
  pi.registerVirtualModel({
    ...PLACEHOLDER,
    name: PLACEHOLDER.id,
    route() {
      throw new Error("This model only lets pi start.");
    },
  });
  pi.on("session_start", async (_event, ctx) => {
    dropSignalHandlers();
    pi.unregisterVirtualModel(PLACEHOLDER.provider, PLACEHOLDER.id);
    const modelRuntime = modelRuntimeOf(ctx);
    wrapGetAuth(modelRuntime, authFromHost);
    await run(modelRuntime);
    await credentialsSaved(modelRuntime);
    process.exit(0);
  });
}

/** Runs the agent. Resolves once the exit message has been sent to the host. */
async function run(modelRuntime: ModelRuntime): Promise<void> {
  const briefing = Promise.withResolvers<Briefing>();
  const exited = Promise.withResolvers<unknown>();
  const early: Down[] = [];
  let down = (message: Down): void => void early.push(message);
  process.on("message", (message: ToChild | AuthAnswer) => {
    if (message.type === "briefing") briefing.resolve(message);
    else if (message.type !== "auth") down(message);
  });
  process.send?.({ agentTree: "ready" } satisfies ToHost);

  const { start, marks, apiKeys, providers } = await briefing.promise;
  for (const [id, config] of Object.entries(providers)) modelRuntime.registerProvider(id, config);
  // Without this refresh, a check that pi began earlier can finish later and briefly leave these providers signed out.
  if (Object.keys(providers).length > 0) await modelRuntime.refresh({ allowNetwork: false });
  for (const [id, key] of Object.entries(apiKeys)) await modelRuntime.setRuntimeApiKey(id, key);
  const deltas = new Deltas();
  const send = (message: Up): void =>
    void process.send?.(
      { agentTree: deltas.pack(message) } satisfies ToHost,
      message.type === "exit" ? exited.resolve : () => {},
    );
  // The host kills leftover processes, as it has to anyway when this process is killed.
  const tracked: Tracked = { marks: () => marks, reap: () => Promise.resolve() };
  down = childRunner({ modelRuntime, isShared: false, reaper: { track: () => tracked } })(start, send);
  for (const message of early) down(message);
  await exited.promise;
}
