// Random git commands by an agent, beside random edits by the user. `SEED` and `RUNS` choose other stories.
import { rmSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { applyWorktree, undoApply } from "../../workspace/worktree.ts";
import { contentsOf, end, repository } from "./repository.ts";

const FILES = ["a", "b", "dir/c", "notebook", "untracked"];
const GIT = [
  "add -A",
  "commit -qam work",
  "add -A; git commit -qm work",
  "commit -qa --amend -m work",
  "reset -q --hard",
  "reset -q --hard main",
  "reset -q --hard main~",
  "reset -q --hard HEAD~",
  "reset -q --soft main",
  "reset -q --soft ORIG_HEAD",
  "reset -q main",
  "switch -qc side",
  "switch -qC fresh main",
  "switch -q other",
  "switch -q main",
  "switch -q -",
  "switch -q --detach main~",
  "checkout -q -f other",
  "checkout -q --orphan empty",
  "checkout -q .",
  "checkout -q main -- .",
  "restore -s main .",
  "restore -s main~ a",
  "rm -q --cached b; git commit -qm untrack",
  "stash -q",
  "stash -qu",
  "stash pop -q",
  "stash drop -q",
  "clean -qfd",
  "rebase other",
  "rebase --skip",
  "rebase --abort",
  "revert --no-edit :/^Snapshot",
  "revert --no-commit :/^Snapshot",
  "rm -q --cached a; echo /a >> .gitignore",
  "rm -q --cached untracked; echo /untracked >> .gitignore",
];

const edit = fc.record({
  file: fc.constantFrom(...FILES),
  how: fc.constantFrom("insert", "insert", "insert", "replace", "replace", "cut", "delete"),
  at: fc.nat(11),
  isInPlace: fc.boolean(),
});
const edits = fc.array(edit, { maxLength: 4 });
const story = fc.record({
  before: edits,
  agent: fc.array(fc.oneof({ arbitrary: fc.constantFrom(...GIT), weight: 3 }, { arbitrary: edit, weight: 2 }), {
    minLength: 2,
    maxLength: 8,
  }),
  meanwhile: fc.array(edit, { maxLength: 2 }),
  userCommits: fc.boolean(),
});

const linesIn = (text) => text?.match(/.*\n/g) ?? [];
const allLines = (checkout) => FILES.flatMap((file) => linesIn(checkout.read(file)));

/** Makes the edit, with a line that is like no other. Returns the lines that it took out. */
function change(checkout, { file, how, at, isInPlace }, line) {
  const lines = linesIn(checkout.read(file));
  if (!isInPlace || how === "delete") rmSync(checkout.path(file), { force: true });
  if (how === "delete") return lines;
  const removed = lines.splice(at % (lines.length || 1), how === "insert" ? 0 : 1, ...(how === "cut" ? [] : [line]));
  checkout.write({ [file]: lines.join("") });
  return removed;
}

function project() {
  const text = (file, last) => Array.from({ length: last }, (_, i) => `${file} ${i}\n`).join("");
  const files = (last) => Object.fromEntries(FILES.slice(0, -1).map((file) => [file, text(file, last)]));
  const repo = repository({ ...files(9), ".gitattributes": "notebook filter=strip\n" });
  repo.git("config", "filter.strip.clean", "sed /^output/d");
  repo.git("switch", "-qc", "other");
  repo.commit({ a: `foreign 1\n${text("a", 9)}`, b: `${text("b", 9)}foreign 2\n` });
  repo.git("switch", "-q", "main");
  repo.commit(files(10));
  repo.write({ untracked: text("untracked", 5), notebook: text("notebook", 10).replace(/[37]\n/g, "$&output $&") });
  return repo;
}

async function play({ before, agent: steps, meanwhile, userCommits }) {
  const repo = project();
  before.forEach((each, i) => change(repo, each, `before ${i}\n`));
  const [worktree, agent] = await repo.open();
  const deliberate = new Set();
  for (const [i, step] of steps.entries()) {
    if (typeof step === "string") agent.sh(`(git ${step}) || true`);
    else for (const line of change(agent, step, `agent ${i}\n`)) deliberate.add(line);
  }
  // These commands are how one takes the files of another commit on purpose. That never excuses uncommitted lines.
  if (steps.some((step) => typeof step === "string" && /reset -q (?!--hard)|restore -s main~|--orphan/.test(step)))
    for (const line of ["foreign 1\n", "foreign 2\n", ...FILES.map((file) => `${file} 9\n`)]) deliberate.add(line);
  const written = allLines(agent).filter((line) => line.startsWith("agent"));
  meanwhile.forEach((each, i) => change(repo, each, `meanwhile ${i}\n`));
  if (userCommits) repo.sh("git add -A; git commit -q --allow-empty -m mine");
  const { files, remarks } = await end(worktree);
  const [mine, contents] = [allLines(repo), contentsOf(repo.dir)];

  const isSetAside = remarks.some(({ kind }) => kind === "setAside");
  if (files.length === 0) {
    expect(isSetAside ? [] : written).toEqual([]);
    return;
  }
  if ((await applyWorktree(worktree)).applied) {
    const now = allLines(repo);
    expect(
      mine.filter((line) => !now.includes(line) && !deliberate.has(line)),
      "lost",
    ).toEqual([]);
    expect(
      now.filter((line) => !mine.includes(line) && !line.startsWith("agent") && !deliberate.has(line)),
      "not the agent's",
    ).toEqual([]);
    expect(
      written.filter((line) => !now.includes(line) && !isSetAside),
      "left out",
    ).toEqual([]);
    await undoApply(worktree);
  }
  expect(contentsOf(repo.dir)).toEqual(contents);
}

const numRuns = Number(process.env.RUNS ?? 40);

test("applying changes only what the agent changed, and undoing restores the rest", { timeout: numRuns * 10_000 }, () =>
  fc.assert(fc.asyncProperty(story, play), { seed: Number(process.env.SEED ?? 1), numRuns, endOnFailure: true }),
);
