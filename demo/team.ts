// What the scripted model says as each agent. A part yields a line with a tool call, and gets the tool's real output.
import type { Call } from "../rig/model.ts";
import { bash, create, wait } from "../rig/script.ts";
import { TEST_FILE } from "./project.ts";

export type Part<Result = string> = Generator<[line: string, call: Call], Result, string>;

export interface Cue {
  task: string;
  /** The messages that the agent got after its task. */
  mail: string;
}

export const PROMPT = "The tests of this project fail. Have a team find the bug, fix it, review the fix and tidy up.";
export const NOTICE = "Demo on a scripted model: no key, no network, made-up prices. The agents and tools are real.";

export const KEYS = `The team works in the background, and its report will wake me. Meanwhile, try:

- **↓** or **/agents**: the live tree. Enter opens an agent or answers its question, **d** shows its changes
- **/agent-stat**: tokens and cost. **/split**: an agent of your own. **@lead hello**: a message
- **Ctrl+O**: expand tool output. **Ctrl+D**: quit`;

const REPORT = "Team report";
const PLACE = /([\w-]+\.mjs):(\d+)/;
const SKIPS_FIRST = /for \(let \w+ = 1;/;

const read = (path: string): Call => ["read", { path }];

function* runTests(line: string): Part<{ green: boolean; tally: string }> {
  const output = yield [line, bash("node --test")];
  const [passed, failed] = [/\bpass (\d+)/, /\bfail (\d+)/].map((pattern) => Number(pattern.exec(output)?.[1]));
  const tally = Number.isNaN(failed) ? "the tests did not run" : `${passed} passed, ${failed} failed`;
  return { green: failed === 0, tally };
}

function* delegate(line: string, name: string, agent: string, task: string): Part {
  yield [line, create(name, { agent, prompt: `You are the ${name}. ${task}` })];
  return yield [`Waiting for the ${name}.`, wait(name)];
}

function* main({ mail }: Cue): Part {
  const prompt = "You are the lead. Get the failing tests fixed and the fix reviewed, then report.";
  const started = yield [`${NOTICE}\n\nI'll hand this to a lead.`, create("lead", { agent: "worker", prompt })];
  const id = /agent-\d+/.exec(started)?.[0];
  if (!id) return `The lead did not start: ${started}`;
  const docs = { agent: "general", worktree: true, budget: 0.5, prompt: "You are the writer. Add a README." };
  yield ["The README can be written meanwhile, in a worktree of its own.", create("writer", docs)];
  const tidy = { agent: "general", prompt: "You are the cleaner. Remove the stale build." };
  yield ["And the stale build can go. Your guard will ask you first.", create("cleaner", tidy)];
  if (!mail.includes(`<agent-result id="${id}"`)) return KEYS;
  const { green, tally } = yield* runTests("The lead is back. I'll run the tests myself before I believe it.");
  return green ? `The bug is fixed: ${tally}.` : `The bug is still there: ${tally}.`;
}

function* lead(): Part {
  const { green, tally } = yield* runTests("First I'll see what fails, so that I can brief a scout.");
  if (green) return `${REPORT}: nothing to fix (${tally}).`;
  const search = `Find out why ${TEST_FILE} fails, and report the file and line.`;
  const place = PLACE.exec(
    yield* delegate(`${tally}. A read-only scout can find the cause.`, "scout", "scout", search),
  );
  if (!place) return `${REPORT}: the scout named no place, so nothing was changed.`;
  const [at] = place;
  yield* delegate(`The scout points at ${at}. Now someone who may edit.`, "fixer", "general", `Fix the loop at ${at}.`);
  const review = yield* delegate("A fresh pair of eyes on that.", "reviewer", "reviewer", `Review the fix at ${at}.`);
  const verdict = review.includes("Approved") ? "the reviewer approved the fix" : "the reviewer approved no fix";
  return `${REPORT}: the loop at ${at} skipped the first item, and ${verdict}.`;
}

function* scout(): Part {
  const tests = yield ["I'll read the tests to see which code they exercise.", read(TEST_FILE)];
  const file = /from "\.\/(.+)"/.exec(tests)?.[1];
  if (!file) return "The tests import nothing from this project.";
  const source = yield [`They import ${file}, and only the empty cart comes out right. Reading it.`, read(file)];
  const line = source.split("\n").findIndex((text) => SKIPS_FIRST.test(text)) + 1;
  return line ? `${file}:${line} starts its loop at 1, so the first item is never counted.` : "I found no cause.";
}

/** Reads the line that the task names. */
function* lookUp(task: string, line: string): Part<{ path: string; code: string }> {
  const [, path = "", number] = PLACE.exec(task) ?? [];
  const source = yield [line, read(path)];
  return { path, code: source.split("\n")[Number(number) - 1]?.trim() ?? "" };
}

function* fixer({ task }: Cue): Part {
  const { path, code } = yield* lookUp(task, "I'll look at that line before I change it.");
  if (!SKIPS_FIRST.test(code)) return "That line is not what I was told it is, so I left it alone.";
  const edits = [{ oldText: code, newText: code.replace("= 1;", "= 0;") }];
  yield ["Arrays start at 0, and so should this loop.", ["edit", { path, edits }]];
  const { tally } = yield* runTests("Now the tests again.");
  return `I edited ${path}: ${tally}.`;
}

function* reviewer({ task }: Cue): Part {
  const { code } = yield* lookUp(task, "I'll read the code itself, not the fixer's account of it.");
  return /= 0;.*\.length/.test(code) ? `Approved: \`${code}\` visits every item.` : `Rejected: \`${code}\` is wrong.`;
}

function* writer(): Part {
  const source = yield ["I'll read what there is to describe.", read("cart.mjs")];
  const [, summary, signature] = /\/\*\* (.+) \*\/\nexport function (.+) \{/.exec(source) ?? [];
  if (!signature) return "I found no function to describe.";
  const content = `# cart\n\n\`${signature}\`\n\n${summary}\n`;
  yield ["One function, so a short page.", ["write", { path: "README.md", content }]];
  return `README.md describes \`${signature}\`.`;
}

function* cleaner(): Part {
  const output = yield ["Nothing imports from build/.", bash("rm -rf build && echo removed")];
  return output.includes("removed") ? "I removed build/." : "I was not allowed to remove build/, so it stays.";
}

export const TEAM: Record<string, (cue: Cue) => Part> = { main, lead, scout, fixer, reviewer, writer, cleaner };
