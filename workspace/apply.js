// Starts apply-cli.ts. Node strips no types under node_modules unless a hook does it. Bun does, and has no such hook.
import { readFileSync } from "node:fs";
import module from "node:module";

if (!process.versions.bun) {
  // The notice that stripping is experimental would end up in a model's context.
  process.removeAllListeners("warning");
  module.registerHooks({
    load: (url, context, next) =>
      url.endsWith(".ts")
        ? {
            format: "module",
            source: module.stripTypeScriptTypes(readFileSync(new URL(url), "utf8")),
            shortCircuit: true,
          }
        : next(url, context),
  });
}
await import("./apply-cli.ts");
