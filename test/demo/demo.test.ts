import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";

test("without a terminal, the demo's team fixes the bug and the demo exits 0", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ["demo/main.ts"], { cwd: PACKAGE });
  expect(stdout.split("\n")[0]).toContain("scripted model");
  expect(stdout).toContain("lead: 1 passed, 2 failed");
  expect(stdout).toContain("scout: cart.mjs:4");
  expect(stdout).toContain("reviewer: Approved");
  expect(stdout).toContain("writer: README.md describes `total(items, discount = 0)`");
  expect(stdout).toContain("cleaner: I was not allowed");
  expect(stdout).toContain("The bug is fixed: 3 passed, 0 failed.");
  expect(stdout).toContain("the project's tests pass");
});
