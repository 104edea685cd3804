import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { selectTools, withheldTools } from "../../presets/tools.ts";
import { folder, presetText } from "./folder.ts";

const USER = ".pi/agent/agents";
const tool = (name, path, readOnlyHint?) => ({
  name,
  annotations: { readOnlyHint },
  sourceInfo: { path, source: "auto" },
});
const BUILT_IN = ["read", "bash", "edit", "write", "grep"];
const KNOWN = [
  ...BUILT_IN.map((name) => tool(name, `builtin:${name}`)),
  tool("deploy", "/x/ship/index.ts"),
  tool("mcp__hub__get", "builtin:mcp", true),
  tool("mcp__hub__put", "builtin:mcp", false),
];
const ALL = KNOWN.map(({ name }) => name);
const but = (...names) => ALL.filter((name) => !names.includes(name));
const READING = ["read", "grep", "mcp__hub__get"];
const load = async (frontmatter) =>
  (
    await folder({ [`${USER}/it.md`]: presetText(frontmatter) })
      .catalog()
      .resolve("it")
  ).preset;
const hook = (matcher) => `hooks:\n  PreToolUse:\n    - ${matcher}\n      hooks: [{ type: command, command: ./check }]`;

test.for([
  ["tools: -bash, -edit", but("bash", "edit", "write")],
  ['tools: ["*", "!bash"]', but("bash")],
  ["tools: all, -Write", but("write")],
  ["tools:\n  - -bash", but("bash")],
  ["tools: +grep", ALL],
  ["tools: read, bash, -bash", ["read"]],
  ['tools:\n  "*": false\n  read: true', ["read"]],
  ["tools:\n  hub_*: false\n  patch: false", but("mcp__hub__get", "mcp__hub__put")],
  ["excludeTools: bash, edit", but("bash", "edit", "write")],
  ["disallowedTools: Bsah, edti", but("bash", "edit", "write")],
  ["disallowed_tools: -run_shell_command, replace", but("bash", "edit", "write")],
  ["allowed-tools: Read, Grep", ["read", "grep"]],
  ["tools: read, bash\nallowed-tools: Read, Grep", ["read"]],
  ["allowed-tools: Bash(git", READING],
  ["tools: [read_file, grep_search, mcp_hub_get]", READING],
  ["tools: ['search/codebase', 'edit/editFiles', 'hub/get']", but("bash", "deploy", "mcp__hub__put")],
  ["tools: [execute, 'hub/*']", ["bash", "mcp__hub__get", "mcp__hub__put"]],
  ["readonly: true", READING],
  ["description: Looks\n  read-only: Yes", READING],
  ["readonly: ture", READING],
  ["readonly: false\npermissionMode: acceptEdits\nmode: subagent\nacceptanceRole: read-only", ALL],
  ["permissionMode: plan\ntools: read, deploy", ["read"]],
  ["permissionMode: paln", READING],
  ["sandbox_mode: read-only", READING],
  ["launcher: jail", READING],
  ["permission: {edit: deny}", but("edit", "write")],
  ["permission:\n  bash: ask\n  mcp: deny\n  doom_loop: deny", ["read", "edit", "write", "grep", "deploy"]],
  ['permission:\n  bash:\n    "*": allow\n    "rm *": deny', but("bash")],
  ['permission:\n  bash:\n    "*": allow\n    "ls *": allow', ALL],
  ['permission:\n  "*": deny\n  read: allow\n  edit: allow\n  bash: {"ls *": allow}', ["read", "edit", "write"]],
  ["permission:\n  *: deny", READING],
  ["permission: deny", []],
  ['permissions:\n  - action: shell\n    resource: "*"\n    effect: deny', but("bash")],
  ["permissions:\n  allow: [Read]\n  deny: [Write, Bash(rm:*)]", but("bash", "write")],
  ["permissions: [read, bash]", ["read", "bash"]],
  ["permissions: [look, touch]", READING],
  [hook("matcher: Bash"), but("bash")],
  [hook('matcher: "^(Edit|mcp__.*)$"'), ["read", "bash", "grep", "deploy"]],
  [hook('matcher: "[BE].+"'), []],
  [hook("name: any"), []],
  ["hooks:\n  PostToolUse:\n    - matcher: Bash\n  pre: echo", ALL],
  ["isolated: true", BUILT_IN],
  ["extensions: false", BUILT_IN],
  ["extensions: [Ship]", [...BUILT_IN, "deploy"]],
  ["exclude_extensions: ship", but("deploy")],
  ['tools: "*, ext:mcp/mcp__hub__get"', [...BUILT_IN, "mcp__hub__get"]],
  ["books: 3\nroles: a\nmax_tokens: 5\nsteps: [plan, act]\nagents: {a: b}", ALL],
])("%j leaves its tools", async ([frontmatter, tools]) => {
  expect(selectTools(await load(frontmatter), ALL, KNOWN).tools).toEqual(tools);
});

