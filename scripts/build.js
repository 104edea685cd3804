// Compiles the library into dist/, since Node strips no types under node_modules.
// npm runs this on every install of a checkout, so it is plain JavaScript that an old Node can run.
import { spawnSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const compiler = "node_modules/typescript/bin/tsc";
const project = "tsconfig.build.json";

// An unpacked tarball is built already.
if (!existsSync(project)) process.exit(0);

if (!existsSync(compiler)) {
  // pi installs from git without dev dependencies, and loads the .ts files.
  if (!["pack", "publish", "run", "run-script"].includes(process.env.npm_command)) process.exit(0);
  console.error("TypeScript is not installed, so dist/ cannot be built. Run `npm ci` first.");
  process.exit(1);
}

rmSync("dist", { recursive: true, force: true });
// Its output goes to stderr, which keeps `npm pack --json` readable.
process.exit(spawnSync(process.execPath, [compiler, "-p", project], { stdio: ["ignore", 2, 2] }).status ?? 1);
