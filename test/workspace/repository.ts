import { execFileSync } from "node:child_process";
import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { closeWorktree, openWorktree, planWorktree } from "../../workspace/worktree.ts";

export const lines = (changes = {}) => Array.from({ length: 12 }, (_, i) => `${changes[i] ?? i}\n`).join("");

const IDENTITY = Object.fromEntries(
  ["AUTHOR", "COMMITTER"].flatMap((role) => [
    [`GIT_${role}_NAME`, "Test"],
    [`GIT_${role}_EMAIL`, "test@example.com"],
  ]),
);

export function folder(dir) {
  const path = (name) => join(dir, name);
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"];
  const git = (...args) => execFileSync("git", [...identity, ...args], { cwd: dir, encoding: "utf8", stdio: "pipe" });
  const write = (files) => {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(path(name)), { recursive: true });
      if (text === null) rmSync(path(name), { recursive: true });
      else writeFileSync(path(name), text);
    }
  };
  const commit = (files = {}) => {
    write(files);
    git("add", "-A");
    git("commit", "-qm", "Work");
  };
  const read = (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8") : null);
  const sh = (script) =>
    execFileSync("sh", ["-c", script], {
      cwd: dir,
      env: { ...process.env, ...IDENTITY },
      encoding: "utf8",
      stdio: "pipe",
    });
  return { dir, path, git, sh, write, commit, read };
}

/** A repository at an awkward path, with no user configuration. */
export function repository(files = { "app.txt": lines(), ".gitignore": "*.log\n" }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "workspace-")));
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(root, "no-config"));
  vi.stubEnv("GIT_CONFIG_NOSYSTEM", "1");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(root, { recursive: true, force: true });
  });
  const repo = folder(join(root, "-it's a $repo é"));
  mkdirSync(repo.dir);
  repo.git("init", "-qb", "main");
  if (files) repo.commit(files);
  let count = 0;
  const plan = (options = {}) =>
    planWorktree({ cwd: repo.dir, name: "a", dir: join(root, "work trees", `-${count++}`), ...options });
  const open = async (options) => {
    const worktree = await plan(options);
    await openWorktree(worktree);
    return [worktree, folder(worktree.dir)];
  };
  /** A closed worktree whose agent wrote these files, ran this script, or did this. */
  const worked = async (work, options) => {
    const [worktree, agent] = await open(options);
    if (typeof work === "function") work(agent);
    else if (typeof work === "string") agent.sh(work);
    else agent.write(work);
    await close(worktree);
    return worktree;
  };
  return { ...repo, root, plan, open, worked };
}

export const end = (worktree, options = {}) => closeWorktree(worktree, { message: "Agent's work", ...options });
export const close = async (worktree, keep) => (await end(worktree, { keep })).files;

/** Every file, link and folder of a checkout but its `.git`, with its permissions and bytes. */
export function contentsOf(dir) {
  const names = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((name) => !/^\.git(\/|$)/.test(name));
  const describe = (path) => {
    const stats = lstatSync(path);
    return stats.isFile()
      ? `${stats.mode} ${readFileSync(path, "latin1")}`
      : stats.isSymbolicLink()
        ? readlinkSync(path)
        : "folder";
  };
  return Object.fromEntries(names.map((name) => [name, describe(join(dir, name))]));
}
