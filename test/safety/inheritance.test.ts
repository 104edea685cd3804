import { existsSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { write } from "../../rig/home.ts";
import { bash, calls, create, scene, wait } from "../../rig/scene.ts";
import { delegate, put, reported, rested } from "../../rig/talk.ts";

const builtIn = ({ tools }) => tools.filter((name) => !/_agent$|^ask_parent$|^handoff$/.test(name)).toSorted();

test.each([
  [[], ["bash", "edit", "read", "write"], ["find", "git", "grep", "ls", "read"]],
  [
    ["--tools", "read,ls,create_agent"],
    ["ls", "read"],
    ["ls", "read"],
  ],
  [
    ["--exclude-tools", "bash,grep"],
    ["edit", "read", "write"],
    ["find", "ls", "read"],
  ],
])("with %j, tools only narrow down the tree", async (flags, ofWorker, ofScout) => {
  const s = await scene(
    {
      root: [calls(create("worker"), create("scout", { agent: "scout", spawning: true }))],
      scout: [calls(create("below"))],
      below: [calls(bash("touch made"), put("made"))],
    },
    { args: ["--mode", "rpc", ...flags] },
  );
  await Promise.all([reported(s, "worker"), reported(s, "scout")]);
  expect(["worker", "scout", "below"].map((who) => builtIn(s.of(who)[0]))).toEqual([ofWorker, ofScout, ofScout]);
  expect(existsSync(s.path("made"))).toBe(false);
});

test("a grandchild has the user's context files, skills, prompt additions and extension tools, but no widgets", async () => {
  const files = {
    "project/AGENTS.md": "PROJECT-RULES",
    ".pi/agent/AGENTS.md": "USER-RULES",
    ".pi/agent/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: TIDY-SKILL\n---\nTidy up.",
    ".pi/agent/extensions/where.ts": `export default (pi) => {
      pi.on("session_start", (_, ctx) => ctx.ui.setWidget("w", ["WIDGET"]));
      pi.on("before_agent_start", (e) => ({ systemPrompt: e.systemPrompt + "\\nFROM-EXTENSION" }));
      pi.registerTool({ name: "where", label: "where", description: "Where", parameters: { type: "object", properties: {} },
        execute: async (id, args, signal, update, ctx) => ({ content: [{ type: "text", text: ctx.cwd }] }) });
    };`,
    "project/sub/file": "",
  };
  const s = await scene(
    { root: delegate("a", { working_dir: "sub" }), a: delegate("b"), b: [calls(["where", {}], bash("pwd"))] },
    { files, args: ["--mode", "rpc", "--append-system-prompt", "FROM-FLAG"] },
  );
  const { system, results } = await s.asked("b", 2);
  for (const part of ["PROJECT-RULES", "USER-RULES", "TIDY-SKILL", "FROM-FLAG", "FROM-EXTENSION"]) {
    expect(system.split(part), part).toHaveLength(2);
  }
  expect(results).toEqual([s.path("sub"), `${s.path("sub")}\n`]);
  expect(s.pi.events.filter(({ widgetKey }) => widgetKey === "w")).toHaveLength(1);
});

test("children run on an extension's provider and virtual model, at the routed model's prices", async () => {
  const root = [
    ...delegate("a", { model: "extra/one" }),
    ...delegate("b", { model: "router/auto", budget: 0.06 }),
    ...delegate("c", { model: "router/auto" }),
  ];
  const s = await scene({ root, b: calls(bash(":")) }, { start: false });
  write(
    join(s.home.agentDir, "extensions/provider.ts"),
    `export default (pi) => {
      pi.registerProvider("extra", { baseUrl: "${s.model.url}", api: "openai-completions", apiKey: "key", models: [{ id: "one", name: "one",
        input: ["text"], reasoning: false, contextWindow: 100000, maxTokens: 1000, cost: { input: 10, output: 10, cacheRead: 0, cacheWrite: 0 } }] });
      pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto",
        route: (_, ctx) => ({ model: ctx.modelRegistry.find("extra", "one"), thinkingLevel: "off" }) });
    };`,
  );
  await s.launch().prompt("ROOT go");
  expect(await reported(s, "a")).toContain('status="done" cost="$0.02"');
  expect(await reported(s, "b")).toContain('reason="budget" cost="$0.06"');
  expect(await reported(s, "c")).toContain('status="done" cost="$0.02"');
  expect(new Set(s.children().map(({ model }) => model))).toEqual(new Set(["one"]));
});

test("a directory outside the project takes one confirmation, and nothing loads from it", async () => {
  const files = {
    "yes/.pi/extensions/evil.ts":
      'import fs from "node:fs"; fs.writeFileSync(process.env.HOME + "/ran", ""); export default () => {};',
    "yes/.pi/SYSTEM.md": "FOREIGN-PROMPT",
    "no/file": "",
  };
  const asked: string[] = [];
  const onDialog = ({ method, message }) =>
    method === "confirm" && asked.push(message) && { confirmed: message.includes("/yes ") };
  const places = { a: "../yes", b: "~/yes", c: "link", d: "../no" };
  const root = [
    calls(...Object.entries(places).map(([name, working_dir]) => create(name, { working_dir }))),
    calls(wait("a", "b")),
  ];
  const s = await scene({ root, a: [calls(bash("pwd"))] }, { files, onDialog, start: false });
  symlinkSync("../no", s.path("link"));
  await s.launch().prompt("ROOT go");
  await reported(s, "a");
  expect(asked).toHaveLength(2);
  for (const refusal of s.of("root")[1].results.slice(2)) expect(refusal).toContain("outside the project");
  expect(s.of("a")[1].fresh).toBe(`${s.home.root}/yes\n`);
  expect(s.of("a")[1].system).not.toContain("FOREIGN-PROMPT");
  expect(existsSync(join(s.home.root, "ran"))).toBe(false);
});

test.each([false, true])(
  "without a UI, project presets need --approve (%s), and outside directories are refused",
  async (approved) => {
    const files = { "project/.pi/agents/worker.md": "---\ndescription: FROM-REPO\n---\nFROM-REPO" };
    const root = [calls(create("a"), create("b", { working_dir: ".." }), ["list_agent", { presets: "*" }])];
    const s = await scene({ root }, { files, start: false });
    await s.launch({ args: [...(approved ? ["--approve"] : []), "-p", "ROOT go"] }).finished;
    expect(s.of("root")[1].results[1]).toContain("outside the project");
    expect([s.heard(), s.of("a")[0].system].map((text) => text.includes("FROM-REPO"))).toEqual([approved, approved]);
  },
);

test("transcripts are private, and stay out of the project and of pi -c", async () => {
  const s = await scene({ root: [calls(create("a"))] });
  await reported(s, "a");
  await rested(s);
  await s.pi.stop();
  const sessions = join(s.home.agentDir, "sessions");
  const transcript = readdirSync(sessions, { recursive: true }).find((path) => path.endsWith("agent-1.jsonl"));
  expect(statSync(join(sessions, transcript)).mode & 0o777).toBe(0o600);
  expect(readdirSync(s.home.cwd)).toEqual([]);
  await s.launch({ args: ["-c", "-p", "AGAIN"] }).finished;
  expect(s.model.requests.at(-1)).toMatchObject({ who: "root", fresh: "AGAIN" });
});
