import { expect, test } from "vitest";
import { readTeams } from "../../teams/files.ts";
import { folder } from "../presets/folder.ts";

const CLEAN = `description: Builds
leader:
  name: lead
  prompt: role.md
  tools: [read, grep]
members:
  - name: coder
    prompt: role.md
    skills: []
    model: 0550
    thinkingLevel: off
`;

function read(texts, file = "team.yaml") {
  const files = Object.entries(texts).flatMap(([id, text]) => [
    [`teams/${id}/${file}`, text],
    [`teams/${id}/role.md`, "\uFEFFROLE\r\n"],
  ]);
  return readTeams(folder({ ...Object.fromEntries(files), "teams/README.md": "", "teams/.git/HEAD": "" }).at("teams"));
}

test.for([
  ["clean", CLEAN],
  ["BOM and CRLF", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`],
  ["blank lines and comments", `---\n# Mine\n${CLEAN.replaceAll("\n", "  \n\n")}`],
  ["capitals", CLEAN.replace(/\w+:|off/g, (word) => word.toUpperCase()), "Team.YML"],
  ["other spellings", CLEAN.replace("[read, grep]", "read, grep").replace("thinkingLevel", "thinking_level")],
  ["anchors", CLEAN.replace("prompt: role.md", "prompt: &role role.md").replace("prompt: role.md", "prompt: *role")],
])("team.yaml reads the same: %s", ([, text, file]) => {
  expect(read({ dev: text }, file)).toMatchObject({
    broken: [],
    teams: [
      {
        id: "dev",
        description: "Builds",
        leader: { name: "lead", body: "ROLE", tools: ["read", "grep"], skills: undefined },
        members: [{ name: "coder", tools: undefined, skills: [], model: "0550", thinking: "off" }],
      },
    ],
  });
});

test.for([
  ["", /key: value/],
  ["leader: [", /line 1/],
  [CLEAN.split("members")[0], /members must be a list/],
  [`${CLEAN}  - { name: Coder, prompt: role.md }`, /duplicate member name Coder/],
  [CLEAN.replace("role.md", "gone.md"), /leader: prompt.*gone\.md/],
  [CLEAN.replace("coder", "two words"), /member 1: name must be/],
  [CLEAN.replace("tools", "tool"), /Did you mean tools/],
  [CLEAN.replace("tools", "Tools: all\n  tools"), /tools is given twice/],
  [CLEAN.replace("off", "lots"), /one of off, minimal/],
])("a broken team is named with its cause, and affects no other: %#", ([text, cause]) => {
  const { teams, broken } = read({ bad: text, good: CLEAN.replace("lead\n", "boss\n") });
  const problems = broken.map(({ problem }) => problem);
  expect([teams.map(({ id }) => id), problems]).toEqual([["good"], [expect.stringMatching(cause)]]);
  expect(problems[0]).toContain("bad/team.yaml");
});

test("teams that share a leader's name are both refused", () => {
  const { teams, broken } = read({ one: CLEAN, two: CLEAN.replace("lead\n", "Lead\n") });
  expect([teams, broken.map(({ leader }) => leader)]).toEqual([[], ["lead", "Lead"]]);
});

test.for([
  CLEAN.replaceAll("  ", "\t"),
  CLEAN.replace("Builds", "Builds: all of it").replace("  name: lead", "  # name: old\n  Name: 'lead'"),
  `members:\n  - name: coder\nleader: { prompt: role.md, name: lead`,
  `{ "leader": { "name": "lead" } }`,
])("a broken team still has its leader's name: %#", (text) => {
  expect(read({ bad: text }).broken).toMatchObject([{ leader: "lead" }]);
});
