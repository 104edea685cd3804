// What keeps the bill down: the order of siblings, one prefix for all of them, the way to it, and warming.
import { describe, expect, test } from "vitest";
import {
  MODELS,
  bash,
  cacheLife,
  calls,
  create,
  range,
  scene,
  tokens,
  until,
  wait,
} from "../../rig/providers/scene.ts";
import { reported, rested, tell } from "../../rig/talk.ts";
import { layOut, splitSystemPrompt } from "../../session/requests/prompt-layout.ts";

const preset = (name: string, role: string) => ({
  [`.pi/agent/agents/${name}.md`]: `---\ndescription: d\n---\n${role}`,
});
const files = {
  "project/AGENTS.md": tokens(10_000),
  ...preset("one", `ROLE-ONE ${tokens(3000)}`),
  ...preset("two", `ROLE-TWO ${tokens(3000)}`),
};
const writers = (requests, size: number) => requests.filter(({ usage }) => usage.total - usage.read > size);

test("siblings pay once for the project's instructions and once for each role, wherever and however they run", async () => {
  const options = [{}, {}, { reasoning_effort: "high" }, { runner: "process" }];
  const start = ["one", "two"].flatMap((agent) =>
    options.map((own, i) => create(`${agent}${i}`, { agent, worktree: true, ...own })),
  );
  const s = await scene(
    MODELS.anthropic,
    { root: [calls(...start, wait())] },
    { files, git: true, mock: { prefillMs: 600 } },
  );
  await rested(s);
  expect(s.children()).toHaveLength(8);
  expect(writers(s.children(), 10_000)).toHaveLength(1);
  expect(writers(s.children(), 3000)).toHaveLength(2);
  expect(s.of("two0")[0].system).toMatch(/abc[^]*ROLE-TWO[^]*<cwd>/);
});

test("forks on another model write their parent's conversation once", async () => {
  const forks = range(3).map((i) => create(`f${i}`, { fork: true, model: MODELS.anthropic }));
  const root = [calls(bash(":")), calls(...forks, wait())];
  const s = await scene(MODELS.openai, { root }, { prompt: `ROOT ${tokens(30_000)}`, mock: { prefillMs: 300 } });
  await rested(s);
  expect(s.children()).toHaveLength(3);
  expect(writers(s.children(), 1000)).toHaveLength(1);
});

test.each([MODELS.openai, MODELS.codex])("on %s, siblings and their forks are routed to one cache", async (model) => {
  const s = await scene(
    model,
    {
      root: [
        calls(create("a", { agent: "one", spawning: true }), wait()),
        calls(create("b", { agent: "two", spawning: true }), wait()),
      ],
      a: [calls(create("f", { fork: true }), wait())],
    },
    { files },
  );
  await rested(s);
  expect(s.of("f")[0].usage.read).toBeGreaterThan(s.of("a")[0].usage.total - 50);
  expect(s.of("b")[0].usage.read).toBeGreaterThan(10_000);
  // On Codex each has a socket of its own, which ends with it.
  await until("the agents' connections to close", () => s.children().every(({ closedAt }) => closedAt));
});

test("after a restart of pi, a continuation that is still cached goes ahead with less than a miss would cost", async () => {
  const a = create("a", { prompt: `TASK-a ${tokens(100_000)}`, budget: 0.4 });
  const root = [calls(a, wait()), "ok", calls(tell("a", "Finish.", { budget: 0.1 }), wait())];
  const s = await scene(MODELS.anthropic, { root, a: [calls(bash(":"))] });
  await rested(s);
  await s.pi.stop();
  await s.launch({ args: ["--mode", "rpc", "-c"] }).prompt("More");
  expect((await s.asked("root", 4)).fresh).toContain("RESULT-a.");
});

