import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { FileChange, Worktree } from "../domain.ts";
import { isInside } from "../presets/paths.ts";
import type { Move } from "../session/confinement-paths.ts";
import { type Site, noteSandbox, runSetup } from "../session/confinement-setup.ts";
import { type Confinement, isShell, targetOf } from "../session/confinement.ts";
import { lineage } from "../supervisor/tree.ts";
import { copyDependencies, setUpOnce } from "../workspace/dependencies.ts";
import { type TreeAgent, configOf, directoryOf } from "./config.ts";

export interface ConfinementSettings {
  sandbox?: boolean;
  worktreeSetup?: string;
}

/** The worktrees of an agent and of its ancestors, nearest first. */
const worktreesOf = (agent: TreeAgent): Worktree[] => lineage(agent).flatMap(({ facts }) => facts.worktree ?? []);

/** Each checkout above an agent, with the nearest worktree that was made from it. */
function movesOf(agent: TreeAgent): Move[] {
  const moves = new Map<string, string>();
  for (const { repo, outer, dir } of worktreesOf(agent)) {
    const nearest = moves.get(dir) ?? dir;
    for (const checkout of [repo, ...outer]) if (!moves.has(checkout)) moves.set(checkout, nearest);
  }
  return [...moves];
}

function userGitConfig(): string[] {
  const { GIT_CONFIG_GLOBAL, XDG_CONFIG_HOME } = process.env;
  const folder = XDG_CONFIG_HOME || join(homedir(), ".config");
  return [GIT_CONFIG_GLOBAL || join(homedir(), ".gitconfig"), join(folder, "git", "config")].filter(
    (path) => !path.startsWith("/dev/"),
  );
}

/** Undefined unless the agent or one of its ancestors has a worktree. */
export function confinementOf(agent: TreeAgent, settings: ConfinementSettings): Confinement | undefined {
  const worktrees = worktreesOf(agent);
  const [nearest] = worktrees;
  if (!nearest) return undefined;
  const moves = movesOf(agent);
  const checkouts = moves.map(([checkout]) => checkout);
  return {
    dir: nearest.dir,
    moves,
    readOnly: [...new Set([...checkouts, ...worktrees.map(({ gitDir }) => gitDir), ...userGitConfig()])],
    writable: [...new Set(moves.map(([, worktree]) => worktree))],
    programs: [process.execPath, fileURLToPath(new URL("../workspace/apply.js", import.meta.url))],
    sandbox: settings.sandbox ?? true,
    setup: settings.worktreeSetup,
  };
}

/** The absolute path that a path from a call, such as `output` or a child's `working_dir`, means to an agent. */
export function pathFor(agent: TreeAgent, path: string): string {
  return targetOf({ moves: movesOf(agent) }, directoryOf(agent), path);
}

/** What an agent in a worktree wrote with its file tools outside that. */
export function changesElsewhere(agent: TreeAgent): FileChange[] {
  const dir = worktreesOf(agent)[0]?.dir;
  return dir ? agent.stint.files.filter(({ path }) => isAbsolute(path) && !isInside(dir, path)) : [];
}

/** The copying that began with each agent's latest run. */
const copying = new WeakMap<TreeAgent, Promise<void>>();

/**
 * Called as a run starts, once the worktree is open. The copies are made while the model thinks. A setup command is
 * waited for, so that nothing is spent in a worktree where it fails.
 */
export async function prepareWorktree(agent: TreeAgent, confinement: Confinement, site: Site): Promise<void> {
  const [worktree] = worktreesOf(agent);
  const { tools, runner } = configOf(agent);
  copying.delete(agent);
  if (!worktree || runner === "remote" || !tools.some(isShell)) return;
  const copied = Promise.all([copyDependencies(worktree), noteSandbox(confinement, site.send)]).then(() => {});
  copying.set(agent, copied);
  // Its first tool call reports a failure.
  copied.catch(() => {});
  if (!confinement.setup) return;
  await copied;
  await setUpOnce(worktree, (signal) => runSetup(confinement, { ...site, signal }));
}

/** Awaited before each tool call, with the redirected input. An agent without a shell gets a copy when it names one. */
export async function worktreeReady(agent: TreeAgent, input: unknown): Promise<void> {
  const [worktree] = worktreesOf(agent);
  if (!worktree || configOf(agent).runner === "remote") return;
  await copying.get(agent);
  const { path } = (input ?? {}) as { path?: unknown };
  if (typeof path !== "string") return;
  const target = pathFor(agent, path);
  const name = relative(worktree.dir, target);
  const isLacking = isInside(worktree.dir, target) && !existsSync(target) && existsSync(join(worktree.repo, name));
  if (isLacking) await copyDependencies(worktree, [name]);
}
