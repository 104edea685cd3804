import { expect, test } from "vitest";
import { bash, calls, create, gate, range, scene, wait } from "../../rig/scene.ts";
import { put, reported } from "../../rig/talk.ts";
import { parseAnswer, problemsWith } from "../../session/contract.ts";
import { checkSchema } from "../../session/schema.ts";

const schema = { type: "object", properties: { bugs: { type: "integer" } }, required: ["bugs"] };

test("an output file must be written in this run, by one agent, and the parent gets its path", async () => {
  const spawned = gate();
  const outputs = { late: "out/late.md", rival: "./out/late.md", stale: "old.md", blank: "blank.md" };
  const root = [
    calls(...Object.entries(outputs).map(([name, output]) => create(name, { output }))),
    () => (spawned.open(), "ok"),
  ];
  const s = await scene(
    {
      root,
      late: [spawned.hold("I forgot."), calls(put("out/late.md", "LONG-REPORT"))],
      blank: [calls(put("blank.md", ""))],
    },
    { files: { "project/old.md": "from before" } },
  );
  expect(await reported(s, "late")).toContain(`Its result is in the file ${s.path("out/late.md")}`);
  expect(await reported(s, "stale")).toMatch(/failed[^]*old\.md was not written/);
  expect(await reported(s, "blank")).toContain('status="failed"');
  expect(s.of("root")[1].results[1]).toMatch(/late \(agent-1\) is to write/);
  expect(s.of("stale")).toHaveLength(3);
  expect(s.heard()).not.toContain("LONG-REPORT");
});

test("a schema, required sections and output_format each get two corrections, and then fail", async () => {
  const files = {
    ".pi/agent/agents/report.md": "---\nrequired_sections: [Findings, Next steps]\n---\nReport.",
    ".pi/agent/agents/data.md": "---\noutput_format: json\n---\nData.",
  };
  const report = "# Findings\r\nNone.\r\n## 2. next steps:\r\nNone.";
  const agents = {
    typed: { schema },
    hopeless: { schema },
    report: { agent: "report" },
    filed: { agent: "report", output: "r.md" },
    data: { agent: "data" },
  };
  const s = await scene(
    {
      root: [calls(...Object.entries(agents).map(([name, options]) => create(name, options)))],
      typed: ['{"bugs":"MANY"}', "{}", 'Here:\n```json\n{"bugs":41}\n```'],
      hopeless: "LAST-TRY",
      report: ["# Findings\nNo next steps.", report],
      filed: [calls(put("r.md", `\uFEFF${report}`))],
      data: ["Sure!", "[1]"],
    },
    { files },
  );
  for (const name of ["typed", "report", "filed", "data"]) expect(await reported(s, name)).toContain('status="done"');
  expect(await reported(s, "hopeless")).toMatch(/failed[^]*not JSON[^]*LAST-TRY/);
  expect(Object.keys(agents).map((name) => s.of(name).length)).toEqual([3, 3, 2, 2, 2]);
  expect(s.of("typed")[0].task).toContain(JSON.stringify(schema));
  expect(s.of("typed")[1].fresh).toContain("/bugs must be integer");
  expect(s.of("report")[1].fresh).toContain('"Next steps" is missing');
  expect(s.heard()).not.toContain("MANY");
});

test.each([
  '{"a":"```"}',
  '```\n{"a":"```"}\n```',
  '```JSON\r\n{"a":"```"}\r\n```\r\n',
  'So:\n  ```json\n  {"a":"```"}\n  ```\nDone.',
  '```json {"a":"```"}```',
  '[Done] See:\n````json\n{"a":"```"}\n````',
  'I ran:\n```sh\nls\n```\nand got:\n```json\n{"a":"```"}\n```',
])("the answer %j is read", (answer) => expect(parseAnswer(answer)).toEqual({ a: "```" }));