describe.each([
  ["idle", ["root", "a", "b"]],
  ["streaming", ["b"]],
  ["off", []],
])("with cacheWarming %s", (cacheWarming, warmed) => {
  test(`these keep their cache through a long command: ${warmed.join(", ")}`, async () => {
    const s = await scene(
      MODELS.anthropic,
      {
        root: [calls(create("a", { agent: "worker" }))],
        a: [calls(create("b", { runner: "process" })), "Waiting."],
        b: [calls(bash("sleep 14"))],
      },
      { settings: { cacheWarming }, env: { TEAM_MAX_RUNNING: "1" }, ...cacheLife(13) },
    );
    await reported(s, "a");
    await rested(s, 2);
    const hasKept = (who: string) => s.of(who).at(-1).usage.read === s.of(who).at(-2).usage.total;
    expect(["root", "a", "b"].filter(hasKept)).toEqual(warmed);
    expect(["root", "a", "b"].filter((who) => s.warmings(who).length > 0)).toEqual(warmed);
    // A warming that the next turn cuts short is paid for, though pi does not count the main conversation's.
    expect(await s.cost()).toBeCloseTo(s.model.spent(), 2);
  });
});

test("on Gemini, a worktree costs neither a sibling nor a fork its prefix, and each is told where it works", async () => {
  const apart = (name: string, options = {}) => calls(create(name, { worktree: true, ...options }), wait());
  const root = [apart("a", { agent: "one" }), apart("b", { agent: "two" }), apart("f", { fork: true })];
  const s = await scene(MODELS.gemini, { root, "*": [calls(bash("pwd"))] }, { files, git: true });
  await rested(s);
  expect(s.of("b")[0].usage.read).toBeGreaterThan(10_000);
  expect(s.of("f")[0].usage.read).toBe(s.of("root")[2].usage.total);
  for (const [first, second] of ["b", "f"].map(s.of)) {
    expect(first.heard).toContain(`<cwd>\n${second.results[0].trim()}\n</cwd>`);
    expect(second.usage.read).toBe(first.usage.total);
  }
});

test("splitting a system prompt takes out the role and the directory, and leaves quotations of them alone", () => {
  const [role, place] = ["<addendum>\nRole\n</addendum>", "<cwd>\n/here\n</cwd>"];
  const quoted = `<project_context>\nSee\n\n${place}\n\n${role}\n</project_context>`;
  const system = ["Start", role, quoted, place, "End"].join("\n\n");
  expect(splitSystemPrompt(system)).toEqual([`Start\n\n${quoted}\n\nEnd`, role, place]);
  expect(splitSystemPrompt("Another prompt")).toEqual(["Another prompt", "", ""]);
});

test("with Anthropic's marks in a chat completion, the four that reach furthest are kept", () => {
  const marked = (text: string) => ({ type: "text", text, cache_control: { type: "ephemeral" } });
  const messages = [
    { role: "system", content: [marked("All\n\n<addendum>\nRole\n</addendum>\n\n<cwd>\n/here\n</cwd>")] },
    { role: "assistant", content: null },
    { role: "tool", content: "Past" },
    { role: "user", content: [marked("Task")] },
  ];
  const tools = [marked("Tool")];
  layOut("openai-completions", { tools, messages }, { splits: true, forkedAt: "Task" });
  const blocks = [...tools, ...messages.flatMap(({ content }) => content ?? [])];
  expect(blocks.filter((block) => block.cache_control).map(({ text }) => text)).toEqual([
    "All",
    "<addendum>\nRole\n</addendum>",
    "Past",
    "Task",
  ]);
});

test("on OpenAI, siblings take turns once the user declares the model's cache", async () => {
  const overrides = { openai: { modelOverrides: { "gpt-6.2-sol": { promptCache: { short: 300 } } } } };
  const root = [calls(...range(3).map((i) => create(`a${i}`)), wait())];
  const s = await scene(MODELS.openai, { root }, { files, overrides, mock: { prefillMs: 600 } });
  await rested(s);
  expect(writers(s.children(), 10_000)).toHaveLength(1);
});
