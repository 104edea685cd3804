// An agent's own repository, beside the user's.
import { spawnSync } from "node:child_process";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { gitVariables } from "../../workspace/layout.ts";
import { applyCommand, applyWorktree, checkRepository, openWorktree, worktreeState } from "../../workspace/worktree.ts";
import { close, folder, repository } from "./repository.ts";

vi.setConfig({ testTimeout: 60_000 });
const script = (path, text) => {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
};

test("stashes, branches, tags and config are each agent's own", async () => {
  const repo = repository();
  repo.sh("echo mine > app.txt; git stash -q; git branch keep; git branch pi-agent; git config --global my.key 1");
  const state = () => repo.sh("git stash list; git branch -v; git tag; git config --list");
  const before = state();
  const [[first, a], [second, b]] = [await repo.open(), await repo.open()];
  a.sh("echo a > app.txt; git stash -q; git branch -D keep; git tag v1; git config user.name Other");
  b.sh("echo b > app.txt; git stash -q; git switch -qc fix");
  a.sh(
    `export GIT_CONFIG_GLOBAL='${gitVariables(a.dir).GIT_CONFIG_GLOBAL}'; git config my.key; git config --global my.key 2`,
  );
  for (const agent of [a, b]) agent.sh("git stash pop; ! git stash pop");
  expect([a.read("app.txt"), b.read("app.txt")]).toEqual(["a\n", "b\n"]);
  await Promise.all([close(first), close(second)]);
  expect(state()).toBe(before);
  expect(repo.git("show", `${first.branch}:app.txt`)).toBe("a\n");
});

test.each(["", ".hooks/_"])(
  "it works under the user's identity, excludes and hooks (hooksPath %j)",
  async (hooksPath) => {
    const repo = repository();
    folder(repo.root).write({ work: '[user]\nemail = "me@work.invalid"\n' });
    repo.git("config", "--global", "user.email", "me@home.invalid");
    repo.git("config", "--global", "includeIf.gitdir:*repo*/.path", join(repo.root, "work"));
    repo.git("config", 'odd.sub."section".key', 'a "b"\\\n# c');
    if (hooksPath) repo.git("config", "core.hooksPath", hooksPath);
    repo.write({ ".git/info/exclude": "private\n.hooks\n" });
    script(repo.path(`${hooksPath || ".git/hooks"}/commit-msg`), 'echo HOOKED >> "$1"');
    const [, agent] = await repo.open();
    expect(agent.sh("git config user.email")).toBe("me@work.invalid\n");
    expect(agent.git("config", 'odd.sub."section".key')).toBe('a "b"\\\n# c\n');
    agent.commit({ private: "1", made: "1" });
    expect(agent.git("show", "--format=%B", "--name-only")).toMatch(/^Work\nHOOKED\n+made\n$/);
  },
);

test("it cannot push the snapshot, and can push other commits past the user's own hook", async () => {
  const repo = repository();
  repo.git("init", "-q", "--bare", "../public.git");
  repo.git("remote", "add", "origin", join(repo.root, "public.git"));
  script(repo.path(".git/hooks/pre-push"), `cat > '${repo.root}/pushed'`);
  repo.write({ secret: "1" });
  const [, agent] = await repo.open();
  expect(() => agent.git("push", "--all", "origin")).toThrow(/snapshot of the user's/);
  agent.git("push", "origin", "main");
  expect(folder(repo.root).read("pushed")).toMatch(/^refs\/heads\/main \w+ refs\/heads\/main 0+\n$/);
});

test("the user may rewrite history and prune while it works", async () => {
  const repo = repository();
  repo.sh("git switch -qc old; echo 1 > old; git add .; git commit -qm old; git switch -q main; echo 1 > dirty");
  const [worktree, agent] = await repo.open();
  agent.commit({ first: "1" });
  repo.sh(
    "git branch -D old; git commit -q --amend -m new; git reflog expire --expire=now --all; git gc -q --prune=now",
  );
  agent.commit({ second: "1" });
  const child = await repo.worked({ third: "1" }, { cwd: agent.dir });
  await applyWorktree(child);
  await close(worktree);
  repo.git("gc", "-q", "--prune=now");
  expect(await applyWorktree(worktree)).toEqual({ applied: true, files: ["first", "second", "third"] });
  expect(await worktreeState(child)).toBe("applied");
  repo.git("fsck", "--strict");
});

test.each([
  ["shallow", 'git clone -q --depth 1 file://"$1" ../copy'],
  ["partial", 'git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://"$1" ../copy'],
  ["itself a linked worktree", "git worktree add -q ../copy"],
  [
    "SHA-256",
    "git init -q --object-format=sha256 ../copy; cd ../copy; echo 1 > app.txt; git add .; git commit -qm one",
  ],
])("a checkout that is %s", async (_, make) => {
  const repo = repository();
  repo.commit({ "app.txt": "2" });
  repo.sh(`set -- "$PWD"; ${make}`);
  const copy = folder(join(repo.root, "copy"));
  copy.write({ dirty: "1" });
  await applyWorktree(await repo.worked("git log; echo new > app.txt; git commit -qam new", { cwd: copy.dir }));
  expect(copy.read("app.txt")).toBe("new\n");
});

test("too old a git is refused before anything is made", async () => {
  const repo = repository();
  script(join(repo.root, "bin", "git"), "echo git version 2.34.1");
  vi.stubEnv("PATH", join(repo.root, "bin"));
  await expect(checkRepository(repo.dir)).rejects.toThrow("need git 2.38 or later, and this is git 2.34.1");
});

test("a renamed project names the cause, and the command works in its new place with no node on the PATH", async () => {
  const repo = repository();
  const [done, [paused]] = [await repo.worked({ made: "1" }), await repo.open()];
  const moved = folder(join(repo.root, "renamed"));
  renameSync(repo.dir, moved.dir);
  await expect(openWorktree(paused)).rejects.toThrow(/moved or renamed.*left in/);
  script(join(repo.root, "bin", "git"), `exec ${moved.sh("command -v git").trim()} "$@"`);
  const env = { ...process.env, PATH: join(repo.root, "bin") };
  const run = (cwd) => spawnSync("/bin/sh", ["-c", applyCommand(done)], { cwd, env, encoding: "utf8" });
  expect(run(repo.root).stderr).toMatch(/moved or renamed/);
  expect([run(moved.dir).status, moved.read("made")]).toEqual([0, "1"]);
});

test("a lock whose process id now belongs to another process is free", async () => {
  const repo = repository();
  const worktree = await repo.worked({ made: "1" });
  repo.write({ [`.git/pi-agent/apply.lock-${process.ppid}-1_earlier`]: "" });
  expect((await applyWorktree(worktree)).applied).toBe(true);
});
