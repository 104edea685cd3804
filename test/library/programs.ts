// For tests that run a program which imports the package by its name.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { onTestFinished } from "vitest";

export const PACKAGE = join(import.meta.dirname, "../..");

const SOURCES = {
  "pi-supervisor-tree": pathToFileURL(join(PACKAGE, "supervisor/index.ts")).href,
  "pi-supervisor-tree/journal": pathToFileURL(join(PACKAGE, "storage/file-journal.ts")).href,
};
const HOOK = `import { registerHooks } from "node:module";
  registerHooks({ resolve: (name, context, next) => next(${JSON.stringify(SOURCES)}[name] ?? name, context) });`;

/** Node's flags to find the package's sources, so that no test depends on a build. */
export const FROM_SOURCE = [
  "--disable-warning=ExperimentalWarning",
  `--import=data:text/javascript,${encodeURIComponent(HOOK)}`,
];

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "library-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
