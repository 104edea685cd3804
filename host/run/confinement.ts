import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Skill } from "@earendil-works/pi-coding-agent";
import { type FileChange, isSettled } from "../../domain.ts";
import type { Worktree } from "../../workspace/record.ts";
import { messageOf } from "../../format.ts";
import { isInside, physical, upwardsFrom } from "../../system/paths.ts";
import type { Move } from "../../session/confinement/paths.ts";
import { type SetupContext, noteSandbox, runSetup, runsCommands } from "../../session/confinement/setup.ts";
import { type Confinement, targetOf } from "../../session/confinement/confinement.ts";
import { isOffMachine } from "../../session/runners.ts";
import { lineage } from "../../supervisor/tree.ts";
import { type CopyOptions, copyDependencies, setUpOnce } from "../../workspace/dependencies.ts";
import { cloneOf } from "../../workspace/layout.ts";
import { type TreeAgent, configOf, directoryOf } from "../config.ts";

export interface ConfinementSettings {
  sandbox?: boolean;
  worktreeSetup?: string;
}

/** The worktrees of an agent and of its ancestors, nearest first. */
const worktreesOf = (agent: TreeAgent): Worktree[] => lineage(agent).flatMap(({ facts }) => facts.worktree ?? []);

/** Each checkout above an agent, with the nearest worktree that was made from it. */
function worktreesByCheckout(agent: TreeAgent): Map<string, string> {
  const byCheckout = new Map<string, string>();
  for (const { repo, outer, dir } of worktreesOf(agent)) {
    const nearest = byCheckout.get(dir) ?? dir;
    for (const checkout of [repo, ...outer]) if (!byCheckout.has(checkout)) byCheckout.set(checkout, nearest);
  }
  return byCheckout;
}

const withClone = (dir: string): string[] => [dir, cloneOf(dir)];

/** Where paths are redirected to. The worktrees and the paths in `kept` are never redirected, even inside a checkout. */
function movesOf(agent: TreeAgent, kept: string[] = []): Move[] {
  const byCheckout = worktreesByCheckout(agent);
  const exceptions = [...[...byCheckout.values()].flatMap(withClone), ...kept].flatMap((path) => [
    path,
    physical(path),
  ]);
  return [...byCheckout, ...[...new Set(exceptions)].map((path): Move => [path, path])];
}

function userGitConfig(): string[] {
  const { GIT_CONFIG_GLOBAL, XDG_CONFIG_HOME } = process.env;
  const folder = XDG_CONFIG_HOME || join(homedir(), ".config");
  return [GIT_CONFIG_GLOBAL || join(homedir(), ".gitconfig"), join(folder, "git", "config")].filter(
    (path) => !path.startsWith("/dev/"),
  );
}

function keepsPrompt(agent: TreeAgent): boolean {
  const author = lineage(agent).find((each) => !each.parent || !configOf(each).fork);
  return !author || worktreesOf(author).length === 0;
}

/** Undefined unless the agent or an ancestor has a worktree. `sessionFolder` holds the long results that the agent may read. */
export function confinementOf(
  agent: TreeAgent,
  settings: ConfinementSettings,
  sessionFolder: string,
): Confinement | undefined {
  const worktrees = worktreesOf(agent);
  const [nearest] = worktrees;
  if (!nearest) return undefined;
  const byCheckout = worktreesByCheckout(agent);
  const repositories = worktrees.map(({ gitDir }) => gitDir);
  // This package and its Node may be installed in the checkout, and the apply command names both.
  const programs = [process.execPath, fileURLToPath(new URL("../../workspace/apply.js", import.meta.url))];
  return {
    dir: nearest.dir,
    moves: movesOf(agent, [...programs, sessionFolder]),
    readOnly: [...new Set([...[...byCheckout.keys()].flatMap(withClone), ...repositories, ...userGitConfig()])],
    writable: [...new Set(byCheckout.values())].flatMap(withClone),
    keepsPrompt: keepsPrompt(agent),
    sandbox: settings.sandbox ?? true,
    setup: settings.worktreeSetup,
  };
}

/** The absolute path that a path from a call, such as `output` or a child's `working_dir`, means to an agent. */
export function pathFor(agent: TreeAgent, path: string): string {
  return targetOf({ moves: movesOf(agent) }, directoryOf(agent), path);
}

/** What an agent in a worktree wrote with its file tools outside the worktree. */
export function changesElsewhere(agent: TreeAgent): FileChange[] {
  const dir = worktreesOf(agent)[0]?.dir;
  return dir ? agent.currentTask.files.filter(({ path }) => isAbsolute(path) && !isInside(dir, path)) : [];
}

/** By agent, for its latest run: the copying that began with the run, and the files of its skills. */
const runs = new WeakMap<TreeAgent, { copied?: Promise<unknown>; extra: string[] }>();

async function copy(worktree: Worktree, options: CopyOptions): Promise<void> {
  await copyDependencies(worktree, options).catch((error: unknown) => {
    throw new Error(`The project's dependencies could not be copied to the worktree: ${messageOf(error)}`);
  });
}

/**
 * Called as a run starts, once the worktree is open. The copies are made while the model thinks. A setup command is
 * waited for, so that nothing is spent in a worktree where it fails.
 */
export async function prepareWorktree(
  agent: TreeAgent,
  confinement: Confinement,
  site: SetupContext & { skills?: Skill[] },
): Promise<void> {
  const [worktree] = worktreesOf(agent);
  const { tools, runner, contract } = configOf(agent);
  // The worktree of an agent that was stopped meanwhile is being closed.
  if (!worktree || isOffMachine({ runner }) || agent.stopping || isSettled(agent.status)) return;
  // The prompt names the worktree's own skills, so those that git ignores have to be there too.
  const extra = (site.skills ?? []).map(({ filePath }) =>
    basename(filePath) === "SKILL.md" ? dirname(filePath) : filePath,
  );
  if (!runsCommands({ tools, contract })) return void runs.set(agent, { extra });
  const copied = Promise.all([copy(worktree, { extra }), noteSandbox(confinement, site.send)]);
  runs.set(agent, { copied, extra });
  // The agent's first tool call reports a failure.
  copied.catch(() => {});
  if (!confinement.setup) return;
  await copied;
  await setUpOnce(worktree, (signal) => runSetup(confinement, { ...site, signal }));
}

/** Awaited before each tool call. An agent without a shell gets a copy of a dependency only when a call names a file in it. */
export async function worktreeReady(agent: TreeAgent, input: unknown): Promise<void> {
  const [worktree] = worktreesOf(agent);
  const run = runs.get(agent);
  if (!worktree || !run) return;
  await run.copied;
  const { path } = (input ?? {}) as { path?: unknown };
  const target = typeof path === "string" && pathFor(agent, path);
  if (run.copied || !target || !isInside(worktree.dir, target)) return;
  const firstMissing = [...upwardsFrom(target)].findLast((each) => !existsSync(each));
  const isInCheckout = (top: string): boolean => existsSync(join(top, relative(worktree.dir, firstMissing ?? "")));
  if (firstMissing && [worktree.repo, ...worktree.outer].some(isInCheckout))
    await copy(worktree, { extra: run.extra, only: relative(worktree.dir, target) });
}
