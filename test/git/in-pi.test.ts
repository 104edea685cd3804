import { expect, test } from "vitest";
import { calls, create, scene } from "../../rig/scene.ts";
import { presetText } from "../presets/folder.ts";
import { reviewsWithGit } from "./contract.ts";

test.for([{ runner: "local" }, { runner: "process" }, { worktree: true }])(
  "a reviewer with %j reads diffs through the user's guards, and writes nothing",
  (options) => reviewsWithGit(options),
);

test.for([
  [[], true],
  [["--exclude-tools", "bash"], false],
])("with the arguments %j, agents may have git: $1", async ([args, hasGit]) => {
  const s = await scene(
    { root: [calls(create("a", { agent: "scout" }), create("b", { agent: "scoped" }), create("c"))] },
    {
      args: ["--mode", "rpc", ...args],
      files: { ".pi/agent/agents/scoped.md": presetText("tools: Bash(git diff:*)") },
    },
  );
  const [a, b, c] = await Promise.all(["a", "b", "c"].map(async (name) => (await s.asked(name)).tools));
  expect([a, b, c].map((tools) => tools.includes("git"))).toEqual([hasGit, hasGit, false]);
  expect([b.includes("bash"), s.of("root")[0].tools.includes("git")]).toEqual([false, false]);
});
