import { expect, test } from "vitest";
import { readSettings } from "../../host/settings.ts";
import { calls, create, peak, range, scene, wait } from "../../rig/scene.ts";
import { delegate, reported } from "../../rig/talk.ts";

const spawning = (width: number) => (r) =>
  r.turn === 0 ? calls(...range(width).map((i) => create(r.who + i))) : undefined;

test.each([
  ["TEAM_MAX_CALLS", 9, 4],
  ["TEAM_MAX_DEPTH", 3, 1],
])("%s is exact when every agent spawns more", async (variable, limit, width) => {
  const s = await scene({ root: delegate("a"), "*": spawning(width) }, { env: { [variable]: String(limit) } });
  expect(await reported(s, "a")).toContain('status="done"');
  expect(new Set(s.children().map(({ who }) => who)).size).toBe(limit);
  expect(s.children().some(({ fresh }) => fresh.includes(variable))).toBe(true);
});

test.each([{ maxRunning: 1 }, { providerLimits: { rig: 1 } }])("%j serves a nested tree", async (agentTree) => {
  const s = await scene(
    {
      root: [calls(create("a"), create("b")), calls(wait("a", "b"))],
      a: [calls(create("c"), create("d"), wait("c"), wait("d"))],
      b: [calls(create("e"))],
      "*": (r) => ({ text: `RESULT-${r.who}.`, delay: 100 }),
    },
    { settings: { agentTree } },
  );
  await reported(s, "b");
  expect(s.of("a").at(-1).heard).toMatch(/RESULT-c[^]*RESULT-d/);
  expect(s.of("b").at(-1).heard).toContain("RESULT-e.");
  expect(peak(s.children())).toBe(1);
});

test("a malformed limit is shown to the user, and refuses spawns by name", async () => {
  const s = await scene({ root: [calls(create("a"))] }, { env: { TEAM_MAX_BUDGET: "$5" } });
  expect((await s.asked("root", 2)).fresh).toMatch(/TEAM_MAX_BUDGET must be a number above 0, but is "\$5"/);
  expect(s.pi.events.find(({ method }) => method === "notify").message).toContain("TEAM_MAX_BUDGET");
  expect(s.children()).toEqual([]);
});

test.each(["ten", "-1", "1.5", "1e3", "0x10", "Infinity", "NaN", "3 4"])("TEAM_MAX_CALLS=%s is malformed", (value) =>
  expect(readSettings({}, { TEAM_MAX_CALLS: value }).problem).toContain("TEAM_MAX_CALLS"),
);

test.each([
  ["maxRunning", 0],
  ["maxBudget", "5"],
  ["maxTokens", null],
  ["providerLimits", { acme: 0 }],
  ["providerLimits", [2]],
  ["allowedModels", "acme/mini"],
  ["excludeExtensions", "notify"],
  ["confirmProjectAgents", "no"],
  ["maxbudget", 5],
  ["max_budget", 5],
])("the setting %s: %j is malformed", (key, value) => {
  expect(readSettings({ agentTree: { [key]: value } }, {}).problem).toContain(`agentTree.${key}`);
});

test("the environment wins, unless it is empty", () => {
  const env = { TEAM_MAX_DEPTH: " 0 ", TEAM_MAX_BUDGET: ".5", TEAM_MAX_CALLS: "" };
  const { limits, problem } = readSettings({ agentTree: { maxDepth: 4, maxCalls: 7 } }, env);
  expect([limits, problem]).toMatchObject([{ maxDepth: 0, maxBudget: 0.5, maxCalls: 7 }, undefined]);
});
