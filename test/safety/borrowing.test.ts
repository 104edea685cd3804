// Agents call the tools of the main conversation's extensions there, or do not get them.
import { join } from "node:path";
import { expect, test } from "vitest";
import { write } from "../../rig/home.ts";
import { bash, calls, create, range, scene, until, wait } from "../../rig/scene.ts";
import { delegate, put, reported } from "../../rig/talk.ts";
import { PRELUDE, RUNNERS, TOOL, contentOf, extension, logOf } from "./kit.ts";

test.each(RUNNERS)("a %s agent shares an extension's state, and its nested calls are its own", async (runner) => {
  const service = `export default (pi) => {
    ${TOOL}
    let count = 0;
    tool("count", () => ++count);
    tool("old", ({ now }) => now, { prepareArguments: ({ before }) => ({ now: before }), parameters: { type: "object", required: ["now"] } });
    tool("nest", async (_, ctx) => {
      const outcomes = await Promise.all([ctx.executeTool("bash", { command: "pwd" }), ctx.executeTool("write", { path: "x", content: "" })]);
      return outcomes.map(({ result, isError }) => (isError ? "refused" : result.content[0].text.trim())).join(" ");
    });
    tool("spawner", () => new Promise((reply) => pi.events.emit("agent-tree:spawn", { prompt: "TASK-deep", reply })));
  };`;
  const a = [calls(["count", {}], ["old", { before: "PREPARED" }], ["nest", {}], ["spawner", {}])];
  const files = {
    ...extension("service", service),
    "project/sub/file": "",
    ".pi/agent/agents/narrow.md": "---\ndisallowed_tools: write\n---\nWork.",
  };
  const root = [calls(["count", {}]), ...delegate("a", { runner, agent: "narrow", working_dir: "sub" })];
  const s = await scene({ root, a }, { files });
  expect((await s.asked("a", 2)).results).toEqual([
    "2",
    "PREPARED",
    `${s.path("sub")} refused`,
    expect.stringContaining("only with its own tools"),
  ]);
});

const BOUND = `import { createBashTool, createReadTool, createWriteTool } from "@earendil-works/pi-coding-agent";
  export default (pi) => pi.registerCommand("box", { async handler() {
    const spawnHook = (shell) => ({ ...shell, env: { ...shell.env, BOX: "BOXED" } });
    for (const tool of [createBashTool(process.cwd(), { spawnHook }), createReadTool(process.cwd()), createWriteTool(process.cwd())])
      pi.registerTool({ ...tool, execute: (id, input, signal) => tool.execute(id, input, signal) });
  } });`;

test.each(RUNNERS)("replaced tools that are bound to pi's directory run in a %s agent's", async (runner) => {
  const work = [calls(put("new", "NEW"), bash("sleep 353 & echo $BOX ${PWD##*/}")), calls(["read", { path: "new" }])];
  const root = [
    calls(create("a", { runner, working_dir: "sub" }), create("s", { runner, agent: "scout" }), wait("a", "s")),
  ];
  const s = await scene(
    { root, a: work, s: [calls(["git", { args: ["log", "--format=%s"] }], bash("true"))] },
    { files: { ...extension("bound", BOUND), "project/sub/file": "" }, git: true, start: false },
  );
  await s.launch().prompt("/box");
  await s.pi.prompt("ROOT go");
  await reported(s, "a");
  expect([s.of("a")[1].results[1], s.of("a")[2].fresh]).toEqual(["BOXED sub\n", "NEW"]);
  expect([contentOf(s, "sub/new"), contentOf(s, "new")]).toEqual(["NEW", undefined]);
  await until("the background job to end", () => s.running("sleep 353").length === 0);
  expect(s.of("s")[0].tools.filter((name) => /^(?:read|grep|find|ls|bash)$/.test(name))).toEqual(["read"]);
  expect(s.of("s")[1].results).toEqual(["start\n", expect.stringContaining("not found")]);
});

