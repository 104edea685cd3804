import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf, oneLine } from "../format.ts";

/** What a command may not write, and the exceptions inside that. Everything else is left as it is. */
export interface WriteRules {
  readOnly: string[];
  writable: string[];
}

type Rule = { path: string; isWritable: boolean };

/** By platform: the start of a command line that runs the rest under the rules. A later rule overrides an earlier. */
const SANDBOXES: Partial<Record<NodeJS.Platform, (rules: Rule[]) => string[]>> = {
  // No process namespace: background jobs outlive the command, and the reaper sees them.
  linux: (rules) => [
    "bwrap",
    ...["--dev-bind", "/", "/"],
    ...rules.flatMap(({ path, isWritable }) => [isWritable ? "--bind" : "--ro-bind", path, path]),
    "--",
  ],
  // Paths are parameters, so that none is read as part of the profile.
  darwin: (rules) => [
    "/usr/bin/sandbox-exec",
    ...rules.flatMap(({ path }, index) => ["-D", `P${index}=${path}`]),
    "-p",
    `(version 1) (allow default) ${rules
      .map(({ isWritable }, index) => `(${isWritable ? "allow" : "deny"} file-write* (subpath (param "P${index}")))`)
      .join(" ")}`,
  ],
};

/** The words to put before a program and its arguments. Empty on a platform that has no sandbox. */
export function sandboxWords({ readOnly, writable }: WriteRules, platform = process.platform): string[] {
  const rulesFor = (paths: string[], isWritable: boolean): Rule[] =>
    paths.filter((path) => existsSync(path)).map((path) => ({ path: realpathSync.native(path), isWritable }));
  const rules = [...rulesFor(readOnly, false), ...rulesFor(writable, true)];
  return SANDBOXES[platform]?.(rules.toSorted((a, b) => a.path.length - b.path.length)) ?? [];
}

let proof: Promise<string | undefined> | undefined;

/** Why the sandbox does not work on this machine, or undefined if it works. It is tested once per process. */
export function sandboxProblem(): Promise<string | undefined> {
  return (proof ??= testSandbox().catch((error: unknown) => oneLine(messageOf(error), 200)));
}

/** Tries a write that must fail and one that must succeed, in a folder of its own. */
async function testSandbox(): Promise<string | undefined> {
  if (!SANDBOXES[process.platform]) return "this system has none";
  const outer = await mkdtemp(join(tmpdir(), "pi-agent-sandbox-"));
  const inner = join(outer, "inner");
  try {
    await mkdir(inner);
    const [program = "", ...args] = sandboxWords({ readOnly: [outer], writable: [inner] });
    const writes = ["/bin/sh", "-c", 'touch "$0/proof"; touch "$1/proof"', outer, inner];
    await promisify(execFile)(program, [...args, ...writes], { cwd: "/", timeout: 30_000 });
    if (existsSync(join(outer, "proof"))) return `${program} let a forbidden write through`;
    return existsSync(join(inner, "proof")) ? undefined : `${program} ran nothing`;
  } catch (error) {
    const { code, stderr } = error as { code?: unknown; stderr?: string };
    if (code === "ENOENT" && process.platform === "linux") return "bubblewrap is not installed";
    throw new Error(stderr || messageOf(error), { cause: error });
  } finally {
    await rm(outer, { recursive: true, force: true });
  }
}
