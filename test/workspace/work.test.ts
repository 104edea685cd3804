// What counts as the agent's work, whatever it did with git.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { copyDependencies, setUpOnce } from "../../workspace/dependencies.ts";
import { applyWorktree, discardWorktree, openWorktree } from "../../workspace/worktree.ts";
import { end, folder, lines, repository } from "./repository.ts";

vi.setConfig({ testTimeout: 60_000 });
const MINE = { b: lines({ 2: "mine" }), notes: "my notes\n" };
const kinds = ({ remarks }) => remarks.map(({ kind }) => kind);
const paths = ({ files }) => files.map(({ path }) => path);

/** Two commits on main, one on `other`, and unfinished work. */
function project() {
  const repo = repository({ a: lines(), b: lines(), ".gitignore": "*.log\nlib/\n" });
  repo.git("switch", "-qc", "other");
  repo.commit({ b: lines({ 2: "other" }), foreign: "1" });
  repo.git("switch", "-q", "main");
  repo.commit({ second: "1" });
  repo.write(MINE);
  return repo;
}

async function ran(repo, script, written = []) {
  const [worktree, agent] = await repo.open();
  agent.sh(script);
  return { worktree, ...(await end(worktree, { written: written.map(agent.path) })) };
}

describe("the user's unfinished work outlives an agent that", () => {
  test.each([
    ["resets to the last commit", "git reset -q --hard main; echo fixed > a"],
    ["resets further back, and commits", "git reset -q --hard main~; echo fixed > a; git commit -qam fix"],
    ["branches from another branch", "git switch -qc fix other; echo fixed > a; git commit -qam fix"],
    [
      "commits on a branch and leaves it",
      "git switch -qc fix main; echo fixed > a; git commit -qam fix; git switch -q main",
    ],
    ["unstages the snapshot and cleans up", "git reset -q main; git checkout -q .; git clean -qfd; echo fixed > a"],
    ["stashes the snapshot", "git reset -q main; git stash -qu; echo fixed > a"],
    ["restores the files of a commit", "git restore -s main .; echo fixed > a"],
    ["checks out the files of an older commit", "git checkout -q main~ -- b; echo fixed > a; git commit -qam fix"],
    ["reverts the snapshot", "git revert --no-edit HEAD; echo fixed > a"],
    ["reverts the snapshot in two steps", "git revert -n HEAD; echo fixed > a; git commit -qam fix"],
    ["reverses the snapshot as a patch", "git diff main | git apply -R; echo fixed > a"],
    ["reads the tree of a commit", "git read-tree -u --reset main; echo fixed > a"],
    ["prints a committed version over a file", "git show main:b > b; echo fixed > a"],
    ["untracks it and cleans up", "git rm -q --cached b notes; git commit -qm less; git clean -qfd; echo fixed > a"],
    [
      "untracks it, leaves and comes back",
      "git rm -q --cached b; git commit -qm less; git switch -qf main; git switch -q -; echo fixed > a",
    ],
    [
      "commits on a detached HEAD and leaves it",
      "git switch -qd; echo fixed > a; git commit -qam fix; git switch -q main",
    ],
    ["resets away and softly back", "git reset -q --hard main; git reset -q --soft ORIG_HEAD; echo fixed > a"],
    ["ends in a conflicted rebase", "echo fixed > a; git commit -qam fix; ! git rebase other"],
    [
      "ends in a conflicted cherry-pick",
      "echo fixed > a; git commit -qam fix; git switch -q other; ! git cherry-pick @{-1}~",
    ],
    ["begins an empty history", "echo fixed > a; git commit -qam fix; git switch -q --orphan new"],
    ["untracks it", "git rm -qr --cached .; echo '*' > \"$(git rev-parse --git-dir)/info/exclude\"; echo fixed > a"],
  ])("%s", async (_, script) => {
    const repo = project();
    const result = await ran(repo, script);
    expect(paths(result)).toEqual(["a"]);
    expect(await applyWorktree(result.worktree)).toEqual({ applied: true, files: ["a"] });
    expect(["a", "b", "notes", "second", "foreign"].map(repo.read)).toEqual(["fixed\n", MINE.b, MINE.notes, "1", null]);
  });
});

