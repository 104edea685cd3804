// Cases that rounds of chaos have found.
import { expect, test } from "vitest";
import { calls, create, scene, wait } from "../../rig/scene.ts";

test("agents that need the same lazily loaded code at once all get it whole", async () => {
  const s = await scene(
    {
      root: [calls(create("a"), create("b"), create("c"), wait())],
      a: [together("x"), calls(wait())],
      b: [together("y"), calls(wait())],
      c: [together("z"), calls(wait())],
    },
    { git: true },
  );
  function together(name: string) {
    return async () => {
      await Promise.all(["a", "b", "c"].map((who) => s.asked(who)));
      return calls(create(name, { worktree: true }));
    };
  }
  await s.told("RESULT-c.");
  expect(["a", "b", "c"].map((who) => /RESULT-\w/.exec(s.of(who).at(-1)?.heard ?? "")?.[0])).toEqual([
    "RESULT-x",
    "RESULT-y",
    "RESULT-z",
  ]);
});

test("a fork of an agent is given its own task, and not told to go on with its parent's", async () => {
  const s = await scene({
    root: [calls(create("a"), wait())],
    a: ({ model, turn }) =>
      model === "mini" ? "FORKED" : turn === 0 ? calls(create("b", { fork: true, model: "mini" }), wait()) : undefined,
  });
  await s.told("RESULT-a.");
  const fork = s.model.requests.find(({ model }) => model === "mini");
  expect(fork?.heard).toMatch(/TASK-a[^]*TASK-b/);
  expect(fork?.heard).not.toContain("interrupted");
});
