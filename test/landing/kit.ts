import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Scene, type SceneOptions, type Scripts, scene } from "../../rig/scene.ts";

export type Prepare = (s: Scene) => unknown;

const FILES = {
  "project/a.txt": "a\n",
  "project/b.txt": "b\n",
  "project/.gitignore": "node_modules/\n",
  "project/node_modules/dep/index.js": "DEPENDENCY\n",
};

/** The scripts are written once the scene exists, so that they can act as the user. */
export async function play(write: (s: Scene) => Scripts, options: SceneOptions = {}, prepare?: Prepare) {
  const scripts = {};
  const s = await scene(scripts, { ...options, files: { ...FILES, ...options.files }, git: true, start: false });
  Object.assign(scripts, write(s));
  await prepare?.(s);
  await s.launch().prompt("ROOT go");
  return s;
}

export const read = (s: Scene, name: string) => (existsSync(s.path(name)) ? readFileSync(s.path(name), "utf8") : null);

/** A reply that comes after the user has written a file. */
export const afterEdit =
  <Reply>(s: Scene, name: string, text: string, reply: Reply) =>
  () => {
    writeFileSync(s.path(name), text);
    return reply;
  };

/** A file outside the project, which a check can reach from any worktree. */
export const beside = (s: Scene, name: string) => join(s.home.root, name);

export const linesOf = (file: string) => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);

export const branchIn = (result: string) => /pi-agent\/[\w-]+/.exec(result)[0];

/** Runs the command that follows these words in a result. */
export const runCommand = (s: Scene, result: string, words: string) =>
  execFileSync("sh", ["-c", new RegExp(`${words}, run: (.*)`).exec(result)[1]], { ...s.home, stdio: "pipe" });
