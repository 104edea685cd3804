import {
  type BuildSystemPromptOptions,
  type ExtensionAPI,
  type Skill,
  formatSkillsForPrompt,
  isToolCallEventType,
} from "@earendil-works/pi-coding-agent";
import { skillsOf } from "../host/spawn/skills.ts";
import { TEAM_WORDING } from "../prompts/teams.ts";
import { physical, resolveFrom } from "../system/paths.ts";
import { allowsSkill } from "./allowlists.ts";
import type { Team } from "./files.ts";
import type { TeamMode } from "./mode.ts";

/** Holds the main conversation to its leader's role: in what it is shown, and in what it can call. */
export function bindLeader(pi: ExtensionAPI, mode: TeamMode, warn: (message: string) => void): void {
  const forbiddenSkill = (isMeant: (skill: { name: string; path: string }) => boolean): string | undefined => {
    const leader = mode.team?.leader;
    const skill = leader?.skills && skillsOf(pi).find((each) => !allowsSkill(leader, each.name) && isMeant(each));
    return skill && TEAM_WORDING.forbidden(`The skill ${skill.name}`, leader.name);
  };

  pi.on("tool_call", (event, { cwd }) => {
    if (!mode.team) return undefined;
    const file = isToolCallEventType("read", event) && physical(resolveFrom(cwd, event.input.path.replace(/^@/, "")));
    const reason = mode.allows(event.toolName)
      ? file && forbiddenSkill(({ path }) => physical(path) === file)
      : TEAM_WORDING.forbidden(event.toolName, mode.team.leader.name);
    return reason ? { block: true, reason } : undefined;
  });

  pi.on("input", ({ text }) => {
    const reason = text.startsWith("/skill:") && forbiddenSkill(({ name }) => text.split(/\s/)[0] === `/skill:${name}`);
    if (!reason) return undefined;
    warn(`${reason} /team exit leaves team mode.`);
    return { action: "handled" };
  });

  // A tool search, or an MCP server that connects, adds to the active tools.
  pi.on("turn_end", () => mode.narrowTools());
  showRole(pi, mode);
}

function showRole(pi: ExtensionAPI, mode: TeamMode): void {
  let run: { team?: Team; skills: Skill[]; options?: BuildSystemPromptOptions } = { skills: [] };
  const shownSkills = (): Skill[] => run.skills.filter(({ name }) => !mode.team || allowsSkill(mode.team.leader, name));

  // The host has already copied these options, and sections are passed on only to forks, so members see none of this.
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    run = { team: mode.team, skills: options.skills, options };
    if (!mode.team) return;
    mode.narrowTools();
    options.skills = shownSkills();
    options.sections.team = TEAM_WORDING.role(mode.team);
    if (options.forceSystemPrompt !== undefined) options.forceSystemPrompt += `\n\n${options.sections.team}`;
  });

  // Where another extension has replaced the whole system prompt, pi sends no section.
  pi.on("tool_result", ({ toolName, content, structuredContent, isError }) => {
    if (toolName !== "team_activate" || isError || !mode.team || run.options?.forceSystemPrompt === undefined)
      return undefined;
    return { content: [...content, { type: "text", text: TEAM_WORDING.role(mode.team) }], structuredContent };
  });

  // pi fixes the system prompt as a run starts, so a change of team within a run is made in each request.
  pi.on("context_with_system", ({ messages }) => {
    if (mode.team === run.team) return undefined;
    const framed = (name: string, text?: string): string | null => (text ? `<${name}>\n${text}\n</${name}>` : null);
    const team = framed("team", mode.team && TEAM_WORDING.role(mode.team));
    const skills = framed("skills", formatSkillsForPrompt(shownSkills()).trim());
    const last = messages.findLast(({ role }) => role === "system");
    return {
      messages: messages.map((message) =>
        message === last && message.role === "system"
          ? { ...message, sections: { ...message.sections, skills, team } }
          : message,
      ),
    };
  });
}
