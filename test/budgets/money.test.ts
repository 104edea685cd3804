import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { write } from "../../rig/home.ts";
import { bash, calls, count, create, gate, range, scene, until } from "../../rig/scene.ts";
import { billOf, delegate, reported, rested, resultOf, script, tell } from "../../rig/talk.ts";

// Each reply costs $0.02, and is 2,000 tokens.
const busy = { text: "SO-FAR", calls: [bash(":")] };
const waitAll = calls(["wait_for_agent", {}]);
const many = (size: number, options = {}) => calls(...range(size).map((i) => create(`b${i}`, options)));

test("a budget binds descendants with larger ones of their own, to within a request, and spares others", async () => {
  const root = [calls(create("a", { budget: 0.2 }), create("free")), waitAll];
  const s = await scene({ root, a: [many(5, { budget: 50 }), waitAll], free: range(12).map(() => busy), "*": busy });
  expect(await reported(s, "a")).toContain('status="stopped" reason="budget"');
  expect(resultOf(s.heard(), "free")).toContain('status="done"');
  const bill = billOf(s.children()) - billOf(s.of("free"));
  expect(bill).toBeGreaterThan(0.139);
  expect(bill).toBeLessThan(0.221);
});

test("an agent is told to wrap up, is stopped with its output, and goes on only with a top-up", async () => {
  const root = [...delegate("a", { budget: 0.1 }), calls(tell("a", "MORE")), calls(tell("a", "MORE", { budget: 1 }))];
  const s = await scene({ root, a: (r) => (r.heard.includes("MORE") ? "FINISHED" : busy) });
  await s.told("FINISHED");
  expect(s.of("root")[2].fresh).toMatch(/reason="budget" cost="\$0.10"[^]*extra budget[^]*SO-FAR/);
  expect(s.of("root")[3].fresh).toMatch(/used up its budget.*"budget"/);
  expect(count(s.of("a").at(-2).heard, "Wrap up now")).toBe(1);
  expect(s.of("a")[1].heard).not.toContain("Wrap up");
  expect(s.of("a")).toHaveLength(6);
});

test.each([
  ["TEAM_MAX_BUDGET", { env: { TEAM_MAX_BUDGET: "0.2" }, settings: { agentTree: { maxBudget: 99 } } }],
  ["agentTree.maxTokens", { settings: { agentTree: { maxTokens: 20_000 } } }],
])("%s stops all agents together, and refuses the next", async (variable, options) => {
  const s = await scene({ root: [many(4), waitAll, calls(create("late"))], "*": busy }, options);
  expect((await s.asked("root", 4)).fresh).toMatch(new RegExp(`Nothing is left.*${variable}`));
  expect(count(s.heard(), 'reason="budget"')).toBe(4);
  expect(billOf(s.children())).toBeGreaterThan(0.139);
  expect(billOf(s.children())).toBeLessThan(0.221);
});

test("long streams are cut off at the cap, keep their text, and are charged their estimated use", async () => {
  const long = { text: "word ".repeat(12_800), chunks: 100, gap: 40, usage: { input: 1000, output: 16_000 } };
  const s = await scene({ root: [many(8), waitAll], "*": long }, { env: { TEAM_MAX_BUDGET: "0.5" } });
  expect(await reported(s, "b0")).toMatch(/reason="budget"[^]*word word/);
  await rested(s);
  expect(billOf(s.children())).toBeLessThan(0.67);
  expect(Math.abs((await s.cost()) - billOf(s.of("root")) - 0.5)).toBeLessThan(0.05);
});

test("a roomy budget serialises nobody, and pi's cost is the provider's bill while agents still run", async () => {
  const stuck = gate().hold("");
  const scripts = { root: [calls(create("a"))], a: [many(7), waitAll], "*": [busy, stuck] };
  const s = await scene(scripts, { env: { TEAM_MAX_BUDGET: "1" } });
  await Promise.all(range(7).map((i) => s.asked(`b${i}`, 2)));
  await s.quiet();
  expect(await s.cost()).toBeCloseTo(s.model.spent(), 6);
});

