import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { someOf } from "../format.ts";
import { skillsOf } from "../host/spawn/skills.ts";
import { selectTools } from "../presets/tools.ts";
import { type Role, type Team, sameName } from "./files.ts";

export const allowsSkill = ({ skills }: Role, name: string): boolean =>
  skills?.some((allowed) => sameName(allowed, name)) ?? true;

/** The role's skills, as pi spells them. */
export const skillNamesOf = (pi: ExtensionAPI, role: Role): string[] | undefined =>
  role.skills && skillsOf(pi).flatMap(({ name }) => (allowsSkill(role, name) ? name : []));

function unknownName(pi: ExtensionAPI, { id, leader, members }: Team): string | undefined {
  const tools = pi.getAllTools().map(({ name }) => name);
  const skills = skillsOf(pi).map(({ name }) => name);
  for (const role of [leader, ...members]) {
    const describe = (kind: string, unknown: string[], known: string[]): string =>
      `Team ${id}: ${role.name} has the unknown ${kind} ${someOf(unknown)}. Choose from: ${someOf(known, 50) || "none"}.`;
    const { dropped } = selectTools(role, role === leader ? tools : [...tools, "git"], pi.getAllTools());
    const missing = role.skills?.filter((skill) => !skills.some((name) => sameName(name, skill))) ?? [];
    if (dropped.length > 0) return describe("tool", dropped, tools);
    if (missing.length > 0) return describe("skill", missing, skills);
  }
  return undefined;
}

/** Throws if an allowlist names a tool or skill that pi lacks, even once its MCP servers have connected. */
export async function checkAllowlists(pi: ExtensionAPI, team: Team): Promise<void> {
  if (unknownName(pi, team)) await Promise.allSettled(pi.getPendingNamespaces().map(({ ready }) => ready));
  const problem = unknownName(pi, team);
  if (problem) throw new Error(problem);
}