describe("a change to a file that the user has edited", () => {
  test.each([
    ["as it is", ""],
    ["on a new branch", "git switch -qc fix; git checkout -q -- a;"],
    ["around a stash", "echo x > a; git stash -q; git stash drop -q;"],
  ])("is deliberate when the agent had the edit: %s", async (_, before) => {
    const repo = project();
    await applyWorktree((await ran(repo, `${before} sed s/mine/2/ b > c; mv c b; rm notes`, ["b"])).worktree);
    expect(["b", "notes"].map(repo.read)).toEqual([lines(), null]);
  });

  test.each([
    ["an amend", "echo x > c; git add c; git commit -q --amend -m all; sed s/mine/ours/ b > c; mv c b"],
    ["a soft reset", "git reset -q --soft main; sed s/mine/ours/ b > c; cat c > b; rm c; git commit -qam all"],
  ])("is deliberate after %s", async (_, script) => {
    const repo = project();
    await applyWorktree((await ran(repo, script)).worktree);
    expect(["b", "notes"].map(repo.read)).toEqual([lines({ 2: "ours" }), MINE.notes]);
  });

  test.each([
    "git checkout -q main -- b; git checkout -q HEAD -- b",
    "git reset -q --soft main",
    "git reset -q main; git stash -q; git stash pop -q",
  ])("may be next to the edit after %s", async (moves) => {
    const repo = project();
    await applyWorktree((await ran(repo, `${moves}; sed s/^3/next/ b > c; mv c b`)).worktree);
    expect(repo.read("b")).toBe(lines({ 2: "mine", 3: "next" }));
  });

  test("is measured from the branch that the agent went to after a reset", async () => {
    const repo = project();
    await applyWorktree((await ran(repo, "git reset -q --hard main; git checkout -qf other; echo end >> b")).worktree);
    expect(repo.read("b")).toBe(`${MINE.b}end\n`);
  });

  test("outlives a revert of the snapshot, and the edit does too", async () => {
    const repo = project();
    await applyWorktree((await ran(repo, "echo end >> b; git commit -qam end; git revert --no-edit HEAD~")).worktree);
    expect(["b", "notes"].map(repo.read)).toEqual([`${MINE.b}end\n`, MINE.notes]);
  });

  test("is merged, or conflicts, when the file is taken from another branch", async () => {
    const repo = project();
    const take = async () => applyWorktree((await ran(repo, "git checkout -q other -- b")).worktree);
    expect(await take()).toEqual({ applied: false, conflicts: ["b"] });
    repo.write({ b: lines({ 9: "mine" }) });
    await take();
    expect(repo.read("b")).toBe(lines({ 2: "other", 9: "mine" }));
  });

  test.each(["git reset -q --hard main", "git restore -s main b"])(
    "is merged, or conflicts, after %s",
    async (move) => {
      const repo = project();
      const far = await ran(repo, `${move}; echo end >> b`);
      const near = await ran(repo, `${move}; echo fixed > a; echo blind > b`);
      expect(kinds(near)).toContain("contested");
      expect(await applyWorktree(near.worktree)).toEqual({ applied: false, conflicts: ["b"] });
      await openWorktree(near.worktree);
      await end(near.worktree);
      expect(await applyWorktree(near.worktree)).toEqual({ applied: false, conflicts: ["b"] });
      await applyWorktree(far.worktree);
      expect(["b", "notes"].map(repo.read)).toEqual([`${MINE.b}end\n`, MINE.notes]);
    },
  );
});

test("what only the setup command changed is not the agent's work", async () => {
  const [worktree, agent] = await project().open();
  await setUpOnce(worktree, async () => agent.write({ a: "set up\n", b: "set up\n", second: null }));
  agent.sh("echo more >> a; git commit -qam all");
  expect(paths(await end(worktree))).toEqual(["a"]);
});

