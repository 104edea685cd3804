/** What a team's leader is told. */

interface TeamOutline {
  id: string;
  description: string;
  leader: { name: string; body: string };
  members: { name: string; description: string }[];
}

export const TEAM_WORDING = {
  activate: (teams: TeamOutline[]): string =>
    [
      "Become a team's leader, when the user asks for that team, then go on with their task. The teams:",
      ...teams.map(({ id, leader, description }) => `- ${id} (leader ${leader.name}): ${description}`),
    ].join("\n"),
  activated: ({ id, leader, members }: TeamOutline): string =>
    `You are now ${leader.name}, the leader of ${id}, with the members ${members.map(({ name }) => name).join(", ")}. Go on with the user's task in that role.`,
  delegate:
    "As a team's leader, give tasks to members and wait for all their results. They work at the same time, one task each, and remember their earlier tasks.",
  task: "Complete in itself: the member cannot see this conversation.",
  role: ({ id, leader, members }: TeamOutline): string =>
    [
      `You are ${leader.name}, the leader of the team ${id}.\n\n${leader.body}\n`,
      "Give work to these members with team_delegate. They share your directory, so never have two edit one file at once.",
      ...members.map(({ name, description }) => `- ${name}: ${description}`),
    ].join("\n"),
  forbidden: (what: string, leader: string): string => `${what} is not allowed for the team leader ${leader}.`,
  unstarted: (cause: string): string => `failed to start. ${cause}`,
};