test.each([
  { type: "thing" },
  { bugs: "number" },
  { type: "object", required: "bugs" },
  { properties: { bugs: "integer" } },
  { type: "string", pattern: "(" },
  { $ref: "#/$defs/missing" },
  { $ref: "other.json" },
  { $ref: "#" },
  { type: "object", properties: { a: { $ref: "#nowhere" } } },
  { type: "object", dependentSchemas: { a: { $ref: "other.json" } } },
  { type: "object", properties: { a: { $ref: "#/type" } } },
  { $ref: "#/%" },
  { patternProperties: { "(": {} } },
])("the schema %j is refused", (invalid) => expect(() => checkSchema(invalid)).toThrow("not a valid JSON Schema"));

test("a recursive schema is accepted and enforced, without coercion", () => {
  const node = { type: "object", properties: { size: { type: "number" }, below: { $ref: "#/$defs/node" } } };
  const tree = { $defs: { node }, $ref: "#/$defs/node" };
  checkSchema(tree);
  expect(problemsWith('{"below":{"size":1}}', { schema: tree }, ".")).toEqual([]);
  expect(problemsWith('{"below":{"size":"1"}}', { schema: tree }, ".")).toEqual(["/below/size must be number."]);
});

test.each([
  ["Node", "Node"],
  ["https://example.invalid/tree", "#"],
  ["https://example.invalid/tree#", "https://example.invalid/tree#"],
])("a recursive oneOf with the $id %s takes a deep answer by the reference %s", ($id, $ref) => {
  const node = (op: string) => ({ properties: { kids: { items: { $ref } }, op: { const: op } }, required: ["op"] });
  const schema = { $id, oneOf: ["and", "or", "not", "leaf"].map(node) };
  const nested = (op: string) => JSON.stringify(range(40).reduce((kid) => ({ op: "not", kids: [kid] }), { op }));
  checkSchema(schema);
  expect(problemsWith(nested("leaf"), { schema }, ".")).toEqual([]);
  expect(problemsWith(nested("xor"), { schema }, ".")).toEqual(["The reply does not match the schema."]);
});

test("a reference may name a part by its $id", () => {
  const schema = { $defs: { size: { $id: "Size", type: "number" } }, type: "array", items: { $ref: "Size" } };
  checkSchema(schema);
  expect(problemsWith('[1, "2"]', { schema }, ".")).toEqual(["/1 must be number."]);
});

test("a schema past the stated size or depth is refused", () => {
  expect(() => checkSchema({ enum: range(20_000) })).toThrow("over 64 KB");
  expect(() => checkSchema(range(50_000).reduce((not) => ({ not }), {}))).toThrow("over 64 levels");
});

test("no answer to a recursive oneOf or a backtracking pattern blocks the check", () => {
  const kids = { type: "array", items: { $ref: "#/$defs/n" } };
  const node = (op: string) => ({ type: "object", properties: { kids, op: { const: op } }, required: ["op"] });
  const tree = { $ref: "#/$defs/n", $defs: { n: { oneOf: ["and", "or", "not", "leaf"].map(node) } } };
  const nested = (op: string) => JSON.stringify(range(40).reduce((kid) => ({ op: "not", kids: [kid] }), { op }));
  checkSchema(tree);
  expect(problemsWith(nested("leaf"), { schema: tree }, ".")).toEqual([]);
  expect(problemsWith(nested("xor"), { schema: tree }, ".")).toEqual(["The reply does not match the schema."]);
  const words = { type: "string", pattern: "^(\\w+\\s?)*$" };
  expect(problemsWith('"Short words"', { schema: words }, ".")).toEqual([]);
  expect(problemsWith(`"${"a".repeat(60)}."`, { schema: words }, ".")).toEqual([expect.stringContaining("in time")]);
});

test("an output file counts if the agent's own command wrote it, also before a restart, and not if another agent did", async () => {
  const s = await scene(
    {
      root: [calls(create("a", { output: "a.md" }), create("lazy", { output: "lazy.md" }))],
      a: [calls(bash("echo REPORT > a.md")), { status: 500 }],
      lazy: [calls(bash(":")), calls(create("b"), wait("b"))],
      b: [calls(put("lazy.md"))],
    },
    { settings: { retry: { enabled: false } } },
  );
  expect(await reported(s, "a")).toContain('status="done"');
  expect(s.of("a")).toHaveLength(3);
  expect(await reported(s, "lazy")).toMatch(/failed[^]*lazy\.md was not written with the agent's own tools/);
});
