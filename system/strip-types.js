// Lets a command import .ts files. Node strips no types under node_modules unless a hook does it. Bun does, and has no such hook.
import { readFileSync } from "node:fs";
import module from "node:module";

export function stripTypes() {
  if (process.versions.bun) return;
  // The notice that stripping is experimental would end up in the command's output, and so in a model's context.
  process.removeAllListeners("warning");
  // Node's own stripping is faster, since the compile cache keeps its output.
  if (process.features.typescript && !import.meta.url.includes("/node_modules/")) return;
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
