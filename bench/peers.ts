// Other packages to measure against, installed from npm apart from this project's dependencies.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, renameSync } from "node:fs";
import { join } from "node:path";

/**
 * Puts a package with its dependencies in `folder`, and returns its path there. It is fetched once, into .peers/, but
 * must not run from inside this checkout: it would find our copy of pi, and pay for loading pi a second time.
 */
export function installPeer(name: string, version: string, folder: string): string {
  const cache = join(import.meta.dirname, ".peers", `${name.replace("/", "+")}@${version}`);
  if (!existsSync(cache)) {
    const partial = `${cache}.partial`;
    const flags = ["--prefix", partial, "--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-fund"];
    execFileSync("npm", ["install", ...flags, `${name}@${version}`], { stdio: ["ignore", 2, 2] });
    renameSync(partial, cache);
  }
  cpSync(cache, folder, { recursive: true, verbatimSymlinks: true });
  return join(folder, "node_modules", name);
}
