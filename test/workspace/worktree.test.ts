import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { cloneOf } from "../../workspace/layout.ts";
import {
  checkRepository,
  diffWorktree,
  discardWorktree,
  openWorktree,
  worktreeState,
} from "../../workspace/worktree.ts";
import { close, folder, lines, repository } from "./repository.ts";

vi.setConfig({ testTimeout: 30_000 });
const paths = (changes) => changes.map((change) => change.path);

describe("starting", () => {
  test("the error says what is missing", async () => {
    const repo = repository(null);
    await expect(checkRepository(repo.root)).rejects.toThrow(/not in a git repository/);
    await expect(checkRepository(repo.dir)).rejects.toThrow(/no commits/);
    await expect(checkRepository(repo.path("nowhere"))).rejects.toThrow(/does not exist/);
    vi.stubEnv("PATH", repo.root);
    await expect(checkRepository(repo.dir)).rejects.toThrow(/no git on the PATH/);
  });

  test("a worktree has the dirty checkout, which stays untouched", async () => {
    const repo = repository({ edited: "old", deleted: "old", hidden: "old", skipped: "old", ".gitignore": "*.log" });
    repo.write({ staged: "staged" });
    repo.git("add", "staged");
    repo.git("update-index", "--assume-unchanged", "hidden");
    repo.git("update-index", "--skip-worktree", "skipped");
    repo.write({ edited: "new", hidden: "new", skipped: "new", deleted: null, "sub/-new": "new", "a.log": "ignored" });
    const state = () => [repo.git("status", "--porcelain=2", "--branch", "--show-stash"), repo.git("ls-files", "-sv")];
    const before = state();
    const [worktree, agent] = await repo.open({ cwd: repo.path("sub") });
    const names = ["edited", "hidden", "skipped", "staged", "sub/-new", "deleted", "a.log"];
    expect(names.map(agent.read)).toEqual(["new", "new", "new", "staged", "new", null, null]);
    expect(worktree.cwd).toBe(agent.path("sub"));
    expect(agent.git("status", "--porcelain")).toBe("");
    expect(state()).toEqual(before);
  });

  test("any name makes a branch, many at once", async () => {
    const repo = repository();
    const names = ["--force", "a b/../c.lock", "日本語", "", "x".repeat(999), "$(id)\n", "same", "same"];
    const worktrees = await Promise.all(names.map((name) => repo.worked({ made: name }, { name })));
    expect(worktrees.map(({ branch }) => repo.git("show", `${branch}:made`))).toEqual(names);
  });

  test("hooks, signing and inherited git variables have no effect", async () => {
    const repo = repository();
    for (const hook of ["pre-commit", "post-checkout", "reference-transaction", "post-index-change"]) {
      writeFileSync(repo.path(`.git/hooks/${hook}`), `#!/bin/sh\ntouch '${repo.root}/ran'; exit 1`, { mode: 0o755 });
    }
    repo.git("config", "commit.gpgsign", "true");
    repo.git("config", "user.useConfigOnly", "true");
    for (const name of ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"]) vi.stubEnv(name, join(repo.root, "wrong"));
    expect(await diffWorktree(await repo.worked({ made: "text\n" }))).toContain("+text");
    expect(["ran", "wrong"].map(folder(repo.root).read)).toEqual([null, null]);
  });
});

describe("reopening", () => {
  test.each([
    ["nothing", () => {}],
    ["its .git file", (worktree) => rmSync(join(worktree.dir, ".git"))],
    ["its repository", (worktree) => rmSync(cloneOf(worktree.dir), { recursive: true })],
  ])("a worktree that lost %s keeps its uncommitted work", async (_, damage) => {
    const [worktree, agent] = await repository().open();
    agent.write({ made: "1" });
    damage(worktree);
    await openWorktree(worktree);
    expect(agent.git("status", "--porcelain")).toBe("?? made\n");
    damage(worktree);
    expect(paths(await close(worktree))).toEqual(["made"]);
  });

  test("a half-made checkout is repaired, and never taken for deletions", async () => {
    const repo = repository();
    const [opened, closed] = [await repo.plan(), await repo.plan()];
    for (const { dir } of [opened, closed]) folder(dir).write({ "app.txt": "0\n1" });
    await openWorktree(opened);
    expect(folder(opened.dir).read("app.txt")).toBe(lines());
    expect(await close(closed)).toEqual([]);
  });

  test("it continues from its branch, or from its snapshot once that is discarded", async () => {
    const repo = repository();
    repo.write({ dirty: "1" });
    const worktree = await repo.worked({ made: "2" });
    await openWorktree(worktree);
    expect(["dirty", "made"].map(folder(worktree.dir).read)).toEqual(["1", "2"]);
    await discardWorktree(worktree);
    expect([await worktreeState(worktree), existsSync(worktree.dir)]).toEqual(["gone", false]);
    await openWorktree(worktree);
    expect(["dirty", "made"].map(folder(worktree.dir).read)).toEqual(["1", null]);
  });
});

describe("closing", () => {
  test("gives the diffstat, again and again", async () => {
    const [worktree, agent] = await repository().open();
    agent.write({ "app.txt": lines({ 1: "a\nb" }), "tab\there": Buffer.from([0, 1]) });
    const changes = [
      { path: "app.txt", added: 2, removed: 1 },
      { path: "tab\there", added: 0, removed: 0 },
    ];
    expect(await Promise.all([close(worktree), close(worktree)])).toEqual([changes, changes]);
    expect(existsSync(worktree.dir)).toBe(false);
  });

  test("no changes leave no trace", async () => {
    const repo = repository();
    const refs = repo.git("for-each-ref");
    repo.write({ dirty: "1" });
    await repo.worked({ "ignored.log": "1" });
    expect([repo.git("for-each-ref"), repo.git("worktree", "list").trim().split("\n").length]).toEqual([refs, 1]);
  });

  test.each([
    ["on its branch", () => {}],
    ["on another branch", (agent) => agent.git("switch", "-c", "other")],
    ["on an older commit", (agent) => agent.git("switch", "--detach", "main")],
    ["with a stale lock", (_, worktree) => writeFileSync(join(cloneOf(worktree.dir), "index.lock"), "")],
    ["with its branch renamed", (agent) => agent.git("branch", "-m", "renamed")],
  ])("keeps the work of an agent that ends %s", async (_, leave) => {
    const repo = repository();
    repo.write({ dirty: "1" });
    const [worktree, agent] = await repo.open();
    agent.commit({ committed: "1" });
    leave(agent, worktree);
    agent.write({ untracked: "2" });
    expect(paths(await close(worktree))).toEqual(["committed", "untracked"]);
  });

  test("keeps the commits of a directory that is gone", async () => {
    const [worktree, agent] = await repository().open();
    agent.commit({ made: "1" });
    rmSync(worktree.dir, { recursive: true });
    expect(paths(await close(worktree))).toEqual(["made"]);
  });

  test("an ignored output file is committed, and stays at its path", async () => {
    const repo = repository();
    const [worktree, agent] = await repo.open();
    agent.write({ "out/report.log": "report", "out/junk.log": "junk" });
    const keep = [agent.path("out/report.log"), agent.path("unwritten"), repo.path("app.txt")];
    for (let round = 0; round < 2; round++) expect(paths(await close(worktree, keep))).toEqual(["out/report.log"]);
    expect(["out/report.log", "out/junk.log", "app.txt"].map(agent.read)).toEqual(["report", null, null]);
    await openWorktree(worktree);
    expect([agent.git("status", "--porcelain"), agent.read("app.txt")]).toEqual(["", lines()]);
  });

  test("nested repositories give their files, and keep their history", async () => {
    const [worktree, agent] = await repository().open();
    const nest = (name) => {
      agent.write({ [`${name}/file`]: name });
      agent.git("init", "-q", name);
      return folder(agent.path(name));
    };
    nest("linked").commit();
    agent.commit();
    nest("new");
    nest("new/deep").commit();
    for (let round = 0; round < 2; round++)
      expect(paths(await close(worktree))).toEqual(["linked/file", "new/deep/file", "new/file"]);
    expect(folder(agent.path("linked")).git("log", "--format=%s")).toBe("Work\n");
  });
});