test.for([
  ["Bash(git diff:*)", true],
  ["Bash(git:*)", true],
  ["run_shell_command(git log)", true],
  ["Bash(npm test, git show *)", true],
  ["Bash(git push:*)", false],
  ["Read(git diff)", false],
  ["read, *", false],
  ["git, -Bash(git log:*)", false],
])("tools: %s grants git: %s", async ([tools, granted]) => {
  expect(selectTools(await load(`tools: ${tools}`), ["git"]).tools).toEqual(granted ? ["git"] : []);
});

test("an extension's own tool is meant before another product's word", async () => {
  const known = [...KNOWN, tool("execute", "/x/sql.ts")];
  expect(selectTools(await load("tools: execute"), [...ALL, "execute"], known).tools).toEqual(["execute"]);
});

test.for([
  ["tools: Read, Bash(npm test:*)", [{ cause: "Bash(npm test:*)", tools: ["bash"] }]],
  ["tools: Bash, Bash(npm test:*)", []],
  ["disallowedTools: Write, Bash(rm:*)", [{ cause: "Bash(rm:*)", tools: ["bash"] }]],
  ["permission: {edit: ask, bash: deny}", [{ cause: "permission", tools: ["edit", "write"] }]],
  [`tools: read, edit\n${hook("matcher: Bash|Edit")}`, [{ cause: "hooks", tools: ["edit"] }]],
  ["readonly: true", []],
])("%j names what it loses to a rule that cannot be enforced", async ([frontmatter, withheld]) => {
  expect(withheldTools(await load(frontmatter), ALL, KNOWN)).toEqual(withheld);
});

test.for([
  ["timeoutMs: 90000\ntimeout_mins: 2\nsteps: 8\nmax_turns: 0", { timeout: 90, maxTurns: 8 }],
  ['toolBudget: {"hard": 12}\nmaxBudgetUsd: 2', { maxTurns: 12, budget: 2 }],
  ["inheritSkills: false", { skills: [] }],
  ["inheritSkills: false\nskills: a", { skills: ["a"] }],
  ["permission: {skill: deny}\nskills: a", { skills: [] }],
  ["tools: Agent(Scout, reviewer)\nallowedAgents: scout, worker", { bounds: { allowedAgents: ["scout"] } }],
  ["isolation: off", { worktree: undefined }],
])("%j is read", async ([frontmatter, expected]) => {
  expect(await load(frontmatter)).toMatchObject(expected);
});

test.for([
  ["enabled: false", /it\.md is disabled/],
  ["disable: true", /disabled/],
  ["enabled: flase", /enabled must be true or false/],
  ["disalowed_tools: bash", /unknown key "disalowed_tools". Did you mean disallowed_tools/],
  ["Budgt: 1", /"Budgt".*budget/],
  ["readnly: true", /readonly/],
  ["tool: read", /tools/],
  ["readonly: true\nread_only: false", /twice/],
  ["tools:\n  -read\n  -grep", /dash with no space/],
])("%j starts nothing", async ([frontmatter, cause]) => {
  await expect(load(frontmatter)).rejects.toThrow(cause);
});

test("names find the file that was meant, or an error, and never a worker in its place", async () => {
  const catalog = folder({
    [`${USER}/planner.agent.md`]: presetText("aliases: architect"),
    [`${USER}/explorer.toml`]: 'sandbox_mode = "read-only"',
    [`${USER}/worker.toml`]: "",
    [`${USER}/bare.md`]: "No frontmatter.",
    [`${USER}/scout.md`]: presetText("tools: read, write"),
    [`${USER}/general-purpose.md`]: presetText("enabled: false"),
    "project/.claude/agents/auditor.md": presetText(),
  }).catalog();
  const found = (name) => catalog.resolve(name).then(({ preset }) => preset);
  for (const name of ["planner", "planner.agent", "Architect"]) expect((await found(name)).name).toBe("planner");
  expect([(await found()).name, (await found("generalPurpose")).name]).toEqual(["worker", "general"]);
  for (const name of ["Explore", "Plan"]) expect(selectTools(await found(name), ALL).tools).toEqual(["read"]);
  await expect(found("explorer")).rejects.toThrow(/explorer\.toml is not Markdown/);
  await expect(found("bare")).rejects.toThrow(/bare\.md/);
  await expect(found("general-purpose")).rejects.toThrow(/disabled/);
  await expect(found("auditor")).rejects.toThrow(/\.claude\/agents is not in use/);
});

test("the listing points out another product's folder until it is in use", () => {
  const { at, write, catalog } = folder({
    "project/.claude/agents/a.md": presetText(),
    ".claude/agents/b.md": presetText(),
    [`${USER}/c.md`]: presetText(),
  });
  expect(catalog().list("*").problems.join("\n")).toMatch(
    /link to it[^]*"\.\.\/\.claude\/agents"|"\.\.\/\.claude\/agents"[^]*link to it/,
  );
  write("project/.pi/subagents.json", { paths: ["../.claude/agents"] });
  symlinkSync(at(".claude/agents"), at(`${USER}/claude`));
  expect(catalog().list("*").problems).toEqual([]);
});
