import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";

test("without a terminal, one agent corrects itself, one resolves a conflict, and the project's tests pass", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ["demo/main.ts"], { cwd: PACKAGE });
  expect(stdout.split("\n")[0]).toContain("scripted model");
  expect(stdout).toContain("main: 0 passed, 4 failed");
  expect(stdout).toContain("receipt: My check failed: a refund comes out as $-4.50");
  expect(stdout.match(/(?:coupon|quantity): .* I resolved a conflict in cart\.mjs/g)).toHaveLength(1);
  expect(stdout).toContain("3 of 3 fixes have landed");
  expect(stdout).toContain("Your tests pass: 4 passed, 0 failed.");
  expect(stdout).toContain("the project's tests pass");
});
