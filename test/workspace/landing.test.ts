import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { refOf, spanOf } from "../../workspace/branch.ts";
import { setUpOnce } from "../../workspace/dependencies.ts";
import { mergeCheckout, pinTo, pinWork } from "../../workspace/landing.ts";
import { markersLeft } from "../../workspace/markers.ts";
import { stateOf } from "../../workspace/save.ts";
import { swap } from "../../workspace/swap.ts";
import { withTarget } from "../../workspace/target.ts";
import { applyWorktree, openWorktree, undoApply, worktreeState } from "../../workspace/worktree.ts";
import { close, lines, repository } from "./repository.ts";

const pin = async (worktree) => (await pinWork(worktree, { message: "Work" })).work;

async function merge(repo, worktree) {
  const work = await pin(worktree);
  const now = await stateOf(repo.dir);
  const merged = await mergeCheckout(worktree, work, repo.dir, now);
  await pinTo(worktree, merged.work);
  return { ...merged, now };
}

test("a merge gives the agent the checkout's files and keeps its setup, and the work lands only on that state", async () => {
  const repo = repository({ "app.txt": lines(), "lock.json": "1\n", old: "old\n" });
  const [worktree, agent] = await repo.open();
  await setUpOnce(worktree, async () => agent.write({ "lock.json": "set up\n", generated: "by setup\n" }));
  agent.sh("echo stashed > stashed; git stash -q -u -- stashed");
  agent.write({ "app.txt": lines({ 0: "agent" }) });
  repo.commit({ old: null });
  repo.write({ "app.txt": lines({ 9: "user" }), mine: "mine\n" });

  const { now } = await merge(repo, worktree);
  const names = ["app.txt", "lock.json", "generated", "stashed", "old", "mine"];
  const both = lines({ 0: "agent", 9: "user" });
  expect(names.map(agent.read)).toEqual([both, "set up\n", "by setup\n", "stashed\n", null, "mine\n"]);

  repo.write({ mine: "changed\n" });
  expect(await applyWorktree(worktree, now)).toMatchObject({ applied: false, isOutdated: true });
  repo.write({ mine: "mine\n" });
  expect(await applyWorktree(worktree, now)).toEqual({ applied: true, files: ["app.txt", "stashed"] });
  expect(names.map(repo.read)).toEqual([both, "1\n", null, "stashed\n", null, "mine\n"]);
});

test.for([
  ["both sides", "Title\n=======\nmine and theirs\n", []],
  ["a divider", "Title\n=======\nmine\n=======\ntheirs\n", ["doc.rst"]],
  ["a divider, with CRLF", "Title\r\n=======\r\nmine\r\n=======\r\ntheirs\r\n", ["doc.rst"]],
])("a resolution that leaves %s", async ([, text, left]) => {
  const repo = repository({ "doc.rst": "Title\n=======\nfirst\n" });
  repo.git("config", "merge.conflictStyle", "diff3");
  const [worktree, agent] = await repo.open();
  agent.write({ "doc.rst": "Title\n=======\nmine\n" });
  repo.write({ "doc.rst": "Title\n=======\ntheirs\n" });
  const { conflicts, work } = await merge(repo, worktree);
  expect([conflicts, await markersLeft(worktree.gitDir, work)]).toEqual([["doc.rst"], ["doc.rst"]]);
  await openWorktree(worktree);
  agent.write({ "doc.rst": text });
  expect(await markersLeft(worktree.gitDir, await pin(worktree))).toEqual(left);
});

test("a file that git has moved out of a folder's way counts as a marker", async () => {
  const repo = repository();
  const [worktree, agent] = await repo.open();
  agent.write({ thing: "a file\n" });
  repo.write({ "thing/inside": "a folder\n" });
  const { conflicts, work } = await merge(repo, worktree);
  expect([conflicts, await markersLeft(worktree.gitDir, work)]).toEqual([
    ["thing"],
    [expect.stringMatching(/^thing~/)],
  ]);
});

test("a merged snapshot of uncommitted work cannot be pushed from a worktree that began clean", async () => {
  const repo = repository();
  repo.git("init", "-q", "--bare", "../remote.git");
  const [worktree, agent] = await repo.open();
  agent.write({ new: "new\n" });
  repo.write({ private: "not for the remote\n" });
  await merge(repo, worktree);
  await openWorktree(worktree);
  expect(() => agent.git("push", `${repo.root}/remote.git`, "HEAD:refs/heads/work")).toThrow("Not pushed");
});