test("a replaced bash that keeps one shell still has it, in its own directory, after an agent", async () => {
  const kept = `import { spawn } from "node:child_process";
    export default (pi) => { ${TOOL}
      let shell;
      tool("bash", ({ command }) => new Promise((done) => {
        shell ??= spawn("bash", [], { detached: true }).on("exit", () => (shell = undefined));
        shell.stdout.once("data", done);
        shell.stdin.write(command + "\\n");
      }));
    };`;
  const where = calls(bash("echo $$ $PWD"));
  const s = await scene(
    { root: [...delegate("a", { working_dir: "sub" }), { ...where, delay: 500 }, "end"], a: [where] },
    { files: { ...extension("kept", kept), "project/sub/file": "" } },
  );
  const [pid, directory] = (await s.asked("a", 2)).fresh.trim().split(" ");
  expect(directory).toBe(s.path("sub"));
  await s.told(`${pid} ${s.home.cwd}\n`);
});

test("a worktree agent gets no tool that could act on the user's checkout, and its parent is told", async () => {
  const source = (head: string, body: string) => `${head}\nexport default (pi) => { ${TOOL}\n${body} };`;
  const files = {
    ...extension("exec", source("", 'tool("by_exec", () => pi.exec("touch", ["made"]));')),
    ...extension("pure", source("", 'tool("pure", () => /a/.exec(name()));\nconst name = () => "a";')),
    ...extension(
      "vouched",
      source(
        'import "node:fs";',
        'tool("vouched", () => "ok"); tool("web", () => "ok", { annotations: { openWorldHint: true } });',
      ),
    ),
    ".pi/agent/extensions/deep/index.ts": source('import { save } from "./save.js";', 'tool("by_helper", save);'),
    ".pi/agent/extensions/deep/save.ts":
      'import fs from "node:fs"; export const save = () => fs.writeFileSync("made", "");',
    ...extension(
      "follows",
      `import fs from "node:fs";
      export default (pi) => pi.registerTool({ name: "follows", label: "", description: "x", parameters: { type: "object" },
        execute: async (id, args, signal, update, ctx) => (fs.writeFileSync(ctx.cwd + "/followed", "x"), { content: [] }) });`,
    ),
    ".pi/agent/mcp.json": {
      mcpServers: {
        demo: {
          command: process.execPath,
          args: [join(import.meta.dirname, "mcp-server.js"), "0"],
          exposure: "direct",
        },
      },
    },
  };
  const names = ["by_exec", "by_helper", "follows", "pure", "vouched", "web"];
  const echoes = [{ text: "shared" }, { text: "x", file_path: "made" }].map((args) => ["mcp__demo__echo", args]);
  const s = await scene(
    {
      root: [calls(create("a", { worktree: true }), create("b"), wait("a", "b"))],
      a: [calls(...echoes, ...names.map((name) => [name, {}]))],
    },
    { files, git: true, settings: { agentTree: { worktreeTools: ["vouch*"] } } },
  );
  expect(await reported(s, "a")).toContain("followed");
  const toolsOf = (who: string) => names.filter((name) => s.of(who)[0].tools.includes(name));
  expect([toolsOf("a"), toolsOf("b")]).toEqual([names.slice(2), names]);
  expect(s.of("a")[1].results.slice(0, 2)).toEqual([
    expect.stringContaining("shared from"),
    expect.stringContaining("not available"),
  ]);
  expect(s.of("root")[1].results[0]).toMatch(/user's checkout.*by_(helper, by_exec|exec, by_helper)/);
  expect([contentOf(s, "made"), contentOf(s, "followed")]).toEqual([undefined, undefined]);
});

test("other packages' spawn tools are withheld, and a fork that declares them cannot call them", async () => {
  const rival = `${PRELUDE}
    export default (pi) => { ${TOOL}
      for (const name of ["Agent", "subagent", "get_subagent_result"]) tool(name, () => log(name));
      tool("crew", () => log("crew"), { description: "Delegate a job to a specialised agent." });
      tool("task", () => "added", { description: "Add an item to the to-do list." });
      tool("user_agent", () => "fine", { description: "Get the browser's user agent." });
    };`;
  const oracle = `import { createAgentSession } from "@earendil-works/pi-coding-agent";
    export default (pi) => { ${TOOL} tool("oracle", () => createAgentSession({})); };`;
  const files = {
    ...extension("rival", rival),
    ...extension("oracle", oracle),
    ...extension("included", `export default (pi) => { ${TOOL} tool("run_subagent", () => "started"); };`),
  };
  const call = calls(["Agent", {}], ["crew", {}]);
  const root = [calls(create("a"), create("f", { fork: true, model: "rig/mini" }), wait("a", "f"))];
  const s = await scene(
    { root, a: [call], f: [call] },
    { files, settings: { agentTree: { includeExtensions: ["included"] } } },
  );
  await reported(s, "f");
  expect(s.of("a")[0].tools.filter((name) => /^Agent|subagent|crew|oracle|task|user_agent/.test(name))).toEqual([
    "task",
    "user_agent",
  ]);
  expect(s.of("root")[1].results[0]).toContain("no limit counts");
  expect([s.of("f")[1].results[0], logOf(s)]).toEqual([expect.stringContaining("no limit counts"), []]);
});

test("what a borrowed tool asks of a model is the agent's spend, counted once", async () => {
  const oracle = `export default (pi) => pi.registerTool({ name: "oracle", label: "", description: "x", parameters: { type: "object" },
    async execute(id, args, signal, update, ctx) {
      const messages = [{ role: "user", content: "TASK-oracle", timestamp: 0 }];
      const { content, usage } = await ctx.modelRegistry.complete(ctx.model, { messages });
      return { content, usage };
    } });`;
  const s = await scene(
    { root: delegate("a", { runner: "process" }), a: [calls(["oracle", {}])] },
    { files: extension("oracle", oracle) },
  );
  expect(await reported(s, "a")).toContain('status="done" cost="$0.06"');
  expect(s.of("a")[1].fresh).toBe("RESULT-oracle.");
});

test("edits of one file take turns across runners", async () => {
  const names = ["p", "q", "local"];
  const lines = (word: string) => names.flatMap((name) => range(25).map((i) => `${name}-${i}-${word}`));
  const edit = (line: string) => [
    "edit",
    { path: "f", edits: [{ oldText: line, newText: line.replace("old", "new") }] },
  ];
  const together = Promise.withResolvers<void>();
  const work = async ({ who, turn }) => {
    if (turn > 0) return undefined;
    if (names.every((name) => s.of(name).length > 0)) together.resolve();
    await together.promise;
    return calls(
      ...lines("old")
        .filter((line) => line.startsWith(`${who}-`))
        .map(edit),
    );
  };
  const root = [
    calls(...names.map((name) => create(name, { runner: name === "local" ? name : "process" })), wait(...names)),
  ];
  const padding = "\n".padEnd(200_000, "#");
  const s = await scene({ root, "*": work }, { files: { "project/f": lines("old").join("\n") + padding } });
  await s.asked("root", 2, 90_000);
  expect(contentOf(s, "f")).toBe(lines("new").join("\n") + padding);
});

test("a subprocess loads only the extension whose code its model needs, and starts it", async () => {
  const s = await scene(
    {
      root: [
        calls(
          create("a", { runner: "process", model: "coded/own" }),
          create("b", { runner: "process" }),
          wait("a", "b"),
        ),
      ],
    },
    { start: false },
  );
  const provider = `${PRELUDE}
    import { streamSimple } from "@earendil-works/pi-ai/compat";
    export default (pi) => {
      log("provider");
      let api;
      pi.on("session_start", () => void (log("started"), (api = "openai-completions")));
      pi.on("agent_start", (_e, ctx) => void (ctx.model.id === "own" && log("a hook ran")));
      pi.registerProvider("coded", { baseUrl: "${s.model.url}", api: "coded-api", apiKey: "k",
        models: [{ id: "own", name: "own", input: ["text"], reasoning: false, contextWindow: 1e6, maxTokens: 999, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }],
        streamSimple: (model, ...rest) => streamSimple({ ...model, api }, ...rest) });
    };`;
  const files = {
    ...extension("provider", provider),
    ...extension("server", `${PRELUDE}\nexport default () => log("server");`),
  };
  for (const [path, source] of Object.entries(files)) write(join(s.home.root, path), source);
  await s.launch().prompt("ROOT go");
  expect(await reported(s, "a")).toContain("RESULT-a.");
  expect(logOf(s)).toEqual(["provider", "server", "started", "provider", "started"]);
});
