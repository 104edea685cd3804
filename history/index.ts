import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Hosting } from "../host/lifecycle.ts";
import { lazily } from "../system/lazy.ts";

const choresCode = (): Promise<typeof import("./chores.ts")> => lazily(() => import("./chores.ts"));

/** Looks after earlier sessions. The code for that loads with the host, after pi has started. */
export function earlierSessions(pi: ExtensionAPI, hosting: Hosting): void {
  let isReload = false;
  let sweeping: Promise<unknown> | undefined;
  const sweepOnce = (ctx: ExtensionContext): Promise<unknown> =>
    (sweeping ??= choresCode()
      .then(({ sweepFrom }) => sweepFrom(ctx))
      .catch(() => {}));

  pi.on("session_start", ({ reason }) => void (isReload = reason === "reload"));
  hosting.onStart(({ state: { agents } }, ctx, signal) => {
    // The first prompt does not wait for this.
    choresCode()
      .then(({ startChores }) => startChores({ pi, ctx, signal, agents, isReload: () => isReload, sweepOnce }))
      .catch(() => {});
    // A run of `pi -p` can be over before the chores have loaded.
    pi.on("session_shutdown", async ({ reason }) => {
      if (reason === "quit") await sweepOnce(ctx);
    });
  });
}