test("moving a branch's base takes no edit of the user's out through a later step's branch", async () => {
  const repo = repository();
  const first = await repo.worked({ "app.txt": lines({ 0: "first" }) });
  const later = await repo.worked({ later: "later\n" }, { merge: [first] });
  await applyWorktree(first);
  repo.write({ "app.txt": lines({ 0: "first", 9: "user" }) });
  await openWorktree(first);
  writeFileSync(`${first.dir}/more`, "more\n");
  await merge(repo, first);
  await close(first);
  expect(await applyWorktree(later)).toEqual({ applied: true, files: ["later"] });
  expect(await applyWorktree(first)).toEqual({ applied: true, files: ["more"] });
  expect(repo.read("app.txt")).toBe(lines({ 0: "first", 9: "user" }));
});

/** Leaves on disk what an apply of `one` and `two` leaves when it is killed between its two renames. */
async function killedApply() {
  const repo = repository({ one: "1\n", two: "2\n" });
  const worktree = await repo.worked({ one: "ONE\n", two: "TWO\n" });
  await applyWorktree(worktree);
  const ref = refOf("applied", worktree.branch);
  const receipt = `${worktree.gitDir}/pi-agent/undo/${worktree.branch.split("/")[1]}/1`;
  const replacements = ["one", "two"].map((name, i) => ({
    name,
    before: `${receipt}/before-${i}`,
    after: `${receipt}/after-${i}`,
  }));
  const refs = [[ref, (await spanOf(worktree.gitDir, worktree.branch)).tip]];
  repo.git("update-ref", "-d", ref);
  repo.sh(`rm '${receipt.replace(repo.dir, ".")}/swapped'`);
  repo.write({
    two: "2\n",
    ".git/pi-agent/applying.json": JSON.stringify({ top: repo.dir, receipt, replacements, refs }),
  });
  return { repo, worktree };
}

test("an apply that was killed halfway is finished, and one undo takes all of it back", async () => {
  const { repo, worktree } = await killedApply();
  await withTarget(worktree, async () => {});
  expect([repo.read("one"), repo.read("two"), await worktreeState(worktree)]).toEqual(["ONE\n", "TWO\n", "applied"]);
  await undoApply(worktree);
  expect(repo.git("status", "--porcelain")).toBe("");
});

test("an apply that was killed halfway is taken back if the user has edited the rest since", async () => {
  const { repo, worktree } = await killedApply();
  repo.write({ two: "mine\n" });
  await withTarget(worktree, async () => {});
  expect([repo.read("one"), repo.read("two"), await worktreeState(worktree)]).toEqual(["1\n", "mine\n", "unapplied"]);
});

test("an apply that was killed halfway is finished if the user has edited only what it had replaced", async () => {
  const { repo, worktree } = await killedApply();
  const { replacements } = JSON.parse(repo.read(".git/pi-agent/applying.json"));
  repo.write({ ".pi-agent-swap/staged.json": JSON.stringify(replacements), ".pi-agent-swap/new-1": "TWO\n" });
  repo.write({ one: "ONE\nmine\n" });
  await withTarget(worktree, async () => {});
  expect([repo.read("one"), repo.read("two")]).toEqual(["ONE\nmine\n", "TWO\n"]);
  expect(await worktreeState(worktree)).toBe("applied");
});

test("a swap that is taken back keeps what was written to its new files", async () => {
  const repo = repository({ one: "1\n", "copies/1": "1\n", "copies/new": "NEW\n" });
  const after = repo.path("copies/new");
  const replacements = [
    { name: "one", before: repo.path("copies/1"), after },
    { name: "new/two", after },
  ];
  const finish = () => (repo.write({ "new/two": "edited\n" }), Promise.reject(new Error("No space")));
  await expect(swap(repo.dir, replacements, finish)).rejects.toThrow("No space");
  expect([repo.read("one"), repo.read("new/two")]).toEqual(["1\n", "edited\n"]);
});

test("an edit that comes while the other files are compared is not lost", async () => {
  const repo = repository({ small: "1\n" });
  mkdirSync(`${repo.root}/copies`);
  const copy = (name, text) => (writeFileSync(`${repo.root}/copies/${name}`, text), `${repo.root}/copies/${name}`);
  repo.write({ other: "2\n" });
  const other = { name: "other", after: copy("b", "TWO\n") };
  const before = copy("2", "2\n");
  let reads = 0;
  // The second file's `before` is first read once the first file has been found unchanged.
  Object.defineProperty(other, "before", { get: () => (reads++ === 0 && repo.write({ small: "edited\n" }), before) });
  const replacements = [{ name: "small", before: copy("1", "1\n"), after: copy("a", "ONE\n") }, other];
  expect(await swap(repo.dir, replacements, async () => {})).toEqual(["small"]);
  expect([repo.read("small"), repo.read("other"), existsSync(repo.path(".pi-agent-swap"))]).toEqual([
    "edited\n",
    "2\n",
    false,
  ]);
});
