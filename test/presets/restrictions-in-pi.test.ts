import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { calls, create, scene, wait } from "../../rig/scene.ts";
import { presetText } from "./folder.ts";

const presets = (forms) =>
  Object.fromEntries(Object.entries(forms).map(([name, text]) => [`.pi/agent/agents/${name}.md`, presetText(text)]));
const spawnAll = (forms) => Object.keys(forms).map((name) => create(name, { agent: name }));
const skill = (name, more = "") => ({
  [`.pi/agent/skills/${name}/SKILL.md`]: presetText(`name: ${name}\ndescription: ABOUT-${name}${more}`, `BODY-${name}`),
});

test("restrictions decide an agent's tools and its descendants', and the spawn says what could not be enforced", async () => {
  const extension = `export default (pi) => {
    const tool = (name, readOnlyHint) => pi.registerTool({ name, label: name, description: name, annotations: { readOnlyHint },
      parameters: { type: "object", properties: {} }, execute: async () => ({ content: [] }) });
    tool("lookup", true);
    tool("deploy");
  }`;
  const forms = {
    plan: "permissionMode: plan\nspawning: true",
    scoped: 'permission:\n  edit: deny\n  task: deny\n  bash: {"*": ask, "git diff*": allow}\nspawning: true',
    hooked: "tools: Read, Bash\nhooks:\n  PreToolUse:\n    - matcher: Bash",
    alone: "isolated: true",
    picky: "spawning: true\nallowedAgents: scout",
    manual: "disable-model-invocation: true",
  };
  const s = await scene(
    {
      root: [calls(...spawnAll(forms))],
      plan: [calls(create("below", { spawning: false }), wait("below"))],
      picky: [calls(create("no"), create("yes", { agent: "Explore" }), wait("yes"))],
    },
    {
      files: { ...presets(forms), ".pi/agent/extensions/tools.ts": extension },
      onDialog: ({ method }) => method === "confirm" && { confirmed: false },
    },
  );
  const toolsOf = async (name) => (await s.asked(name)).tools.filter((tool) => tool !== "ask_parent").toSorted();
  expect(await toolsOf("below")).toEqual(["find", "git", "grep", "lookup", "ls", "read"]);
  expect(await toolsOf("scoped")).toEqual(["deploy", "find", "git", "grep", "lookup", "ls", "read"]);
  expect(await toolsOf("hooked")).toEqual(["read"]);
  expect(await toolsOf("alone")).toEqual(["bash", "edit", "read", "write"]);
  expect(await toolsOf("yes")).toEqual(["find", "git", "grep", "ls", "read"]);
  expect((await s.asked("picky", 2)).results[0]).toMatch(/may not start worker.*scout/);
  const [plan, scoped, hooked, , , manual] = (await s.asked("root", 2)).results;
  expect(plan).not.toContain("notes");
  expect(scoped).toMatch(/permission.*cannot be enforced.*without: bash\./);
  expect(hooked).toMatch(/hooks.*without: bash\./);
  expect([manual, s.of("manual"), s.of("no")]).toEqual([expect.stringContaining("has not allowed"), [], []]);
});

test("a skill that a preset names reaches the agent, or the spawn says why not", async () => {
  const forms = {
    reader: "skills: Plain, hidden, missing\nspawning: true",
    blind: "skills: plain\ntools: grep",
  };
  const files = {
    ...presets({ ...forms, other: "skills: other" }),
    ...skill("plain"),
    ...skill("other"),
    ...skill("hidden", "\ndisable-model-invocation: true"),
  };
  const s = await scene(
    { root: [calls(...spawnAll(forms))], reader: [calls(create("b", { agent: "other" }))] },
    { files },
  );
  const seen = async (name) => (await s.asked(name)).system.match(/(?:ABOUT|BODY)-\w+/g)?.toSorted();
  expect([await seen("reader"), await seen("blind"), await seen("b")]).toEqual([
    ["ABOUT-plain", "BODY-hidden"],
    ["BODY-plain"],
    undefined,
  ]);
  expect((await s.asked("root", 2)).results[0]).toContain("has not loaded: missing");
  expect((await s.asked("reader", 2)).results[0]).toContain("its parent lacks: other");
});

test("an agent gets the AGENTS.md of its folder, unless its preset wants none", async () => {
  const files = {
    ...presets({ bare: "inheritProjectContext: false", local: "inheritGlobalContext: false" }),
    ".pi/agent/AGENTS.md": "RULES-user",
    "project/AGENTS.md": "RULES-project",
    "project/api/AGENTS.md": "RULES-api",
    "project/api/db/AGENTS.md": "RULES-db",
  };
  const spawns = [
    create("a", { working_dir: "api", worktree: true }),
    create("bare", { agent: "bare", working_dir: "api" }),
    create("local", { agent: "local" }),
  ];
  const s = await scene(
    { root: [calls(...spawns)], a: [calls(create("b", { working_dir: "db" }), wait("b"))] },
    { files, git: true },
  );
  const rules = async (name) => (await s.asked(name)).system.match(/(?<=RULES-)\w+/g)?.join(" ");
  expect(await Promise.all(["a", "b", "bare", "local"].map(rules))).toEqual([
    "user project api",
    "user project api db",
    undefined,
    "project",
  ]);
});

test("an agent that is denied outside directories, and its children, reach only its own", async () => {
  const attempts = calls(
    ["read", { path: "in.txt" }],
    ["git", { args: ["log", "--format=%s", "HEAD..HEAD", "HEAD"] }],
    ["read", { path: "../out.txt" }],
    ["write", { path: "link/new/made", content: "x" }],
    ["grep", { pattern: "OUT", path: "@~" }],
    ["git", { args: ["diff", "/dev/null", "../out.txt"] }],
    create("away", { working_dir: ".." }),
    create("b"),
  );
  const s = await scene(
    {
      root: [calls(create("a", { agent: "kept", working_dir: "sub" }))],
      a: [attempts],
      b: [calls(["ls", { path: ".." }])],
    },
    {
      git: true,
      start: false,
      files: {
        ...presets({ kept: "permission:\n  external_directory: deny\nspawning: true" }),
        "project/sub/in.txt": "IN",
        "project/out.txt": "OUT",
      },
    },
  );
  symlinkSync("..", s.path("sub/link"));
  await s.launch().prompt("ROOT go");
  const { results, tools } = await s.asked("a", 2);
  expect(results.map((text) => text.includes("keeps this agent inside"))).toEqual([
    false,
    false,
    true,
    true,
    true,
    true,
    true,
    false,
  ]);
  expect([results[0], tools.includes("bash")]).toEqual(["IN", false]);
  expect((await s.asked("b", 2)).fresh).toContain("keeps this agent inside");
});
