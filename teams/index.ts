import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionAPI, type SessionEntry, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Hosting } from "../host/lifecycle.ts";
import { lazily } from "../system/lazy.ts";
import type { Command } from "./start.ts";

/** The session entry that records team mode. */
const ENTRY_TYPE = "agent-tree-team";

const isTeamEntry = (entry: SessionEntry): boolean => entry.type === "custom" && entry.customType === ENTRY_TYPE;

/** Adds teams. Call this last, so that a leader's command yields to every other command of the same name. */
export function teams(pi: ExtensionAPI, hosting: Hosting): void {
  hosting.onStart(({ presets }) => void presets.listings.delete("teams"));
  pi.on("session_start", async (_event, ctx) => {
    const folder = join(getAgentDir(), "agents", "pi-subagents-team");
    let started: Promise<Command> | undefined;
    const start = (): Promise<Command> =>
      (started ??= lazily(() => import("./start.ts")).then(({ startTeams }) =>
        startTeams(pi, hosting, folder, ENTRY_TYPE),
      ));
    if (!pi.getCommands().some(({ name }) => name === "team")) {
      pi.registerCommand("team", {
        description: "List teams and members, lead one, or leave team mode: /team [<id> | exit]",
        handler: async (args, commandCtx) => (await start())(args, commandCtx),
      });
    }
    // A session may still be in a team whose folder is gone.
    if (existsSync(folder) || ctx.sessionManager.getEntries().some(isTeamEntry)) await start();
  });
}
