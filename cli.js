#!/usr/bin/env node
// The package's command. It needs no pi, except to run a worker.
import module from "node:module";

const command = process.argv.slice(2).find((word) => ["history", "clean", "worker"].includes(word));
if (!module.registerHooks && !process.versions.bun) {
  process.stderr.write(`This needs Node 22.19 or later, as pi does, and this is Node ${process.versions.node}.\n`);
  process.exitCode = 2;
} else if (command === "worker") {
  await import("./remote/cli.js");
} else {
  module.enableCompileCache?.();
  (await import("./system/strip-types.js")).stripTypes();
  await import("./history/history-cli.ts");
}