test("retries pass the gate: streams that keep breaking off are charged, and stopped at the budget", async () => {
  const broken = { text: "word ".repeat(8000), chunks: 4, gap: 20, drop: true };
  const s = await scene({ root: delegate("a", { budget: 0.15 }), a: broken });
  expect(await reported(s, "a")).toContain('reason="budget"');
  expect(s.of("a")).toHaveLength(2);
});

test("what a child's scripts and tools spend on models passes the gate, and is charged once", async () => {
  const extension = `const usage = (total) => ({ input: 1, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 1,
      cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total } });
    export default (pi) => {
      pi.registerProvider("art", { apiKey: "key", models: [{ type: "image", id: "pen", name: "pen", api: "art", baseUrl: "none:",
          input: ["text"], output: ["image"], cost: { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 } }],
        images: { art: { generateImages: async () => ({ output: [], stopReason: "stop", usage: usage(0.1) }) } } });
      pi.registerTool({ name: "oracle", label: "oracle", description: "Asks", parameters: { type: "object", properties: {} },
        async execute(id, args, signal, update, ctx) {
          const reply = await ctx.modelRegistry.complete(ctx.model, { messages: [{ role: "user", content: "TASK-side", timestamp: 0 }] });
          return { content: reply.content, usage: usage(reply.usage.cost.total + 0.5) };
        } });
    };`;
  const draw = (times: number) =>
    script(`for (let i = 0; i < ${times}; i++)
      await models.generateImages({ provider: "art", id: "pen" }, { input: [{ type: "text", text: "cat" }] });`);
  const s = await scene(
    {
      root: [calls(create("a"), create("b", { budget: 0.3 }))],
      a: [calls(draw(2)), calls(["oracle", {}])],
      b: [calls(draw(50))],
    },
    { files: { ".pi/agent/extensions/art.ts": extension }, settings: { defaultTools: ["+codemode"] } },
  );
  expect(await reported(s, "a")).toContain('status="done" cost="$0.78"');
  expect(await reported(s, "b")).toContain('reason="budget" cost="$0.32"');
});

test("a dollar budget on a model without prices is called unenforceable, and its cost is unknown", async () => {
  const s = await scene({ root: delegate("a", { model: "mini", budget: 0.01 }), a: [busy, busy] }, { start: false });
  const path = join(s.home.agentDir, "models.json");
  const models = JSON.parse(readFileSync(path, "utf8"));
  delete models.providers.rig.models[1].cost;
  write(path, models);
  await s.launch().prompt("ROOT go");
  expect(await reported(s, "a")).toContain('status="done" cost="?"');
  expect(s.of("root")[1].fresh).toContain("cannot be enforced");
});

test("a timeout stops an agent in a tool, with its output and its processes", async () => {
  const s = await scene({ root: delegate("a", { timeout: 4 }), a: { text: "SO-FAR", calls: [bash("sleep 307")] } });
  expect(await reported(s, "a")).toMatch(/reason="timeout"[^]*SO-FAR/);
  await until("the sleep to end", () => s.running("sleep 307").length === 0);
});

test("calls count continuations, and start over only when a person prompts while no agent is live", async () => {
  const end = gate();
  const again = calls(tell("a", "AGAIN"));
  const root = [...delegate("a"), calls(create("b")), again, "ok", again, "ok", "ok", again];
  const s = await scene({ root, b: end.hold("RESULT-b.") }, { env: { TEAM_MAX_CALLS: "2" } });
  await rested(s);
  await s.pi.prompt("while b is live");
  await rested(s, 2);
  end.open();
  await rested(s, 3);
  await s.pi.prompt("now that none is");
  expect((await s.asked("a", 2)).fresh).toContain("AGAIN");
  for (const refused of [4, 6]) expect(s.of("root")[refused].fresh).toContain("TEAM_MAX_CALLS");
});

test("a first fan-out reserves for the reasoning that the main conversation's model has hidden", async () => {
  const usage = { input: 1000, output: 15_000 };
  const scripts = {
    root: [
      { ...many(8), usage },
      { ...waitAll, usage },
    ],
    "*": { ...busy, usage, delay: 300 },
  };
  const s = await scene(scripts, { env: { TEAM_MAX_BUDGET: "0.5" } });
  await rested(s);
  expect(billOf(s.children())).toBeGreaterThan(0.47);
  expect(billOf(s.children())).toBeLessThan(0.5 + 0.161);
});
