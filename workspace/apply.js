// Starts apply-cli.ts. Node strips no types under node_modules unless a hook does it.
import { readFileSync } from "node:fs";
import { registerHooks, stripTypeScriptTypes } from "node:module";

// The notice that stripping is experimental would end up in a model's context.
process.removeAllListeners("warning");
registerHooks({
  load: (url, context, next) =>
    url.endsWith(".ts")
      ? { format: "module", source: stripTypeScriptTypes(readFileSync(new URL(url), "utf8")), shortCircuit: true }
      : next(url, context),
});
await import("./apply-cli.ts");
