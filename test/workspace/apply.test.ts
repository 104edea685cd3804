import { execFile, spawnSync } from "node:child_process";
import { chmodSync, cpSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test, vi } from "vitest";
import {
  applyCommand,
  applyWorktree,
  conflictsOf,
  discardWorktree,
  openWorktree,
  worktreeState,
} from "../../workspace/worktree.ts";
import { close, folder, lines, repository } from "./repository.ts";

vi.setConfig({ testTimeout: 30_000 });
const APPLIED = { applied: true, files: expect.any(Array) };
const shell = (command) => promisify(execFile)("sh", ["-c", command], { cwd: "/" });

async function continued(worktree, files) {
  await openWorktree(worktree);
  folder(worktree.dir).write(files);
  await close(worktree);
}

describe("applying", () => {
  test("changes only the files, after the user has edited, committed and switched branch", async () => {
    const repo = repository();
    repo.write({ "app.txt": lines({ 0: "dirty" }), dropped: "1" });
    const worktree = await repo.worked({ "app.txt": lines({ 0: "dirty", 5: "agent" }) });
    repo.git("switch", "-c", "other");
    repo.commit({ "app.txt": lines({ 0: "committed" }), dropped: null });
    repo.write({ "app.txt": lines({ 0: "committed", 10: "edited" }) });
    const state = () => [repo.git("ls-files", "-s"), repo.git("rev-parse", "HEAD")];
    const before = state();
    expect([await conflictsOf(worktree), await worktreeState(worktree)]).toEqual([[], "unapplied"]);
    for (let round = 0; round < 2; round++) expect(await applyWorktree(worktree)).toEqual(APPLIED);
    expect(["app.txt", "dropped"].map(repo.read)).toEqual([lines({ 0: "committed", 5: "agent", 10: "edited" }), null]);
    expect([state(), await worktreeState(worktree)]).toEqual([before, "applied"]);
  });

  test("carries binaries, modes, symlinks, renames, deletions and changes of kind", async () => {
    const repo = repository({ old: lines(), run: "#!", gone: "1", file: "2", "dir/a": "3" });
    const worktree = await repo.worked((agent) => {
      agent.write({ old: null, new: lines(), gone: null, file: null, dir: null, ":(top)*": "\0\x01" });
      agent.write({ "file/a": "4", dir: "5" });
      chmodSync(agent.path("run"), 0o755);
      symlinkSync("../outside", agent.path("link"));
    });
    repo.write({ old: lines({ 3: "user" }) });
    for (let round = 0; round < 2; round++) expect(await applyWorktree(worktree)).toEqual(APPLIED);
    const names = ["old", "new", "gone", ":(top)*", "file/a", "dir"];
    expect(names.map(repo.read)).toEqual([null, lines({ 3: "user" }), null, "\0\x01", "4", "5"]);
    expect([statSync(repo.path("run")).mode & 0o100, readlinkSync(repo.path("link"))]).toEqual([0o100, "../outside"]);
  });

  test.each([
    ["an edit", "app.txt", "app.txt", "app.txt"],
    ["an untracked file", "new", "new", "new"],
    ["an ignored file", "local", "local", "local"],
    ["an ignored file where a directory goes", "local", "local/a", "local"],
    ["an ignored directory where a file goes", "local/a", "local", "local"],
    ["a nested repository's file", "nested/a", "nested/a", "nested/a"],
  ])("a conflict with %s changes nothing", async (_, users, agents, conflict) => {
    const repo = repository();
    const worktree = await repo.worked({ [agents]: "agent", harmless: "1" });
    repo.git("init", "-q", "nested");
    repo.write({ [users]: "user", ".gitignore": "local" });
    expect(await conflictsOf(worktree)).toEqual([conflict]);
    expect(await applyWorktree(worktree)).toEqual({ applied: false, conflicts: [conflict] });
    expect([repo.read(users), repo.read("harmless"), await worktreeState(worktree)]).toEqual([
      "user",
      null,
      "unapplied",
    ]);
  });

  test("an ignored file survives when the agent replaces its directory with a file", async () => {
    const repo = repository({ "dir/a": "1", ".gitignore": "*.log" });
    const worktree = await repo.worked((agent) => [{ dir: null }, { dir: "file" }].forEach(agent.write));
    repo.write({ "dir/user.log": "user" });
    expect(await applyWorktree(worktree)).toEqual({ applied: false, conflicts: ["dir"] });
    expect(repo.read("dir/user.log")).toBe("user");
  });

  test("respects line-ending conversion", async () => {
    const repo = repository({ ".gitattributes": "*.txt eol=crlf", "a.txt": "1\r\n" });
    await applyWorktree(await repo.worked({ "a.txt": "1\r\n2\r\n" }));
    expect(repo.read("a.txt")).toBe("1\r\n2\r\n");
  });

  test("a sparse checkout gets all of the work, and no more", async () => {
    const repo = repository({ "in/a": "1", "out/a": "2", "out/b": "3" });
    repo.git("sparse-checkout", "set", "--sparse-index", "in");
    const worktree = await repo.worked({ "in/a": "4", "out/a": "5", "far/a": "6" });
    expect(await applyWorktree(worktree)).toEqual(APPLIED);
    expect(["in/a", "out/a", "far/a", "out/b"].map(repo.read)).toEqual(["4", "5", "6", null]);
  });

  test("work that the user took out again can be applied again", async () => {
    const repo = repository();
    const worktree = await repo.worked({ "app.txt": "agent", "survives-checkout": "1" });
    await applyWorktree(worktree);
    repo.git("checkout", ".");
    await applyWorktree(worktree);
    expect(repo.read("app.txt")).toBe("agent");
    repo.git("checkout", ".");
    await continued(worktree, { more: "1" });
    await applyWorktree(worktree);
    expect(["app.txt", "more"].map(repo.read)).toEqual(["agent", "1"]);
  });

  test("a continued agent adds only what is new", async () => {
    const repo = repository();
    const worktree = await repo.worked({ "app.txt": "first", scratch: "1" });
    await applyWorktree(worktree);
    await continued(worktree, { "app.txt": "second", scratch: null });
    expect(await worktreeState(worktree)).toBe("unapplied");
    for (let round = 0; round < 2; round++) {
      expect(await applyWorktree(worktree)).toEqual(APPLIED);
      expect(["app.txt", "scratch"].map(repo.read)).toEqual(["second", null]);
    }
  });

  test("the user's edits to applied work survive later applies", async () => {
    const repo = repository();
    const worktree = await repo.worked({ "app.txt": "agent" });
    await applyWorktree(worktree);
    repo.write({ "app.txt": "polished" });
    expect(await applyWorktree(worktree)).toEqual({ applied: false, conflicts: ["app.txt"] });
    await continued(worktree, { more: "1" });
    expect(await applyWorktree(worktree)).toEqual(APPLIED);
    expect(["app.txt", "more"].map(repo.read)).toEqual(["polished", "1"]);
  });

  test("a continued agent that undoes its applied work can have that applied", async () => {
    const repo = repository();
    const worktree = await repo.worked({ made: "1" });
    await applyWorktree(worktree);
    await continued(worktree, { made: null });
    expect(await applyWorktree(worktree)).toEqual(APPLIED);
    expect(repo.read("made")).toBe(null);
  });

  test("trying one attempt after another never reports work that isn't there", async () => {
    const repo = repository();
    const [a, b] = [await repo.worked({ "app.txt": "a", "new-a": "1" }), await repo.worked({ "app.txt": "b" })];
    await applyWorktree(a);
    repo.git("checkout", ".");
    await applyWorktree(b);
    expect(await applyWorktree(a)).toEqual({ applied: false, conflicts: ["app.txt"] });
    repo.git("checkout", ".");
    expect([await applyWorktree(a), repo.read("app.txt")]).toEqual([APPLIED, "a"]);
  });

  test("a discarded branch is an error", async () => {
    const worktree = await repository().worked({ made: "1" });
    await discardWorktree(worktree);
    await expect(applyWorktree(worktree)).rejects.toThrow(/no branch/);
  });
});

