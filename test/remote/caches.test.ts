import { expect, test } from "vitest";
import { MODELS, bash, cacheLife, calls, scene, tokens, wait } from "../../rig/providers/scene.ts";
import { rested } from "../../rig/talk.ts";
import { equip, remote } from "./stage.ts";

test("remote siblings write their shared prompt once, keep their caches, and are charged for that", async () => {
  const s = await scene(
    MODELS.anthropic,
    { root: [calls(remote("a"), remote("b"), wait())], "*": [calls(bash("sleep 14"))] },
    {
      git: true,
      start: false,
      settings: { cacheWarming: "streaming" },
      files: { "project/AGENTS.md": tokens(10_000) },
      ...cacheLife(13, 1500),
    },
  );
  await equip(s, [{ concurrency: 1, settings: { cacheWarming: "off" } }, { concurrency: 1 }]);
  await s.launch().prompt("ROOT go");
  await rested(s);
  const agents = ["a", "b"].map(s.of);
  expect(agents.filter(([first]) => first.usage.written > 10_000)).toHaveLength(1);
  for (const [first, second] of agents) expect(second.usage.read).toBe(first.usage.total);
  expect((await s.cost()) / s.model.spent()).toBeCloseTo(1, 1);
});
