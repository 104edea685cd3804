import { expect, test } from "vitest";
import { selectTools } from "../../presets/tools.ts";
import { folder, presetText } from "./folder.ts";

const CEILING = ["read", "bash", "edit", "write", "grep", "find", "web_fetch", "mcp__git_hub__get", "mcp__git__push"];
const load = async (text: string) =>
  (await folder({ ".pi/agent/agents/a/it.md": text }).catalog().resolve("it")).preset;
const plain = presetText("description: Reads code\ntools: read, grep, find");
const withTools = (tools: string) => plain.replace(" read, grep, find", tools);
const described = (description: string) => plain.replace("Reads code", description);

test.each(
  Object.entries({
    plain,
    windows: `\uFEFF${plain.replaceAll("\n", "\r\n")}`,
    "blank lines": `\n${plain.replaceAll("\n", " \n\n")}`,
    capitals: plain.replace("tools: read, grep, find", "Tools: Read, GREP, Glob, NotebookEdit\ncolor: blue"),
    brackets: withTools(' ["Read", "Grep",\n  "Glob"]'),
    dashes: withTools("\n  - read # always\n  - grep\n  - find"),
    "flush dashes": withTools("\n- read\n# - bash\n- grep\n- find"),
    tabs: withTools("\n\t- read\n\t- grep\n\t- find"),
    spaces: withTools(" read grep find # not bash"),
    switches: withTools("\n  read: true\n  grep: true\n  find: true\n  bash: false"),
    scopes: withTools(" [read, Bash(echo (a), write b), grep, find]"),
    indented: presetText("  description: Reads code\n  tools: read, grep, find"),
    "stray indent": plain.replace("tools", "  tools"),
    colours: plain.replace("tools", "\u001B[1mtools\u001B[0m"),
    "spaced key": withTools(" read, grep, find\nWhen to use: before you edit"),
    colon: described("Use it when: a diff is ready"),
    "open quote": described('"Reads code'),
    example: described('Examples:\n<example>\nuser: "look"\ntools: bash\n</example>'),
    "open example": described("Examples:\n<example>\nuser: look"),
  }),
)("a preset written with %s keeps its tools and body", async (_, text) => {
  const preset = await load(text);
  expect([selectTools(preset, CEILING).tools, preset.body]).toEqual([["read", "grep", "find"], "ROLE"]);
});

test.each([
  ["description: Fixes #3: fast", { description: "Fixes #3: fast" }],
  ["description: >\n  One\n  two", { description: "One two" }],
  ["description: [Old] helper", { description: "[Old] helper" }],
  ["model: 0550\nfallback_models: [0000, a/b]", { model: "0550", fallbackModels: ["0000", "a/b"] }],
  ["model: a/b:high\npin_model: Yes", { model: "a/b", thinking: "high", pinModel: true }],
  ["tools: *\nskills: true\nextensions: true", { tools: undefined, skills: undefined, extensions: [] }],
  ["tools: []\nskills: none", { tools: [], skills: [] }],
  ["tools:\nmodel: null", { tools: [], model: undefined, spawning: false }],
  [
    "maxTurns: 5\nmax-restarts: 0\nbudget: $0.5\ntimeout: 60",
    { maxTurns: 5, maxRestarts: 0, budget: 0.5, timeout: 60 },
  ],
  ["disallowedTools: Write\nisolation: worktree", { disallowedTools: ["Write"], worktree: true }],
  ["runner: Process\noutput_format: JSON\nthinking: off", { runner: "process", outputFormat: "json", thinking: "off" }],
  ["required_sections: Open risks, Plan", { requiredSections: ["Open risks", "Plan"] }],
])("%j is read", async (frontmatter, expected) => {
  expect(await load(presetText(frontmatter))).toMatchObject(expected);
});

test.each([
  ["has no end", "---\ntools: read\n", /closing ---/],
  ["has an open list", presetText("tools: [read"), /closing \]/],
  ["has two tool lists", presetText("tools: read\ntools: bash"), /twice/],
  ["has tools in prose", presetText("tools: All tools except Write"), /disallowed_tools/],
  ["has a bad number", presetText("budget: 1,50"), /budget must be dollars/],
  ["has a bad choice", presetText("thinking: lots"), /thinking must be one of off/],
  ["is too large", presetText("", "x".repeat(2 ** 20)), /1 MB/],
])("a file that %s is refused with the cause", async (_, text, cause) => {
  await expect(load(text)).rejects.toThrow(cause);
});

test.each([
  [["MultiEdit", "WebFetch", "Task"], [], ["edit", "web_fetch"], ["Task"]],
  [["Bash(git:*)", "Read"], [], ["read"], ["Bash(git:*)"]],
  [["bash", "read", "find"], ["Bash(rm:*)", "Glob"], ["read"], []],
  [["mcp__git"], [], ["mcp__git__push"], []],
  [["mcp:git-hub"], [], ["mcp__git_hub__get"], []],
  [["mcp__*"], ["mcp__git-hub"], ["mcp__git__push"], []],
  [undefined, ["*"], [], []],
])("tools %j without %j", (wanted, disallowedTools, tools, dropped) => {
  expect(selectTools({ tools: wanted, disallowedTools }, CEILING)).toEqual({ tools, dropped });
});
