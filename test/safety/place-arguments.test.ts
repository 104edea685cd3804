import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { namesPlace } from "../../host/policy/place-arguments.ts";

const repo = dirname(import.meta.dirname);
const worktree = { repo, outer: [], dir: join(repo, "inner") };

test.each([
  [true, { source: "a", destination: "b" }],
  [true, { uri: "file:///elsewhere" }],
  [true, { projectRoot: "a" }],
  [true, { fileName: ["a"] }],
  [true, { tool: "move", args: JSON.stringify({ repo: "a" }) }],
  [true, { target: join(repo, "new") }],
  [true, { steps: [{ script: `open("${repo}/new")` }] }],
  [true, { target: "safety/kit.ts" }],
  [false, { target: join(worktree.dir, "new") }],
  [false, { uri: "https://example.invalid/a" }],
  [false, { query: "safety", resource: "a.b", text: "{ not JSON \0." }],
])("whether an MCP call could act on the checkout: %s for %j", (expected, input) => {
  expect(namesPlace({ input, projectDir: repo, worktree })).toBe(expected);
});
