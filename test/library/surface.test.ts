import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import * as library from "../../supervisor/index.ts";
import { FROM_SOURCE, PACKAGE } from "./programs.ts";

function node(...args: string[]) {
  const { stdout, stderr, status } = spawnSync(process.execPath, args, { cwd: PACKAGE, encoding: "utf8" });
  return { status, printed: stdout + stderr };
}

test("the library exports what its manual shows, and no more", () => {
  expect(Object.keys(library).toSorted()).toEqual([
    "NO_USAGE",
    "ROOT",
    "Supervisor",
    "SupervisorError",
    "defineRunner",
  ]);
  const members = Object.getOwnPropertyNames(library.Supervisor.prototype).toSorted();
  expect(members.join(" ")).toBe("constructor message pause renew resume snapshot spawn stop subscribe wait");
});

test("misuse does not compile, and programs written for 0.1.0 do", () => {
  expect(node("node_modules/typescript/bin/tsc", "-p", "test/library")).toEqual({ status: 0, printed: "" });
});

test("a program written to the manual of 0.1.0 still runs", () => {
  expect(node(...FROM_SOURCE, "test/library/released-manual.ts")).toEqual({ status: 0, printed: "LATER\n" });
});
