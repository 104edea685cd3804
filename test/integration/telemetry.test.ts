import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import { calls, create, scene, wait } from "../../rig/scene.ts";

test("in pi, agents are traced by the provider that another extension registers", async () => {
  const s = await scene(
    { root: [calls(create("a"), wait("a"))], a: [calls(create("b"), wait("b"))] },
    { packages: [PACKAGE, join(import.meta.dirname, "tracing.ts")] },
  );
  await s.told("RESULT-a.");
  const text = readFileSync(s.path("spans.jsonl"), "utf8").trim();
  const spans = text.split("\n").map((line) => JSON.parse(line));
  expect(spans).toMatchObject([
    { name: "invoke_agent b", parent: spans[1].id, attributes: { "gen_ai.usage.output_tokens": 1000 } },
    { name: "invoke_agent a", attributes: { "agent_tree.total_cost": expect.closeTo(0.06) } },
  ]);
  expect(text).not.toMatch(/TASK|RESULT/);
});
