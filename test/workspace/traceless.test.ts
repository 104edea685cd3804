// What an agent does to files without a trace in git.
import { describe, expect, test, vi } from "vitest";
import { copyDependencies } from "../../workspace/dependencies.ts";
import { pinWork } from "../../workspace/landing.ts";
import { noteVersion } from "../../workspace/versions.ts";
import { applyWorktree, openWorktree } from "../../workspace/worktree.ts";
import { end, lines, repository } from "./repository.ts";

vi.setConfig({ testTimeout: 60_000 });
const MINE = { b: lines({ 2: "mine" }), c: `${lines()}let my = own(line)\n` };

function project() {
  const repo = repository({ a: lines(), b: lines(), c: lines(), ".gitignore": "lib/\n.env*\n" });
  repo.git("switch", "-qc", "other");
  repo.commit({ a: lines({ 2: "other" }), b: lines({ 2: "other" }) });
  repo.git("switch", "-q", "main");
  repo.write(MINE);
  return repo;
}

/** A step is a command, or the files that a file tool writes. */
async function applied(repo, ...steps) {
  const [worktree, agent] = await repo.open();
  await copyDependencies(worktree);
  const written = [];
  for (const step of steps) {
    if (typeof step === "string") agent.sh(step);
    else {
      const files = Object.keys(step).map(agent.path);
      for (const file of files) noteVersion(worktree.dir, file, "command");
      agent.write(step);
      for (const file of files) noteVersion(worktree.dir, file, "tool");
      written.push(...files);
    }
  }
  const { remarks } = await end(worktree, { written });
  return { kinds: remarks.map(({ kind }) => kind), ...(await applyWorktree(worktree)) };
}

describe("the user's edit stays when the agent overwrites the file", () => {
  test.each([
    ["and goes on by command", ["git show main:b > b; sed s/^9/fix/ b > t; mv t b"]],
    ["and goes on with a file tool", ["git show main:b > b", { b: lines({ 9: "fix" }) }]],
    ["between two edits", [{ b: lines({ 2: "mine", 7: "x" }) }, "git show main:b > b", { b: lines({ 9: "fix" }) }]],
    ["and stashes its edit", ["git show main:b | sed s/^9/fix/ > b; git stash -q"]],
  ])("%s", async (_, steps) => {
    const repo = project();
    await applied(repo, ...steps);
    expect(repo.read("b")).toBe(lines({ 2: "mine", 9: "fix" }));
  });

  test.each([
    ["and then changes the same line", "b", ["git show main:b > b", { b: lines({ 2: "blind" }) }]],
    ["and adds a line in the same place", "c", ["git show main:c > c; echo 'let fix' >> c"]],
    ["by merge -X theirs", "b", ["git merge -q -X theirs other"]],
    ["by a squashed merge", "b", ["git merge -q --squash -X theirs other"]],
    ["by taking their side", "b", ["! git merge other; git checkout -q --theirs b; git commit -qam merged"]],
  ])("%s, which is a conflict", async (_, name, steps) => {
    const repo = project();
    expect(await applied(repo, ...steps)).toMatchObject({ applied: false, conflicts: [name] });
    expect(repo.read(name)).toBe(MINE[name]);
  });
});

test.each([
  ["with a file tool", "b", lines({ 9: "fix" }), [{ b: lines() }, { b: lines({ 9: "fix" }) }]],
  ["with a file tool, before a command", "b", `${lines()}end\n`, [{ b: lines() }, "echo end >> b"]],
  ["in a conflict that it resolves", "b", lines({ 2: "both" }), ["! git merge other", { b: lines({ 2: "both" }) }]],
  ["by rewording it", "c", `${lines()}const my = own(line)\n`, ["sed s/let/const/ c > t; mv t c"]],
])("the agent may change the user's edit %s", async (_, name, text, steps) => {
  const repo = project();
  await applied(repo, ...steps);
  expect(repo.read(name)).toBe(text);
});

test("the user's edit stays when a command overwrites a written file after a failed check", async () => {
  const repo = project();
  const [worktree, agent] = await repo.open();
  const written = [agent.path("b")];
  agent.write({ b: lines({ 2: "mine", 9: "try" }) });
  noteVersion(worktree.dir, agent.path("b"), "tool");
  await pinWork(worktree, { message: "Work", written });
  await openWorktree(worktree);
  agent.sh("git show main:b > b; echo end >> b");
  await end(worktree, { written });
  await applyWorktree(worktree);
  expect(repo.read("b")).toMatch(/mine[^]*end/);
});

test("a child's deliberate change of the user's edit passes through its parent", async () => {
  const repo = project();
  const [worktree, parent] = await repo.open();
  const [child, agent] = await repo.open({ cwd: parent.dir });
  agent.write({ b: lines({ 9: "fix" }) });
  await end(child, { written: [agent.path("b")] });
  await applyWorktree(child);
  await end(worktree);
  await applyWorktree(worktree);
  expect(repo.read("b")).toBe(lines({ 9: "fix" }));
});

describe("conflict markers", () => {
  const fix = "sed s/^2/fix/ a > t; mv t a; echo new > new; git add .; git commit -qm fix";
  test.each([
    ["a rebase and a reset", `${fix}; ! git rebase other; git reset -q`],
    ["a rebase that is quit", `${fix}; ! git rebase other; git rebase --quit; git reset -q`],
    ["a merge and a reset", `${fix}; ! git merge other; git reset -q`],
    ["a merge that is committed as it is", `${fix}; ! git merge other; git commit -qam merged`],
    ["a stash that is popped", `echo 1 > a; git stash -q; ${fix}; ! git stash pop; git reset -q; git stash drop -q`],
  ])("of %s reach no file", async (_, script) => {
    const repo = project();
    expect(await applied(repo, script)).toMatchObject({ kinds: expect.arrayContaining(["setAside"]), applied: true });
    expect(repo.read("a")).not.toContain("<<<");
    expect(["b", "new"].map(repo.read)).toEqual([MINE.b, "new\n"]);
  });

  test("that the agent wrote itself are its work", async () => {
    const repo = project();
    const sample = (label) => `<<<<<<< HEAD\n1\n=======\n2\n>>>>>>> ${label}\n`;
    await applied(repo, { one: sample("main") }, `printf '${sample("feature")}' > two`);
    expect(["one", "two"].map(repo.read)).toEqual([sample("main"), sample("feature")]);
  });
});

test("a written file comes back under the ignored name that it was moved to, and a copy does not", async () => {
  const repo = project();
  repo.write({ ".env": "SECRET\n" });
  const written = { "lib/a": "1\n", "lib/old/b": "2\n", draft: "3\n", ".env": "SECRET\nmore\n" };
  const script = "mv lib/a lib/z; mv lib/old lib/new; mv draft lib; mv .env lib/env; echo built > lib/out";
  expect((await applied(repo, written, script)).files).toEqual(["lib/draft", "lib/new/b", "lib/z"]);
});
