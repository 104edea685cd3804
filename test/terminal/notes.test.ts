// The notes and the cause on a result: for a person, for a model, and as version 0.1 stored them.
import { stripTerminalSequences } from "@earendil-works/pi-tui";
import { expect, test } from "vitest";
import { NO_USAGE } from "../../domain.ts";
import { asLetter, describeMail, withInputs } from "../../prompts/mail.ts";
import { stage } from "../../rig/stage.ts";
import { cardLines } from "../../supervise/cards.ts";

const BRANCH = "pi-agent/fix-0123abcd";
const worktree = {
  repo: "/repo",
  outer: [],
  gitDir: "/repo/.git",
  dir: "/trees/fix",
  cwd: "/trees/fix",
  branch: BRANCH,
};
const RESULT = { id: "agent-1", name: "fix", letter: "l", status: "done", reason: "finished", output: "Fixed." };
const resultWith = (more) => ({ ...RESULT, usage: NO_USAGE, durationMs: 0, files: [], steering: [], ...more });

async function cards(result) {
  await using s = stage();
  const draw = (expanded) =>
    stripTerminalSequences(cardLines(s.board, [asLetter(result)], { expanded }, 200).join("\n"));
  return { collapsed: draw(false), expanded: draw(true) };
}

const STRANDED = "Its work could not be committed, and is left in /trees/fix: git: disk full";
const APPLY = `apply ${BRANCH} /repo`;
const typed = {
  hostNotes: [
    { kind: "outputFile", path: "/trees/fix/out.md" },
    { kind: "refused", dialogs: ["Push?"] },
    { kind: "budgetStop", isShared: false },
    { kind: "unapplied", branch: BRANCH, command: APPLY },
    { kind: "stranded", dir: "/trees/fix", cause: "git: disk full" },
  ],
};
const stored = {
  notes: [
    "Its result is in the file /trees/fix/out.md",
    "Refused, as no person could be asked: Push?",
    "To continue it, send message_agent with extra budget.",
    `Changes are on the branch ${BRANCH}, NOT APPLIED to your checkout. To apply them, run: ${APPLY}`,
    STRANDED,
  ],
};

test.each([
  ["facts", typed],
  ["the sentences of version 0.1", stored],
])("from %s, a card always shows stranded work, and leaves out what only a model needs", async (_, notes) => {
  const result = resultWith({ worktree, ...notes });
  const { collapsed, expanded } = await cards(result);
  for (const card of [collapsed, expanded]) {
    expect(card).toContain(STRANDED);
    expect(card).toContain("/trees/fix/out.md");
    expect(card).not.toMatch(/message_agent|To apply/);
  }
  expect([collapsed, expanded].map((card) => card.includes("Push?"))).toEqual([false, true]);
  const heard = describeMail([asLetter(result)]);
  for (const words of [...stored.notes.slice(0, 3), `To apply them, run: ${APPLY}`, STRANDED])
    expect(heard).toContain(words);
});

test("work that stays on a worker shows on a collapsed card", async () => {
  const hostNotes = [{ kind: "leftOnDisk", paths: ["vendor"], dir: "/kept/1", host: "box" }];
  expect((await cards(resultWith({ worktree, hostNotes }))).collapsed).toContain("on the worker box in /kept/1");
});

test("the next step of a chain is told how to read a branch, and not how to apply it", () => {
  const hostNotes = [...typed.hostNotes, { kind: "diff", branch: BRANCH, command: "git diff a b" }];
  const prompt = withInputs("Review.", [resultWith({ worktree, hostNotes })]);
  expect(prompt).toContain("git diff a b");
  expect(prompt).not.toContain(APPLY);
});

test.each([
  [{ hostNotes: [], cause: "400 {…}", providerError: { status: 400, message: "bad tool" } }, "· 400 bad tool"],
  [{ notes: [], cause: '400 {"error":{"message":"bad tool"}}' }, "· 400 bad tool"],
  [{ notes: [], cause: "The user stopped it." }, "· by you"],
])("the cause of %j is shown as %s", async (more, shown) => {
  expect((await cards(resultWith({ status: "failed", reason: "fatal", ...more }))).collapsed).toContain(shown);
});

test("the output of a failed check stands under the cause, set apart from the agent's answer", async () => {
  const hostNotes = [{ kind: "checkFailed", command: "npm test", output: "one\ntwo\n\nthree\nfour" }];
  const { collapsed, expanded } = await cards(resultWith({ status: "failed", cause: "The check failed", hostNotes }));
  expect(collapsed).toMatch(/The check failed\n +│ two\n +│ three\n +│ four\n +Fixed\.$/);
  expect(expanded).toMatch(/│ one\n[^]*│ four\n +Fixed\. *$/);
});
