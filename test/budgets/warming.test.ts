// Whose `cacheWarming` setting agents follow, and as of when.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MODELS, bash, cacheLife, calls, create, scene } from "../../rig/providers/scene.ts";
import { reported } from "../../rig/talk.ts";

test("agents follow the user's setting as it is now, and never the project's", async () => {
  const files = {
    "project/.pi/settings.json": JSON.stringify({ cacheWarming: "idle" }),
    ".pi/agent/extensions/again.ts": `export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });`,
  };
  const s = await scene(
    MODELS.anthropic,
    {
      root: [calls(create("a"), create("b", { runner: "process" })), "Waiting.", calls(create("c"))],
      "*": [calls(bash("sleep 9"))],
    },
    { files, settings: { defaultProjectTrust: "always" }, ...cacheLife(16) },
  );
  await Promise.all([s.asked("a"), s.asked("b")]);
  const path = join(s.home.agentDir, "settings.json");
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), cacheWarming: "off" }));
  await s.pi.prompt("/again");
  const offAt = performance.now();
  await s.pi.prompt("One more.");
  for (const name of ["a", "b", "c"]) await reported(s, name);
  expect(s.model.requests.filter(({ isWarming, at }) => isWarming && at > offAt)).toEqual([]);
});
