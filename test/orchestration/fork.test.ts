import { expect, test } from "vitest";
import { type ModelRequest, textOf } from "../../rig/model.ts";
import { bash, calls, create, scene, wait } from "../../rig/scene.ts";
import { reported, rested, tell } from "../../rig/talk.ts";

/** A fork on its parent's model opens like its parent, so it is told apart by its own task. */
const forkOf = ({ body }: ModelRequest) =>
  /TASK-(\w+)/.exec(
    body.messages
      .filter(({ role }) => role === "user")
      .map(textOf)
      .findLast((text) => text.includes("separate agent")) ?? "",
  )?.[1];

function expectPrefix({ body: parent }: ModelRequest, { body: fork }: ModelRequest) {
  expect(fork.messages.slice(0, -1)).toEqual(parent.messages);
  expect([fork.tools, fork.model, fork.reasoning_effort]).toEqual([
    parent.tools,
    parent.model,
    parent.reasoning_effort,
  ]);
}

const section =
  'export default (pi) => pi.on("before_agent_start", (e) => void (e.systemPromptOptions.sections.extra = "EXTRA"));';

test.each([
  ["plain pi", {}],
  [
    "pi with codemode, context and an extension",
    {
      settings: { defaultTools: ["+codemode"], defaultThinkingLevel: "high" },
      files: { "project/AGENTS.md": "RULES", ".pi/agent/extensions/section.ts": section },
    },
  ],
])("in %s, a fork and its own fork repeat their parent's last request, and pay only their own", async (_, options) => {
  const replies = {
    root: [
      calls(bash("echo KNOWN")),
      calls(create("a", { fork: true }), bash(":"), create("plain")),
      calls(wait("a", "plain")),
    ],
    a: [calls(create("b", { fork: true })), calls(wait("b")), "RESULT-a."],
    b: ["RESULT-b."],
  };
  const s = await scene({ root: (r) => replies[(r.who = forkOf(r) ?? "root")].shift() }, options);
  expect(await reported(s, "a")).toContain('status="done" cost="$0.08"');
  await rested(s);
  expectPrefix(s.of("root")[1], s.of("a")[0]);
  expectPrefix(s.of("a")[0], s.of("b")[0]);
  expect(s.of("plain")[0].heard).not.toContain("KNOWN");
  expect(await s.cost()).toBeCloseTo(s.model.spent(), 6);
});

test("a child's fork has the child's conversation, and a fork that says nothing has no output", async () => {
  const s = await scene({
    root: [calls(create("a"))],
    a: (r) => {
      if (forkOf(r)) return ((r.who = "b"), { status: 400 });
      return [
        { text: "PARENT-WORDS", calls: [bash("echo KNOWN")] },
        calls(create("b", { fork: true })),
        calls(wait("b")),
      ][r.turn];
    },
  });
  await reported(s, "a");
  expectPrefix(s.of("a")[1], s.of("b")[0]);
  expect(s.of("a")[3].fresh).toMatch(/failed[^]*It left no output/);
});

test("a fork of a compacted conversation starts from its summary", async () => {
  const root = (r) => {
    if (r.tools.length === 0) return "SUMMARY of ROOT";
    if (forkOf(r)) r.who = "a";
    return r.fresh.endsWith("fork now") ? calls(create("a", { fork: true })) : "ok";
  };
  const s = await scene({ root, other: root }, { settings: { compaction: { keepRecentTokens: 1 } } });
  await rested(s);
  await s.pi.send({ type: "compact" });
  await s.pi.prompt("fork now");
  const fork = await s.asked("a");
  expect(fork.task).toContain("SUMMARY");
  expectPrefix(
    s.of("root").find(({ fresh }) => fresh.endsWith("fork now")),
    fork,
  );
});

test("a fork with a read-only preset has that preset's role and tools", async () => {
  const s = await scene({ root: [calls(create("a", { fork: true, agent: "scout", model: "mini" }))] });
  const { tools, heard } = await s.asked("a");
  expect(tools.filter((name) => ["read", "bash", "write", "create_agent"].includes(name))).toEqual(["read"]);
  expect(heard).toMatch(/ROOT go[^]*separate agent[^]*background agent[^]*TASK-a/);
});

test.each([{ model: "mini" }, { agent: "scout" }, { worktree: true }])(
  "a fork with %j has no cache to share, and can ask its parent",
  async (options) => {
    const replies = {
      root: [calls(create("a", { fork: true, ...options }), wait("a")), calls(tell("a", "USE-POSTGRES"))],
      a: [calls(["ask_parent", { question: "Which?" }])],
    };
    const script = (r) => replies[(r.who = forkOf(r) ?? "root")].shift();
    const s = await scene({ root: script, a: script }, { git: true });
    const { tools, results } = await s.asked("a", 2);
    expect(results).toEqual(["USE-POSTGRES"]);
    expect(tools).not.toContain("handoff");
  },
);
