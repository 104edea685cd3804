import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Skill } from "@earendil-works/pi-coding-agent";
import type { Worktree } from "../workspace/record.ts";
import { isInside, physical } from "../system/paths.ts";
import type { Launch, Settings } from "../session/launch.ts";

/** The settings that are sent to a worker. The others describe this machine, and may hold its secrets. */
const PORTABLE_SETTINGS = new Set([
  "cacheWarming",
  "codemode",
  "compaction",
  "followUpMode",
  "images",
  "modelThinkingLevels",
  "retry",
  "steeringMode",
  "thinkingBudgets",
] satisfies (keyof Settings)[]) as Set<string>;

/** Strips a launch of what belongs to the root's machine. A skill is kept only if its file is in the worktree. */
export function packed(launch: Launch, { repo, outer, dir }: Worktree): Launch {
  const { settings, skills = [], customPrompt, appendSystemPrompt, contextFiles, trusted, hasUI } = launch.inherited;
  const project = outer.at(-1) ?? repo;
  const carried = skills.flatMap((skill): Skill[] => {
    const file = physical(skill.filePath);
    const filePath = join(dir, relative(project, file));
    if (!isInside(project, file) || !existsSync(filePath)) return [];
    return [{ ...skill, filePath, baseDir: dirname(filePath) }];
  });
  return {
    ...launch,
    extensions: [],
    inherited: {
      projectDir: dir,
      trusted,
      hasUI,
      customPrompt,
      appendSystemPrompt,
      contextFiles,
      skills: carried,
      settings: Object.fromEntries(Object.entries(settings).filter(([key]) => PORTABLE_SETTINGS.has(key))),
      flags: [],
    },
  };
}

/** What a worker's own pi brings to every agent. */
export interface Machine {
  settings: Settings;
  skills: Skill[];
}

export function unpacked(launch: Launch, machine: Machine): Launch {
  const { settings, skills = [] } = launch.inherited;
  const own = machine.skills.filter(({ name }) => !skills.some((skill) => skill.name === name));
  return {
    ...launch,
    inherited: { ...launch.inherited, settings: { ...machine.settings, ...settings }, skills: [...skills, ...own] },
  };
}
