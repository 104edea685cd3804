// Runs a command with a Node that is new enough for pi first on its PATH: node scripts/launch.js <command> [args…]
// Plain JavaScript without dependencies, since it has to run on the old Node, and before anything is installed.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = join(dirname(fileURLToPath(import.meta.url)), "..");
const toolchain = join(root, ".toolchain");

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Set-up talks on stderr, so that the command's own output stays clean. */
const setUp = (command, ...args) => spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2] }).status === 0;

function nodeDirectory() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major > 22 || (major === 22 && minor >= 19)) return dirname(process.execPath);

  const bin = join(toolchain, "bin");
  if (spawnSync(join(bin, "node"), ["--version"]).status === 0) return bin;
  const problem = `pi needs Node 22.19 or later, and this is Node ${process.versions.node}.`;
  if (spawnSync("micromamba", ["--version"]).error) {
    fail(`${problem}\nInstall a newer one from https://nodejs.org, or install micromamba to have one fetched for you.`);
  }
  console.error(`${problem} Fetching Node 24 from conda-forge into .toolchain/, once.`);
  if (!setUp("micromamba", "create", "-qy", "-p", toolchain, "--override-channels", "-c", "conda-forge", "nodejs=24")) {
    fail("micromamba could not fetch Node 24. Install Node 22.19 or later from https://nodejs.org.");
  }
  return bin;
}

/** Under an old Node, npm silently leaves out the optional native packages whose `engines` it misses. */
function lacksNativePackages() {
  const { packages } = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8"));
  const installed = (path) => existsSync(join(root, path));
  const fits = (path) => packages[path]?.os?.includes(process.platform) && packages[path].cpu?.includes(process.arch);
  return Object.entries(packages).some(([path, { optionalDependencies = {} }]) => {
    const builds = Object.keys(optionalDependencies)
      .map((name) => `node_modules/${name}`)
      .filter(fits);
    return installed(path) && builds.length > 0 && !builds.some(installed);
  });
}

const [command, ...args] = process.argv.slice(2);
if (!command) fail("Usage: node scripts/launch.js <command> [args…]");
process.env.PATH = [nodeDirectory(), join(root, "node_modules", ".bin"), process.env.PATH].join(delimiter);

if (command !== "npm" && lacksNativePackages()) {
  console.error("Some native packages were left out of node_modules. Installing them.");
  if (!setUp("npm", "install", "--no-save", "--include=optional")) fail("They could not be installed.");
}

const child = spawn(command, args, { stdio: "inherit" });
child.on("error", (error) => fail(`Could not run ${command} (${error.message}). Has \`npm ci\` been run?`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
// The terminal sends Ctrl+C to the command too, which decides what that means.
process.on("SIGINT", () => {});
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
