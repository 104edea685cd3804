import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Hosting } from "../host/lifecycle.ts";
import { lazily } from "../system/lazy.ts";

/** Looks after earlier sessions. The code for that loads with the host, after pi has started. */
export function earlierSessions(pi: ExtensionAPI, hosting: Hosting): void {
  let isReload = false;
  pi.on("session_start", ({ reason }) => void (isReload = reason === "reload"));
  hosting.onStart(({ state }, ctx, signal) => {
    // The first prompt does not wait for this.
    lazily(() => import("./chores.ts"))
      .then(({ startChores }) => startChores({ pi, ctx, signal, agents: state.agents, isReload: () => isReload }))
      .catch(() => {});
  });
}