describe("starting from other agents' work", () => {
  test.each(["never", "before", "after"])(
    "a diamond applies whole, its first part applied %s planning",
    async (when) => {
      const repo = repository();
      repo.write({ dirty: "1" });
      const a = await repo.worked({ "app.txt": lines({ 1: "a", 9: "a" }) });
      const empty = await repo.worked({});
      if (when === "before") await applyWorktree(a);
      const b = await repo.worked({ "app.txt": lines({ 1: "b", 9: "a" }) }, { merge: [a] });
      const c = await repo.worked({ "app.txt": lines({ 1: "a", 9: "c" }) }, { merge: [a, empty] });
      const d = await repo.worked({ made: "d" }, { merge: [b, c, a] });
      if (when === "after") await applyWorktree(a);
      expect(await applyWorktree(d)).toEqual(APPLIED);
      expect(["app.txt", "made"].map(repo.read)).toEqual([lines({ 1: "b", 9: "c" }), "d"]);
      expect(await Promise.all([a, b, c].map(worktreeState))).toEqual(["applied", "applied", "applied"]);
    },
  );

  test("a conflict names the files and leaves no branch", async () => {
    const repo = repository();
    const merge = [await repo.worked({ "app.txt": "a" }), await repo.worked({ "app.txt": "b" })];
    const refs = repo.git("for-each-ref");
    await expect(repo.plan({ merge })).rejects.toThrow(/conflicts in app\.txt/);
    expect(repo.git("for-each-ref")).toBe(refs);
  });
});

