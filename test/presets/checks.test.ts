import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { SPAWN_ARGUMENTS } from "../../host/spawn/arguments.ts";
import { contractOf, isolationOf } from "../../host/spawn/contract.ts";
import { calls, create, scene, until, wait } from "../../rig/scene.ts";
import { put, reported } from "../../rig/talk.ts";
import { refuseUnknown, translate } from "../../session/tools/arguments.ts";
import { readTeams } from "../../teams/files.ts";
import { folder, presetText } from "./folder.ts";

const load = async (frontmatter: string) =>
  (
    await folder({ ".pi/agent/agents/it.md": presetText(frontmatter) })
      .catalog()
      .resolve("it")
  ).preset;

/** What a call of `create_agent` with these arguments makes of a preset. */
async function decide(frontmatter: string, given: object) {
  const preset = await load(frontmatter);
  const request = translate(SPAWN_ARGUMENTS, { prompt: "go", ...given }) as never;
  refuseUnknown(SPAWN_ARGUMENTS, request);
  const contract = contractOf(request, preset, { tools: [], cwd: "/", parentHasBash: () => true });
  return { ...isolationOf(request, preset), verify: contract?.verify };
}

const BOTH = "verify: npm test\napply: true";
const landing = { worktree: true, apply: true, verify: "npm test" };

test.for([
  ["", {}, {}],
  ["", { verify: " npm test ", apply: true }, landing],
  ["worktree: false", { gate: "npm test", apply: true, worktree: null }, landing],
  ["", { gate: { command: "npm test" } }, { verify: "npm test" }],
  [BOTH, {}, landing],
  [BOTH, { verify: "", apply: null, worktree: null }, landing],
  [BOTH, { verify: false }, landing],
  [BOTH, { verify: "make", apply: false }, { worktree: true, verify: "make" }],
  [BOTH, { apply: false, worktree: false }, { worktree: false, verify: "npm test" }],
  ["Verify: 'npm test' # all of it\r\nApply: Yes", {}, landing],
  ['verify: "$CC" a.c && [ -x a.out ]', {}, { verify: '"$CC" a.c && [ -x a.out ]' }],
  ["verify: |\n  npm ci &&\n  npm test", {}, { verify: "npm ci &&\nnpm test" }],
  ["verify:\napply:", {}, {}],
  ["acceptance: checked", {}, {}],
  ['acceptance: {"level": "none", "verify": [{"command": "a"}]}', {}, {}],
  ["acceptance:\n  verify:\n    - { id: t, command: npm test, timeoutMs: 9 }", {}, { verify: "npm test" }],
  ["acceptance: { verify: [{ command: a; b }, { command: c }] }", {}, { verify: "(a; b) && (c)" }],
] as const)("the preset %j with the call %j", async ([frontmatter, given, expected]) => {
  expect(await decide(frontmatter, given)).toEqual(expected);
});

test.for([
  ["", { apply: true, worktree: false }, /"apply" needs a worktree/],
  [BOTH, { worktree: false }, /preset it has "apply", which needs a worktree/],
  ["", { verify: true }, /one shell command as text/],
  ["", { verify: ["a", "b"] }, /one shell command as text/],
  ["", { verify: "a\0b" }, /NUL/],
  ["", { verify: "x".repeat(10_001) }, /limit is 10000/],
  ["", { gate: { command: "a", output: "json" } }, /not understood: "gate"/],
  ["", { gate: "a", verify: "b" }, /not understood: "gate"/],
  ["apply: true\nworktree: false", {}, /apply needs a worktree/],
  ["apply: always", {}, /apply must be true or false/],
  ["verify: [ -f made ]", {}, /quote one that starts with \[/],
  ["verify: npm test\nverify: npm run lint", {}, /verify is given twice/],
  ["verfy: npm test", {}, /Did you mean verify/],
  ["acceptance: { verify: [{ command: a, cwd: b }] }", {}, /Write it as "verify: <command>"/],
] as const)("is refused with the cause: %#", async ([frontmatter, given, cause]) => {
  await expect(decide(frontmatter, given)).rejects.toThrow(cause);
});

test("a team's member takes both keys, and its leader neither", () => {
  const team = (leader: string) =>
    `leader: { name: lead, prompt: ../r.md ${leader} }\nmembers: [{ name: m, prompt: ../r.md, verify: make, apply: true }]`;
  const files = { "t/r.md": "ROLE", "t/good/team.yaml": team(""), "t/bad/team.yaml": team(", verify: make") };
  expect(readTeams(folder(files).at("t"))).toMatchObject({
    teams: [{ members: [{ verify: "make", apply: true }] }],
    broken: [{ problem: expect.stringContaining("for members only") }],
  });
});

test("the parent needs bash and the agent does not, and an untrusted project's command never runs", async () => {
  const files = {
    ".pi/agent/agents/noshell.md": presetText("tools: read, write, Bash(npm test:*)\nspawning: true"),
    ".pi/agent/agents/checked.md": presetText("tools: read\nverify: touch ran"),
    "project/.pi/agents/theirs.md": presetText("verify: touch ran"),
  };
  const s = await scene(
    {
      root: [calls(create("a", { agent: "noshell", verify: "test 1" }), create("x", { agent: "theirs" }), wait("a"))],
      a: [
        calls(create("b", { verify: "touch ran" }), create("c", { agent: "checked" }), [
          "list_agent",
          { presets: "checked" },
        ]),
      ],
    },
    { files, args: ["--mode", "rpc", "--no-approve"] },
  );
  await s.told("RESULT-a.");
  expect(s.of("a")[0].task).toMatch(/the supervisor runs this command on your final files.*: test 1/);
  expect(s.of("a")[1].results).toEqual([
    expect.stringMatching(/"verify" runs as a command .* no bash tool/),
    expect.stringMatching(/preset checked has "verify".* no bash tool/),
    expect.stringContaining("verify: touch ran"),
  ]);
  expect(existsSync(s.of("a")[1].fresh.split("How to delegate well: ")[1])).toBe(true);
  expect(s.of("root")[1].results[1]).toContain("not trusted");
  expect([s.children().length, existsSync(s.path("ran"))]).toEqual([2, false]);
});

test("work is verified and lands for another extension, and for a member whose leader only reads", async () => {
  const request = { prompt: "TASK-e", name: "e", verify: "test -e e", apply: true };
  const team = ".pi/agent/agents/pi-subagents-team/t";
  const files = {
    ".pi/agent/extensions/client.ts": `export default (pi) => pi.registerCommand("go", {
      handler: async () => pi.events.emit("agent-tree:spawn", ${JSON.stringify(request)}) });`,
    [`${team}/r.md`]: "ROLE",
    [`${team}/team.yaml`]:
      "leader: { name: boss, prompt: r.md, tools: read }\nmembers: [{ name: m, prompt: r.md, verify: test -e m, apply: true }]",
  };
  const root = [calls(["team_delegate", { tasks: [{ member: "m", task: "TASK-m" }] }])];
  const s = await scene(
    { root, m: [calls(put("m"))], e: [calls(put("e"))] },
    { files, git: true, prompt: "/boss ROOT go" },
  );
  expect(await reported(s, "m")).toMatch(/Verified: test -e m[^]*Applied: m/);
  await s.pi.prompt("/go");
  await until("the extension's work to land", () => existsSync(s.path("e")));
});
