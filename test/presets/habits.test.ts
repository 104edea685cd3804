import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { SPAWN_ARGUMENTS } from "../../host/spawn/arguments.ts";
import { MODELS, scene as sceneOn } from "../../rig/providers/scene.ts";
import { bash, calls, create, scene, wait } from "../../rig/scene.ts";
import { refuseUnknown, translate } from "../../session/tools/arguments.ts";
import { TOOLS } from "../../tools/declarations.ts";
import { presetText } from "./folder.ts";

const spawn = { parameters: SPAWN_ARGUMENTS };

test.for([
  [spawn, { task: "t", subagent_type: "r", cwd: "src" }, { prompt: "t", agent: "r", working_dir: "src" }],
  [spawn, { message: "t", agent_type: "r", fork_context: true }, { prompt: "t", agent: "r", fork: true }],
  [spawn, { description: "Review the auth module!", run_in_background: true }, { name: "review-the-auth-module" }],
  [spawn, { description: "Review", name: "r", timeoutMs: 1500 }, { name: "r", timeout: 1.5 }],
  [spawn, { isolation: "worktree", workingDir: "a" }, { worktree: true, working_dir: "a" }],
  [spawn, { isolation: "off", timeout_ms: 0, runner: "default", resume: null, agent: "default" }, { agent: "default" }],
  [spawn, { schema: { properties: { task: {} } } }, { schema: { properties: { task: {} } } }],
  [TOOLS.wait_for_agent, { id: "a", timeout_ms: 30_000, block: true }, { ids: ["a"], timeout: 30 }],
  [TOOLS.wait_for_agent, { targets: ["a", "b"] }, { ids: ["a", "b"] }],
  [TOOLS.wait_for_agent, { targets: [] }, {}],
  [TOOLS.terminate_agent, { agent_id: "a" }, { ids: ["a"] }],
  [TOOLS.check_agent, { ids: ["a"], wait: false }, { id: "a" }],
  [TOOLS.message_agent, { to: "a", prompt: "go", interrupt: false }, { id: "a", message: "go" }],
])("$1 is understood", ([{ parameters }, given, meant]) => {
  expect(translate(parameters, given)).toEqual(meant);
});

test.for([
  [spawn, { isolation: "container" }, /"isolation": "container".*options are: prompt, name/],
  [spawn, { isolation: "worktree", worktree: false }, /isolation/],
  [spawn, { agent: "worker", subagent_type: "reviewer" }, /subagent_type/],
  [spawn, { tools: ["read"], constructor: 1 }, /tools.*constructor/],
  [spawn, { tools: [] }, /"tools": \[\]/],
  [TOOLS.wait_for_agent, { block: false }, /block/],
  [TOOLS.check_agent, { ids: ["a", "b"] }, /ids/],
])("$1 is refused", ([{ parameters }, given, cause]) => {
  expect(() => refuseUnknown(parameters, translate(parameters, given))).toThrow(cause);
});

test("habits work at any depth, and a refused call starts nothing, nor what was to follow it", async () => {
  const s = await scene({
    root: [
      calls(["create_agent", { task: "TASK-a", description: "a", run_in_background: false, thinking: "max" }]),
      calls(create("a", { sandbox: "strict" }), create("next", { after: "a" }), ["check_agent", { id: "a", x: 1 }]),
    ],
    a: [
      calls(
        ["create_agent", { message: "TASK-b", agent_type: "reviewer", task_name: "b", budget: "2", fork: "false" }],
        ["wait_for_agent", { id: "b" }],
      ),
    ],
  });
  const { results } = await s.asked("root", 3);
  expect(s.of("root")[1].results[0]).toMatch(/"name":"a"[^]*RESULT-a/);
  expect(results.slice(-3)).toEqual([/sandbox.*worktree/, /refused/, /"x".*id/].map((it) => expect.stringMatching(it)));
  expect(s.of("a")[1].fresh).toContain("RESULT-b");
  expect(s.of("b")[0].tools).not.toContain("bash");
  await s.quiet();
  expect([s.children().length, s.heard().match(/RESULT-a/g)]).toEqual([3, ["RESULT-a"]]);
});

test("a model that gives every option a value can leave each unset, and the preset holds", async () => {
  const filled = ({ wire }) => {
    const tools = wire.tools ?? wire.input.flatMap((item) => item.tools ?? []);
    const { properties } = tools.find(({ name }) => name === "create_agent").parameters;
    const blandest = { string: "", array: [], object: {}, number: 1, boolean: false };
    const unset = Object.entries(properties).map(([key, { type, enum: choices }]) => {
      return [key, choices?.[0] ?? (type.includes("null") ? null : blandest[type])];
    });
    return calls(create("a", { ...Object.fromEntries(unset), prompt: "TASK-a", name: "a", agent: "p" }), wait("a"));
  };
  const files = { ".pi/agent/agents/p.md": presetText("worktree: true\nspawning: true\nreasoning_effort: high") };
  const s = await sceneOn(
    MODELS.codex,
    { root: [filled], a: [calls(bash("touch edited"))] },
    { git: true, files, mock: { fills: true } },
  );
  await s.told("RESULT-a");
  const [{ tools, effort }] = s.of("a");
  expect([existsSync(s.path("edited")), tools.includes("create_agent"), effort]).toEqual([false, true, "high"]);
});
