import { spawnSync } from "node:child_process";
import { chmodSync, statSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { undoCommand } from "../../workspace/command.ts";
import {
  applyCommand,
  applyWorktree,
  canUndo,
  discardWorktree,
  openWorktree,
  undoApply,
  worktreeState,
} from "../../workspace/worktree.ts";
import { close, contentsOf, folder, lines, repository } from "./repository.ts";

vi.setConfig({ testTimeout: 120_000 });
const KINDS =
  "echo x > app.txt; chmod +x private; rm -r gone file dir; mkdir -p file/deep; echo 1 > file/deep/a; echo 2 > dir; ln -s app.txt link";
const project = () => repository({ "app.txt": lines(), private: "1", "gone/a": "1", file: "1", "dir/a": "1" });

test("the command that apply prints brings back every byte and permission", async () => {
  const repo = project();
  chmodSync(repo.path("private"), 0o600);
  repo.sh("mkdir empty");
  const before = contentsOf(repo.dir);
  const worktree = await repo.worked(`${KINDS}; mkdir empty; echo 1 > empty/new`);
  const said = repo.sh(`${applyCommand(worktree)}; ${applyCommand(worktree)}`);
  expect(statSync(repo.path("private")).mode & 0o777).toBe(0o700);
  repo.sh(/To undo that, run: (.*)/.exec(said)[1]);
  expect([contentsOf(repo.dir), await worktreeState(worktree), canUndo(worktree)]).toEqual([
    before,
    "unapplied",
    false,
  ]);
  await expect(undoApply(worktree)).rejects.toThrow(/nothing to undo/);
});

test("later edits stay, and those that conflict stop it", async () => {
  const repo = repository();
  const worktree = await repo.worked({ "app.txt": lines({ 1: "agent" }), made: "1" });
  await applyWorktree(worktree);
  repo.write({ "app.txt": lines({ 1: "agent", 2: "user" }), made: "polished" });
  expect(await undoApply(worktree)).toEqual({ undone: false, conflicts: ["made"] });
  expect(repo.read("app.txt")).toContain("agent");
  repo.write({ made: null });
  expect(await undoApply(worktree)).toEqual({ undone: true, files: ["app.txt"] });
  expect(repo.read("app.txt")).toBe(lines({ 2: "user" }));
});

test("each apply is undone in turn, with the work that it included", async () => {
  const repo = repository();
  const first = await repo.worked({ first: "1" });
  const second = await repo.worked({ second: "1" }, { merge: [first] });
  await applyWorktree(second);
  await openWorktree(second);
  folder(second.dir).write({ second: "2" });
  await close(second);
  await applyWorktree(second);
  await undoApply(second);
  expect([repo.read("second"), await worktreeState(first)]).toEqual(["1", "applied"]);
  await undoApply(second);
  expect([repo.read("first"), repo.read("second"), await worktreeState(first)]).toEqual([null, null, "unapplied"]);
});

test("an applied branch can be discarded, and its changes stay", async () => {
  const repo = repository();
  const worktree = await repo.worked({ made: "1" });
  await applyWorktree(worktree);
  await discardWorktree(worktree);
  expect([repo.read("made"), repo.git("for-each-ref", "refs/pi-agent"), canUndo(worktree)]).toEqual(["1", "", false]);
});

test("a failure after the files were written takes them all back", async () => {
  const repo = project();
  const worktree = await repo.worked(KINDS);
  const before = contentsOf(repo.dir);
  repo.write({ [`.git/refs/pi-agent/applied/${worktree.branch}.lock`]: "" });
  await expect(applyWorktree(worktree)).rejects.toThrow(/lock/);
  expect([contentsOf(repo.dir), canUndo(worktree)]).toEqual([before, false]);
});

const hasSmallDisks =
  spawnSync("bwrap", ["--dev-bind", "/", "/", "--size", "4096", "--tmpfs", "/mnt", "true"]).status === 0;

test.runIf(hasSmallDisks)("however little room the disk has, applying and undoing are done or not done", async () => {
  const repo = project();
  const worktree = await repo.worked(`${KINDS}; seq 9000 > large`);
  const script = `cp -a ../original/. .
    state() { find . -name .git -prune -o -name filler -o -type f -exec cksum {} + -o -print | sort | cksum; }
    tight() {
      before=$(state)
      for room in $(seq 0 24 480); do
        cat /dev/zero > .git/filler 2>/dev/null; truncate -s -$room"K" .git/filler
        if eval "$1" > /dev/null 2>&1; then rm .git/filler; echo "done $(state)"; return; fi
        [ "$(state)" = "$before" ] && echo "not done" || echo "half done"
      done
    }
    echo "start $(state)"; tight "$1"; tight "$2"`;
  repo.sh("cp -a . ../original");
  const disk = ["--dev-bind", "/", "/", "--size", "2000000", "--tmpfs", repo.dir, "--chdir", repo.dir];
  const commands = [applyCommand(worktree), undoCommand(worktree)];
  const { stdout } = spawnSync("bwrap", [...disk, "sh", "-c", script, "sh", ...commands], { encoding: "utf8" });
  expect(stdout).toMatch(/^start (.*)\n(not done\n)+done (?!\1).*\n(not done\n)+done \1\n$/);
});