test("a snapshot is not pushed under another message", async () => {
  const [, agent] = await project().open();
  const script = "git commit -q --amend -m mine; git init -q --bare ../public; git push -q ../public HEAD:refs/heads/x";
  expect(() => agent.sh(script)).toThrow("Not pushed");
  agent.sh("git push -q ../public main");
});

describe("kept", () => {
  test("files from its file tools come back from under ignored paths, and build output does not", async () => {
    const repo = project();
    const script =
      "mkdir lib; echo paid > lib/util; echo built > lib/out; git stash -qa; mkdir lib; echo more > lib/more";
    const [worktree, agent] = await repo.open();
    agent.sh(script);
    const result = await end(worktree, { written: ["lib/util", "lib/more", ".git"].map(agent.path) });
    expect(paths(result)).toEqual(["lib/more", "lib/util"]);
  });

  test("stashes come back, and one that conflicts is kept by name", async () => {
    const repo = project();
    const result = await ran(repo, "echo 1 > new; git stash -qu; echo first > a; git stash -q; echo second > a");
    expect(result.remarks).toEqual([
      { kind: "setAside", what: "stash", commit: expect.any(String) },
      { kind: "unstashed", count: 1 },
    ]);
    await applyWorktree(result.worktree);
    repo.git("gc", "-q", "--prune=now");
    expect(["a", "new"].map(repo.read)).toEqual(["second\n", "1\n"]);
    expect(repo.git("show", `${result.remarks[0].commit}:a`)).toBe("first\n");
  });

  test("a side branch and an unfinished merge are kept by name, and no marker is applied", async () => {
    const repo = project();
    const branch = (name) => `git switch -qc ${name}; echo ${name} > a; git commit -qam ${name}; git switch -q -;`;
    const result = await ran(
      repo,
      `${branch("one")} ${branch("two")} echo own > a; git commit -qam own; ! git merge one`,
    );
    const [files, two] = result.remarks.map(({ commit }) => repo.git("show", `${commit}:a`));
    expect([files, two]).toEqual([expect.stringMatching(/own\n=+\none/), "two\n"]);
    await applyWorktree(result.worktree);
    expect(repo.read("a")).toBe("own\n");
  });

  test("copies stay out of every commit, and edits to them are kept apart", async () => {
    const repo = repository({ a: "1", ".gitignore": "node_modules/\n.env\n" });
    repo.write({ ".env": "SECRET\n", "node_modules/dep/index.js": "SECRET\n" });
    const [worktree, agent] = await repo.open();
    await copyDependencies(worktree);
    agent.sh("echo 2 > a; git add -f .; git commit -qm all; echo EDIT >> .env; git stash -q; echo EDIT >> .env");
    agent.sh("rm -r node_modules; ln -s /nowhere node_modules; mkdir sub; ln -s ../node_modules sub/node_modules");
    const [child] = await repo.open({ cwd: agent.dir });
    const result = await end(worktree, { written: [agent.path(".env")] });
    expect(paths(result)).toEqual(["a"]);
    expect(repo.git("log", "-p", "-m", worktree.branch, child.branch)).not.toMatch(/SECRET|nowhere|sub\//);
    const edited = result.remarks.find(({ kind }) => kind === "editedCopies");
    expect([edited.paths, folder(edited.dir).read(".env")]).toEqual([[".env"], "SECRET\nEDIT\n"]);
    await discardWorktree(worktree);
    expect(existsSync(edited.dir)).toBe(false);
  });

  test.each([
    ["an uncommitted file", "echo work > lib/new"],
    ["a commit", "cd lib; echo work > new; git add new; git commit -qm work"],
    ["a commit that it has left", "cd lib; git commit -q --allow-empty -m work; cd ..; git submodule -q update"],
    ["a stash", "cd lib; echo work > new; git stash -qu"],
    [
      "a branch of one that is checked out no more",
      "cd lib; git switch -qc fix; git commit -q --allow-empty -m work; cd ..; git submodule -q deinit -f lib",
    ],
  ])("in a submodule, %s stays at a path that is named", async (_, work) => {
    const [repo, library] = [repository(), repository()];
    repo.git("submodule", "add", library.dir, "lib");
    repo.commit();
    const update = "git -c protocol.file.allow=always submodule -q update --init";
    const { worktree, remarks } = await ran(repo, `${update}; echo 1 > made; ${work}`);
    expect(remarks).toEqual([{ kind: "leftOnDisk", paths: ["lib"], dir: worktree.dir }]);
    expect((await end(worktree)).remarks).toEqual(remarks);
    expect(await applyWorktree(worktree)).toEqual({ applied: true, files: ["made"] });
    const untouched = await ran(repo, update);
    expect([untouched.remarks, existsSync(untouched.worktree.dir)]).toEqual([[], false]);
  });

  test("LFS files come back with their contents, also from a nested worktree and under a new pattern", async () => {
    const repo = repository();
    repo.sh("git lfs install --local; git lfs track '*.bin'; echo old > a.bin; git add .; git commit -qm large");
    repo.write({ "draft.bin": "draft\n" });
    const [worktree, agent] = await repo.open();
    agent.sh(
      "cat a.bin draft.bin > b.bin; git add .; git commit -qm more; echo new >> a.bin; git lfs track '*.psd'; echo art > c.psd",
    );
    await applyWorktree(await repo.worked("cat a.bin > child.bin; echo child >> child.bin", { cwd: agent.dir }));
    await end(worktree);
    await applyWorktree(worktree);
    expect(["a.bin", "b.bin", "c.psd", "child.bin"].map(repo.read)).toEqual([
      "old\nnew\n",
      "old\ndraft\n",
      "art\n",
      "old\nnew\nchild\n",
    ]);
    expect(repo.git("show", `${worktree.branch}:a.bin`)).toContain("oid sha256:");
    expect(repo.git("status", "--porcelain")).not.toContain("dev");
  });

  test("a name that is not UTF-8 is applied as it is", async ({ skip }) => {
    skip(process.platform !== "linux");
    const repo = repository();
    await applyWorktree(await repo.worked("echo 1 > \"$(printf 'caf\\351')\""));
    expect(readFileSync(Buffer.concat([Buffer.from(join(repo.dir, "caf")), Buffer.from([0xe9])]), "utf8")).toBe("1\n");
  });
});

describe("bytes that git does not see", () => {
  function notebook() {
    const repo = repository({ ".gitattributes": "nb filter=strip\n" });
    repo.git("config", "filter.strip.clean", "sed /^out/d");
    repo.commit({ nb: "one\nout 1\ntwo\nout 2\nthree\n" });
    return repo;
  }

  test("lines that a filter strips stay beside the agent's", async () => {
    const repo = notebook();
    await applyWorktree(await repo.worked({ nb: "one\nTWO\nthree\nfour\n" }));
    expect(repo.read("nb")).toBe("one\nout 1\nTWO\nout 2\nthree\nfour\n");
  });

  test.each([
    ["rewrites", "new\n"],
    ["deletes", null],
  ])("an agent that %s the file around them conflicts", async (_, nb) => {
    const repo = notebook();
    expect(await applyWorktree(await repo.worked({ nb }))).toEqual({ applied: false, conflicts: ["nb"] });
  });

  test("line endings stay as the user has them", async () => {
    const repo = repository({
      ".gitattributes": "* text=auto\n",
      crlf: "1\r\n2\r\n",
      mixed: "1\r\n2\n3\n",
      gone: "1\r\n",
    });
    await applyWorktree(await repo.worked({ crlf: "1\n2\n3\n", mixed: "1\n2\nx\n", gone: null }));
    expect(["crlf", "mixed", "gone"].map(repo.read)).toEqual(["1\r\n2\r\n3\r\n", "1\r\n2\nx\n", null]);
  });
});
