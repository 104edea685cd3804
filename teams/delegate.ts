import { Type } from "typebox";
import { isSettled } from "../domain.ts";
import { formatState, messageOf, someOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Attachment } from "../host/connection.ts";
import { type ToolAnswer, type ToolCall, type TreeTool, treeTool } from "../host/tool.ts";
import type { Preset } from "../presets/preset.ts";
import { selectTools } from "../presets/tools.ts";
import { TEAM_WORDING } from "../prompts/teams.ts";
import { checkText } from "../supervisor/checks.ts";
import { RESULTS } from "../tools/declarations.ts";
import { answerClaim } from "../tools/wait.ts";
import { skillNamesOf } from "./allowlists.ts";
import { type Role, type Team, sameName } from "./files.ts";
import type { TeamMode } from "./mode.ts";
import { type Assignment, rowOf, showRows } from "./rows.ts";
import { withAdvice, withoutAdvice } from "../prompts/advice.ts";

export function teamDelegate(mode: TeamMode): TreeTool {
  /** Members that a call has claimed, even before their agents exist. */
  const engaged = new Set<Role>();

  /** Refuses the whole batch before any of it starts. */
  function assign(team: Team, tasks: { member: string; task: string }[]): Assignment[] {
    const batch = new Set<Role>();
    return tasks.map(({ member: name, task }) => {
      const member = team.members.find((each) => sameName(each.name, name));
      const choices = someOf(team.members.map((each) => each.name));
      if (!member) throw new Error(`Team ${team.id} has no member ${JSON.stringify(name)}. Choose from: ${choices}.`);
      checkText(`task of ${member.name}`, task);
      if (batch.has(member))
        throw new Error(withAdvice(`${member.name} stands twice in this batch.`, "Join its tasks into one."));
      const agent = mode.agentOf(member);
      if (engaged.has(member) || (agent && !isSettled(agent.status) && agent.status !== "paused")) {
        const state = agent ? ` (${formatState(agent)})` : "";
        throw new Error(`${member.name} already has a task${state}, and cannot run two at once.`);
      }
      batch.add(member);
      return { member, task, notes: [] };
    });
  }

  async function start(team: Team, assignment: Assignment, call: ToolCall): Promise<TreeAgent> {
    const { commands, connection, caller, signal } = call;
    const { member, task } = assignment;
    const known = mode.agentOf(member);
    if (known) return commands.message(known, task).then(() => known);
    const { model, thinking } = mode.settingsOf(member);
    const request = { prompt: task, name: member.name, model, reasoning_effort: thinking };
    const options = { preset: presetOf(team, member, connection.now), asking: false, signal };
    const { agent, notes } = await commands.spawn(caller, request, options);
    mode.enlist(member, agent);
    assignment.notes.push(...notes);
    return agent;
  }

  return treeTool({
    name: "team_delegate",
    description: TEAM_WORDING.delegate,
    audience: "main",
    parameters: Type.Object({
      tasks: Type.Array(Type.Object({ member: Type.String(), task: Type.String({ description: TEAM_WORDING.task }) }), {
        minItems: 1,
      }),
    }),
    outputSchema: Type.Object({
      results: RESULTS,
      unstarted: Type.Record(Type.String(), Type.String(), { description: "The cause, by member" }),
    }),
    async run({ tasks }, call) {
      const { team } = mode;
      if (!team) throw new Error(withAdvice("No team is active.", "Call team_activate first."));
      const assignments = assign(team, tasks);
      for (const { member } of assignments) engaged.add(member);
      try {
        for (const assignment of assignments) {
          await start(team, assignment, call).then(
            (agent) => (assignment.agent = agent),
            (error: unknown) => (assignment.failure = withoutAdvice(messageOf(error))),
          );
        }
        return await collect(assignments, call, mode.team !== team);
      } finally {
        for (const { member } of assignments) engaged.delete(member);
      }
    },
  });
}

/** Cancelling stops the members instead of the wait, so that what they had so far is delivered here, and only here. */
async function collect(assignments: Assignment[], call: ToolCall, isReleased: boolean): Promise<ToolAnswer> {
  const { commands, caller, signal, inScript } = call;
  const ids = assignments.flatMap(({ agent }) => agent?.id ?? []);
  const remarks = assignments.flatMap(({ member, failure, notes }) =>
    (failure ? [TEAM_WORDING.unstarted(failure)] : notes).map((remark) => `${member.name}: ${remark}`),
  );
  if (ids.length === 0) throw new Error(remarks.join("\n"));
  // The stop fails only when the session is closing, which ends the members anyway.
  const cancel = (): void => void commands.stop(ids).catch(() => {});
  if (signal?.aborted || isReleased) cancel();
  signal?.addEventListener("abort", cancel);
  const stopShowing = showRows(assignments, call);
  try {
    const claim = await commands.wait(ids, { caller, inScript, onQuestion: "escalate" });
    const answer = answerClaim(claim, call);
    const unstarted = assignments.flatMap(({ member, failure }) => (failure ? [[member.name, failure] as const] : []));
    return {
      ...answer,
      text: [answer.text, ...remarks].join("\n"),
      data: { ...answer.data, unstarted: Object.fromEntries(unstarted) },
      // Members that have an agent are shown as result cards by now.
      details: { rows: assignments.filter(({ agent }) => !agent).map(rowOf) },
    };
  } finally {
    stopShowing();
    signal?.removeEventListener("abort", cancel);
  }
}

/** A preset turns the supervisor tools on as a set, while a member's allowlist names them like any other. */
function presetOf(team: Team, member: Role, { pi, tools }: Attachment): Preset {
  const ours = tools.map(({ name }) => name);
  const granted = selectTools(member, ours).tools;
  const isOurs = (entry: string): boolean =>
    !entry.includes("*") && selectTools({ tools: [entry], disallowedTools: [] }, ours).tools.length > 0;
  return {
    ...member,
    name: `${team.id}/${member.name}`,
    source: `team ${team.id}`,
    tools: member.tools?.filter((entry) => !isOurs(entry)),
    disallowedTools: [...member.disallowedTools, ...ours.filter((name) => !granted.includes(name))],
    spawning: true,
    skills: skillNamesOf(pi, member),
    extensions: [],
    pinModel: false,
    fallbackModels: [],
    requiredSections: [],
  };
}
