import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { type AutocompleteProvider, CombinedAutocompleteProvider } from "@earendil-works/pi-tui";
import { type TreeAgent, directoryOf } from "../host/config.ts";
import { lineage } from "../supervisor/tree.ts";
import type { Board } from "./board.ts";
import { completeModels } from "./model-picker.ts";

let fd: string | null | undefined;

/** The `fd` that pi completes `@file` with: the one that it downloaded, or else the system's. pi does not say which. */
function findFd(): string | null {
  const candidates = [join(getAgentDir(), "bin", "fd"), "fd", "fdfind"];
  return candidates.find((program) => !spawnSync(program, ["--version"]).error) ?? null;
}

/** The agent's own files. While its worktree is closed, the files that the worktree was made from. */
function filesOf(board: Board, agent: TreeAgent): string {
  const places = [directoryOf(agent), ...lineage(agent).flatMap(({ spec }) => spec.config?.cwd ?? [])];
  return places.find((place) => existsSync(place)) ?? board.connection.now.ctx.cwd;
}

/** The drive view's commands, `@file` and paths. The directory is looked up each time, since a worktree comes and goes. */
export function completionFor(board: Board, agent: TreeAgent): AutocompleteProvider {
  const commands = [
    { name: "handoff", argumentHint: "[note]", description: "Return this agent to its parent" },
    {
      name: "model",
      argumentHint: "[name]",
      description: "Switch this agent's model",
      getArgumentCompletions: (typed: string) => completeModels(board, typed),
    },
  ];
  const current = (): CombinedAutocompleteProvider => {
    if (fd === undefined) fd = findFd();
    return new CombinedAutocompleteProvider(commands, filesOf(board, agent), fd);
  };
  return {
    getSuggestions: (...args) => current().getSuggestions(...args),
    applyCompletion: (...args) => current().applyCompletion(...args),
    shouldTriggerFileCompletion: (...args) => current().shouldTriggerFileCompletion(...args),
  };
}
