/** What presets restrict beside tools. The bounds of an agent hold for all its descendants. */
import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { getAgentDir, loadProjectContextFiles } from "@earendil-works/pi-coding-agent";
import { oneLine, someOf } from "../../format.ts";
import { isInside, physical, resolveFrom, upwardsFrom } from "../../system/paths.ts";
import { type Preset, fileNameOf } from "../../presets/preset.ts";
import type { Bounds } from "../../presets/restrictions.ts";
import { FILE_TOOLS } from "../../presets/tool-names.ts";
import { outOfBounds } from "../../prompts/spawn.ts";
import type { Inheritance } from "../../session/launch.ts";
import { lineage } from "../../supervisor/tree.ts";
import { type TreeAgent, configOf, directoryOf } from "../config.ts";
import { withAdvice } from "../../prompts/advice.ts";
import { piArguments } from "../pi-arguments.ts";

const boundsOn = (agent: TreeAgent): Bounds[] => lineage(agent).flatMap(({ spec }) => spec.config?.bounds ?? []);

export const staysInside = (agent: TreeAgent): boolean => boundsOn(agent).some((bounds) => bounds.staysInside);

/** Throws unless the presets above allow this agent a child of that preset, in that directory. */
export function checkBounds(parent: TreeAgent, preset: Preset, cwd: string): void {
  const names = [preset.name, fileNameOf(preset.path)].map((name) => name.toLowerCase());
  for (const { allowedAgents, maxDepth = Infinity } of boundsOn(parent)) {
    if (allowedAgents?.some((name) => names.includes(name)) === false) {
      throw new Error(
        `This agent may not start ${preset.name}. A preset allows it only: ${oneLine(someOf(allowedAgents))}.`,
      );
    }
    if (parent.depth >= maxDepth)
      throw new Error(withAdvice("A preset allows no agents below this one.", "Do the work yourself."));
  }
  if (staysInside(parent) && !isInside(physical(directoryOf(parent)), physical(cwd))) {
    throw new Error(outOfBounds(directoryOf(parent)));
  }
}

/** Why a call is refused, if it reaches outside a directory that the agent must stay in. */
export function outOfBoundsReason(
  agent: TreeAgent,
  { name, input }: { name: string; input: unknown },
): string | undefined {
  if (!staysInside(agent)) return undefined;
  const { path = ".", command = "" } = input as { path?: string; command?: string };
  if (name !== "git" && !FILE_TOOLS.includes(name)) return undefined;
  const home = directoryOf(agent);
  // The `git` tool comes here as its command, of which any word may be a path.
  const paths = name === "git" ? command.split(/[\s'=]+/) : [path];
  return paths.every((each) => isInside(physical(home), realPathOf(home, each))) ? undefined : outOfBounds(home);
}

/** The nearest place on the way to a tool's path that exists, once links are followed. */
function realPathOf(cwd: string, given: string): string {
  const path = given.trim().replace(/^@/, "");
  const absolute = path.startsWith("file:") ? fileURLToPath(path) : resolveFrom(cwd, path);
  return physical([...upwardsFrom(absolute)].find((each) => existsSync(each)) ?? absolute);
}

/** Adjusts the inherited context files: fewer if a preset says so, more if the agent's folder has an AGENTS.md. */
export function withContextFiles(agent: TreeAgent, inherited: Inheritance): Inheritance {
  const bounds = boundsOn(agent);
  if (bounds.some(({ noContextFiles }) => noContextFiles)) return { ...inherited, contextFiles: [] };
  const { contextFiles: all = [], projectDir, trusted } = inherited;
  const isUsers = (path: string): boolean => physical(dirname(path)) === physical(getAgentDir());
  const kept = bounds.some(({ noUserContextFile }) => noUserContextFile)
    ? all.filter(({ path }) => !isUsers(path))
    : all;
  const folder = folderInProject(agent);
  const added = trusted && folder !== projectDir ? contextFilesBelow(physical(projectDir), physical(folder)) : [];
  // Return the same object if nothing changed, since siblings that share an inheritance share what is built from it.
  return kept === all && added.length === 0 ? inherited : { ...inherited, contextFiles: [...kept, ...added] };
}

function contextFilesBelow(project: string, folder: string): NonNullable<Inheritance["contextFiles"]> {
  if (!isInside(project, folder) || piArguments().noContextFiles) return [];
  const files = loadProjectContextFiles({ cwd: folder, agentDir: getAgentDir() });
  return files.filter(
    ({ path }) => dirname(path) !== project && isInside(project, path) && isInside(dirname(path), folder),
  );
}

/** Where an agent would work if neither it nor an ancestor had a worktree. */
function folderInProject(agent: TreeAgent): string {
  const { cwd } = configOf(agent);
  const owner = lineage(agent).find(
    (each) => each !== agent && each.facts.worktree && isInside(each.facts.worktree.dir, cwd),
  );
  return owner ? join(folderInProject(owner), relative(directoryOf(owner), cwd)) : cwd;
}