test("nested work goes to the nearest checkout that is still there", async () => {
  const repo = repository();
  const [outer, parent] = await repo.open();
  const [inner] = await repo.open({ cwd: outer.cwd });
  const [first, second] = [
    await repo.worked({ 1: "1" }, { cwd: inner.cwd }),
    await repo.worked({ 2: "2" }, { cwd: inner.cwd }),
  ];
  await close(inner);
  await applyWorktree(first);
  expect([parent.read("1"), repo.read("1")]).toEqual(["1", null]);
  await close(outer);
  await shell(applyCommand(second));
  expect(["1", "2"].map(repo.read)).toEqual([null, "2"]);
});

describe("the command", () => {
  test("runs from under node_modules, and names conflicts", async () => {
    const repo = repository();
    const installed = join(repo.root, "it's here", "node_modules", "package");
    for (const name of ["workspace", "storage", "system", "package.json", "domain.ts", "format.ts"])
      cpSync(name, join(installed, name), { recursive: true });
    const { applyCommand } = await import(join(installed, "workspace", "command.ts"));
    const [a, b] = [await repo.worked({ "app.txt": "a" }), await repo.worked({ "app.txt": "b" })];
    expect(applyCommand(a)).toContain("node_modules");
    expect(await shell(applyCommand(a))).toEqual({ stdout: expect.stringContaining(a.branch), stderr: "" });
    await expect(shell(applyCommand(b))).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining("app.txt") });
    expect([repo.read("app.txt"), await worktreeState(a), await worktreeState(b)]).toEqual([
      "a",
      "applied",
      "unapplied",
    ]);
  });

  test("takes turns with other processes, and outlives one that died holding the lock", async () => {
    const repo = repository();
    const worktrees = await Promise.all([0, 3, 6, 9].map((line) => repo.worked({ "app.txt": lines({ [line]: "x" }) })));
    repo.write({ [`.git/pi-agent/apply.lock-${spawnSync("true").pid}-dead`]: "" });
    await Promise.all(
      worktrees.map((worktree, i) => (i % 2 ? applyWorktree(worktree) : shell(applyCommand(worktree)))),
    );
    expect(repo.read("app.txt")).toBe(lines({ 0: "x", 3: "x", 6: "x", 9: "x" }));
  });
});
