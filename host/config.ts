import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../domain.ts";
import { isInside } from "../system/paths.ts";
import type { Bounds } from "../presets/restrictions.ts";
import type { ToolRules } from "../presets/tools.ts";
import type { Contract } from "../session/contract.ts";
import type { RunnerName } from "../session/runners.ts";
import type { MemoryFile } from "./memory/file.ts";

/** What the spawner decided about an agent. The config is journaled, so a change here changes the stored format. */
export interface AgentConfig {
  preset: string;
  role: string;
  runner: RunnerName;
  /** With `worktree`, the directory that its worktree is made from. */
  cwd: string;
  /** Undefined if neither the call nor the preset says. */
  worktree?: boolean;
  /** Land the work in the parent's files when the agent is done. `worktree` is then true. */
  apply?: boolean;
  thinking?: ThinkingLevel;
  tools: string[];
  /**
   * The preset's tool rules, kept for tools that turn up later: those of added extensions, and of the agent's children.
   */
  toolRules: ToolRules;
  bounds?: Bounds;
  skills?: string[];
  extensions: string[];
  /** The `extensions` that one of the user's own presets named. Only these may take the place of a live instance. */
  userNamedExtensions?: string[];
  contract?: Contract;
  /** `isWritable`: the agent has the `remember` tool, which `tools` does not list. */
  memory?: { file: MemoryFile; isWritable: boolean };
  fork?: boolean;
  /** Another extension spawned the agent, and may take its results. */
  byExtension?: boolean;
  /** The user started the agent, so its result is for the user and wakes no model. */
  byPerson?: boolean;
}

export type TreeAgent = Agent<AgentConfig>;

/** An agent's config. Do not call this for the root, which has none. */
export const configOf = (agent: TreeAgent): AgentConfig => agent.spec.config as AgentConfig;

/** Where an agent works. */
export const directoryOf = (agent: TreeAgent): string => agent.facts.worktree?.cwd ?? configOf(agent).cwd;

/** The agent or its nearest ancestor that passes. The core's `lineage` would add the core to pi's start-up. */
const nearest = (agent: TreeAgent | undefined, passes: (agent: TreeAgent) => unknown): TreeAgent | undefined =>
  !agent || passes(agent) ? agent : nearest(agent.parent, passes);

/** Whether the agent or an ancestor has a worktree, which keeps the agent out of the user's checkout. */
export const isConfined = (agent: TreeAgent): boolean => nearest(agent, ({ facts }) => facts.worktree) !== undefined;

/** The ancestor in whose worktree an agent works, if it has none of its own. */
export function worktreeOwnerOf(agent: TreeAgent): TreeAgent | undefined {
  const { worktree, cwd } = configOf(agent);
  if (worktree || agent.facts.worktree) return undefined;
  return nearest(agent, ({ facts }) => facts.worktree && isInside(facts.worktree.dir, cwd));
}

/** With `worktree` unset, an agent that runs `after` unapplied work gets a worktree that has it. */
export const mayFollowWork = (agent: TreeAgent): boolean =>
  configOf(agent).worktree === undefined &&
  !!agent.spec.after?.length &&
  !!agent.parent?.children.some(({ facts }) => facts.worktree);

export const FOLDER_SUFFIX = ".agents";

/** Where the agents of the session in this file are stored. */
export const folderBeside = (sessionFile: string): string => sessionFile.replace(/(?:\.jsonl)?$/, FOLDER_SUFFIX);

/** Where the current session's agents are stored. Undefined for a session that is not saved. */
export function folderOf({ sessionManager }: ExtensionContext): string | undefined {
  const file = sessionManager.getSessionFile();
  return file && folderBeside(file);
}
