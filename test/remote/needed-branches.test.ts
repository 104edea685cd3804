import { expect, test } from "vitest";
import { branchesNeededFor } from "../../remote/needed-branches.ts";

const branch = (name) => `pi-agent/${name}-0123abcd`;
const result = (more) => ({ output: "", steering: [], ...more });
const text = (name) => [{ type: "text", text: `See ${branch(name)}.` }];

test("a start needs the branches of its inputs, and those that its prompt, mail or transcript name", () => {
  const below = result({ worktree: { branch: branch("below") } });
  const input = result({ hostNotes: [{ kind: "diff", branch: branch("earlier") }], unread: [below] });
  const entries = [
    { type: "session" },
    { type: "message", message: { role: "toolResult", content: text("read") } },
    { type: "compaction", summary: `Left ${branch("summed")}`, timestamp: "2026-01-01" },
  ];
  const mail = [{ kind: "message", text: `Apply ${branch("told")}` }];
  const start = { prompt: `Review ${branch("named")}`, inputs: [input], mail, config: { role: "", entries } };
  expect(branchesNeededFor({ type: "start", start })).toEqual(
    ["named", "earlier", "below", "told", "read", "summed"].map(branch),
  );
});

test.each([
  ["a tool's mail", { content: [], details: { mail: [{ kind: "result", result: result({ output: branch("a") }) }] } }],
  ["a script's results", { content: [], details: {}, structuredContent: { results: { x: { branch: branch("a") } } } }],
  ["a borrowed tool's text", { result: { content: text("a") } }],
  ["a person's answer", branch("a")],
])("an answer needs the branch in %s", (_, value) => {
  expect(branchesNeededFor({ type: "answer", value })).toEqual([branch("a")]);
});

test.each([[undefined], [null], [true], [["context"]], [{ content: "text", result: 1 }]])("%j needs none", (value) => {
  expect(branchesNeededFor({ type: "answer", value })).toEqual([]);
});
