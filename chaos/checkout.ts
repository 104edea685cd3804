// The user's checkout in a round: unfinished work of every kind, of which nothing may be lost.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Home, write } from "../rig/home.ts";
import { FIRST_LIST, LIST } from "./landing/project.ts";

/** The one file of the user's that agents in worktrees mean to change. */
export const SHARED = "shared.txt";
const THEIRS = ["edited.txt", "staged.txt", "stashed.txt", "notes.txt", ".env", "node_modules/dep/index.js"];

export const git = (home: Home, ...args: string[]): string => execFileSync("git", args, { ...home, encoding: "utf8" });

export class Checkout {
  readonly #home: Home;
  readonly #before: Record<string, string>;

  constructor(home: Home) {
    this.#home = home;
    const put = (text: string, ...names: string[]): void => names.forEach((name) => write(join(home.cwd, name), text));
    write(join(home.root, ".gitconfig"), "[user]\nname = chaos\nemail = chaos@example.invalid\n");
    git(home, "init", "--quiet");
    put("node_modules/\n.env\n", ".gitignore");
    put("committed\n", SHARED, "edited.txt", "staged.txt", "stashed.txt");
    put(FIRST_LIST, LIST);
    git(home, "add", "--all");
    git(home, "commit", "--quiet", "--message=Start");
    put("in the stash\n", "stashed.txt");
    git(home, "stash", "--quiet");
    put("unfinished\n", ...THEIRS.filter((name) => name !== "stashed.txt"));
    git(home, "add", "staged.txt");
    this.#before = this.#state();
  }

  /** What is no longer as the user left it: first as the round ended, and then after each of the apply commands. */
  *losses(commands: string[]): Iterable<string> {
    const changed = (): string[] =>
      Object.entries(this.#state()).flatMap(([part, now]) => (now === this.#before[part] ? [] : part));
    for (const part of changed()) yield `user's work: ${part} changed before anything was applied`;
    for (const command of commands) {
      // Exit code 1 is a conflict, as between two agents that both changed the shared file.
      const { status, stderr } = spawnSync("sh", ["-c", command], { ...this.#home, encoding: "utf8" });
      if (status !== 0 && status !== 1) yield `apply: ${command} failed with ${stderr}`;
    }
    for (const part of changed()) if (part !== SHARED) yield `user's work: ${part} changed by an apply`;
  }

  #state(): Record<string, string> {
    const home = this.#home;
    const read = (name: string): [string, string] => {
      const path = join(home.cwd, name);
      return [name, existsSync(path) ? readFileSync(path, "utf8") : ""];
    };
    return {
      ...Object.fromEntries([SHARED, ...THEIRS, ".git/config", ".git/HEAD", "../.gitconfig"].map(read)),
      "the index": git(home, "ls-files", "--stage"),
      "the stash": git(home, "stash", "list", "--format=%H"),
      "the branches": git(home, "for-each-ref", "refs/heads"),
    };
  }
}
