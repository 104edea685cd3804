import { dirname } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../format.ts";
import { readText } from "../../system/files.ts";
import { Frontmatter } from "../../presets/frontmatter.ts";
import { NOTES, skillInRole } from "../../prompts/spawn.ts";

const MAX_SKILL_LENGTH = 100_000;

interface SkillFile {
  name: string;
  path: string;
}

export const skillsOf = (pi: Pick<ExtensionAPI, "getCommands">): SkillFile[] =>
  pi
    .getCommands()
    .filter(({ source }) => source === "skill")
    .map(({ name, sourceInfo }) => ({ name: name.slice("skill:".length), path: sourceInfo.path }));

/**
 * The skills that a preset names, as pi spells them. pi only lists skills for an agent to read, so the text of a skill
 * that is unlisted, or that the agent cannot read, goes into `texts`, to be added to its role.
 */
export function chooseSkills(
  wanted: string[],
  { installed, allowed, canRead }: { installed: SkillFile[]; allowed?: string[]; canRead: boolean },
): { names: string[]; texts: string[]; notes: string[] } {
  const chosen = { names: [] as string[], texts: [] as string[], notes: [] as string[] };
  const unknown: string[] = [];
  const withheld: string[] = [];
  for (const written of new Set(wanted)) {
    const skill = installed.find(({ name }) => name.toLowerCase() === written.toLowerCase());
    const name = skill?.name ?? written;
    if (allowed?.includes(name) === false) {
      withheld.push(name);
      continue;
    }
    // A remote worker may have a skill of its own by that name.
    chosen.names.push(name);
    if (!skill) unknown.push(name);
    try {
      if (skill) chosen.texts.push(...textOf(skill, canRead));
    } catch (error) {
      chosen.notes.push(NOTES.unreadSkill(name, messageOf(error)));
    }
  }
  if (unknown.length > 0) chosen.notes.push(NOTES.unknownSkills(unknown));
  if (withheld.length > 0) chosen.notes.push(NOTES.withheldSkills(withheld));
  return chosen;
}

function textOf({ name, path }: SkillFile, canRead: boolean): string[] {
  const text = readText(path);
  const frontmatter = Frontmatter.of(text);
  const isListed = String(frontmatter?.value("disable-model-invocation")).toLowerCase() !== "true";
  if (canRead && isListed) return [];
  if (text.length > MAX_SKILL_LENGTH) throw new Error(`It is over ${MAX_SKILL_LENGTH} characters long.`);
  return [skillInRole(name, dirname(path), frontmatter?.body ?? text)];
}
