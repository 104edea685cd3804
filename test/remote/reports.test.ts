import { expect, test } from "vitest";
import { bash, calls, create } from "../../rig/scene.ts";
import { reported } from "../../rig/talk.ts";
import { remote, stage } from "./stage.ts";

test("on a worker and in a worktree, a report, a loop and a killed command reach the parent", async () => {
  const report = "THE-REPORT, in detail. ".repeat(20);
  const tidy = [{ text: report, calls: [bash("nohup sleep 417 >/dev/null 2>&1 &")] }, "Done."];
  const root = [calls(remote("far"), create("near", { worktree: true }), remote("stuck"))];
  const { s } = await stage(
    { root, far: tidy, near: tidy, stuck: () => calls(["read", { path: "missing.txt" }]) },
    { workers: [{}] },
  );
  for (const name of ["far", "near"])
    expect(await reported(s, name)).toMatch(/killed: sleep 417\n[^]*THE-REPORT[^]*Done/);
  expect(await reported(s, "stuck")).toContain('reason="loop"');
  expect(s.of("stuck")).toHaveLength(20);
});
