// The main job and the budgets, on each provider's wire format, cache and prices.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import {
  MODELS,
  bash,
  cacheLife,
  calls,
  count,
  create,
  gate,
  range,
  scene,
  tokens,
  until,
  wait,
} from "../../rig/providers/scene.ts";
import { billOf, delegate, put, rested, resultOf, tell } from "../../rig/talk.ts";

/** Dollars for a million tokens that are not cached yet. */
const COLD_PRICE = { anthropic: 5, openai: 2, codex: 2, gemini: 1.5 };
const largest = (requests) => Math.max(...requests.map(({ cost }) => cost));

describe.each(Object.entries(MODELS))("on %s", (provider, model) => {
  const priceOf = (size: number) => (size * COLD_PRICE[provider]) / 1e6;

  test("agents nest, fork, ask, chain and are continued, and pi shows the provider's bill", async () => {
    const s = await scene(model, {
      root: [
        calls(create("a", { agent: "worker" }), create("b", { after: ["a"], runner: "process" }), wait("b")),
        calls(create("f", { fork: true }), tell("b", "AGAIN"), wait("b", "f")),
      ],
      a: [...delegate("c"), calls(tell("c", "USE-X"), wait("c"))],
      b: [calls(put("b.txt", "by b")), "RESULT-b.", "SECOND-b."],
      c: [calls(["ask_parent", { question: "Which?" }])],
    });
    await s.told("SECOND-b.");
    await rested(s);
    expect(s.of("c")[1].results).toEqual(["USE-X"]);
    expect(s.of("b")[0].task).toContain("RESULT-a.");
    expect(resultOf(s.heard(), "f")).toContain("RESULT-f.");
    expect(readFileSync(s.path("b.txt"), "utf8")).toBe("by b");
    expect(s.of("f")[0].usage.read).toBeGreaterThan(s.of("root")[1].usage.total - 50);
    expect(s.of("b")[2].usage.read).toBe(s.of("b")[1].usage.total);
    expect(await s.cost()).toBeCloseTo(s.model.spent(), 6);
  });

  test("a budget holds to one request when the agents' caches have expired", async () => {
    const names = range(5).map((i) => `a${i}`);
    const cap = priceOf(5.9 * 100_000);
    const start = names.map((name) => create(name, { prompt: `TASK-${name} ${tokens(100_000)}` }));
    const s = await scene(
      model,
      {
        root: [calls(...start, wait(...names))],
        "*": [calls(bash("sleep 4")), { text: tokens(100), chunks: 10, gap: 100 }],
      },
      { env: { TEAM_MAX_BUDGET: `${cap}` }, settings: { cacheWarming: "off" }, ...cacheLife(3) },
    );
    await rested(s);
    expect(count(s.heard(), 'reason="budget"')).toBeGreaterThan(0);
    expect(billOf(s.children())).toBeLessThan(cap + largest(s.children()));
    expect((await s.cost()) / s.model.spent()).toBeCloseTo(1, 1);
  });

  test("a fork and a continuation that are cached go ahead with less left than a miss would cost", async () => {
    const a = create("a", { prompt: `TASK-a ${tokens(100_000)}`, budget: priceOf(95_000) });
    const root = [
      calls(a, wait("a")),
      calls(tell("a", "Finish.", { budget: priceOf(30_000) }), wait("a")),
      calls(create("f", { fork: true }), wait("f")),
    ];
    const env = { TEAM_MAX_BUDGET: `${priceOf(160_000)}` };
    const s = await scene(model, { root, a: [calls(bash(":"))] }, { env, prompt: `ROOT ${tokens(100_000)}` });
    await rested(s);
    expect(s.of("root")[1].fresh).toContain('reason="budget"');
    expect(resultOf(s.heard(), "a")).toContain("RESULT-a.");
    expect(resultOf(s.heard(), "f")).toContain("RESULT-f.");
  });

  test("a request that is aborted is charged its prompt, cached or not, and the reasoning that its model hides", async () => {
    const thought = { silence: 400, usage: { output: 5000 } };
    const stop = gate();
    const s = await scene(model, {
      root: [
        calls(create("a", { prompt: `TASK-a ${tokens(50_000)}` })),
        stop.hold(calls(["terminate_agent", { id: "a" }])),
      ],
      a: [
        { ...thought, calls: [bash(":")] },
        { ...thought, text: "SO-FAR", hang: true },
      ],
    });
    const [first, second] = [await s.asked("a"), await s.asked("a", 2)];
    const asLong = second.at + 2 * (first.answeredAt - first.at);
    await until("the second reply to have taken as long as the first", () => performance.now() > asLong);
    stop.open();
    await rested(s);
    expect(Math.abs((await s.cost()) - s.model.spent())).toBeLessThan(second.cost * 0.4);
  });
});
