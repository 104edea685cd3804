// The job that docs/scripts.md gives, run as it is written there.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { PI_CLI } from "../../rig/pi.ts";
import { bash, calls, scene } from "../../rig/scene.ts";

const manual = readFileSync(new URL("../../docs/scripts.md", import.meta.url), "utf8");
const [, preset, job] = /## A nightly job[^]*?```md\n([^]*?)```[^]*?```sh\n([^]*?)```/.exec(manual);

const write = (content) => calls(["write", { path: "sum.txt", content }]);

async function runJob(replies, more = {}) {
  const files = {
    ".gitconfig": "[user]\nname = me\nemail = me@example.invalid\n",
    ".pi/agent/agents/nightly.md": preset,
    "project/package.json": { scripts: { test: "grep -x 4 sum.txt || { echo WRONG-SUM; false; }" } },
    "project/sum.txt": "5\n",
    ...more,
  };
  const s = await scene({ other: replies }, { start: false, git: true, files });
  const script = `pi() { "${process.execPath}" "${PI_CLI}" "$@"; }\n${job}`;
  const shell = spawn("sh", ["-c", script], { cwd: s.home.cwd, env: s.home.env });
  const [stderr, [code]] = await Promise.all([text(shell.stderr), once(shell, "exit")]);
  const branch = /pi-agent\/[\w-]+/.exec(stderr)?.[0];
  return { s, code, stderr, branch, sum: readFileSync(s.path("sum.txt"), "utf8") };
}

test("work that passes its check is committed with the agent's answer", async () => {
  const { s, code, stderr, sum } = await runJob([write("3\n"), "Done.", write("4\n"), "Correct the sum"]);
  expect([code, sum, s.git("log", "-1", "--format=%s")], stderr).toEqual([0, "4\n", "Correct the sum\n"]);
  expect([s.git("status", "--porcelain"), s.of("root").length]).toEqual(["", 0]);
  expect(stderr).toMatch(/npm test[^]*sum\.txt/);
});

test("a night with nothing to fix succeeds, and commits nothing", async () => {
  const { s, code } = await runJob([], { "project/sum.txt": "4\n" });
  expect([code, s.git("log", "--format=%s")]).toEqual([0, "start\n"]);
});

test("work that never passes fails the job, with the check's output and the branch", async () => {
  const { s, code, stderr, branch, sum } = await runJob([write("3\n")]);
  expect([code, sum, s.git("show", `${branch}:sum.txt`)]).toEqual([1, "5\n", "3\n"]);
  expect(stderr).toMatch(/^nightly failed[^]*\n *WRONG-SUM/);
});

test("the budget fails the job, and names the branch", async () => {
  const costly = { ...calls(bash("true")), usage: { input: 1000, output: 300_000 } };
  const { s, code, stderr, branch, sum } = await runJob([write("4\n"), costly]);
  expect([code, sum, s.git("show", `${branch}:sum.txt`)]).toEqual([1, "5\n", "4\n"]);
  expect(stderr).toMatch(/^nightly stopped: .*\$2.00 budget/);
});

test("work that is done but may not land fails the job, and names the branch", async () => {
  const guard = `export default (pi) => pi.on("tool_call", ({ toolName }) =>
    /^(write|edit)$/.test(toolName) ? { block: true, reason: "NO-WRITING" } : undefined);`;
  const replies = [calls(bash("echo 4 > sum.txt"))];
  const { s, code, stderr, branch, sum } = await runJob(replies, { ".pi/agent/extensions/guard.ts": guard });
  expect([code, sum, s.git("show", `${branch}:sum.txt`)], stderr).toEqual([1, "5\n", "4\n"]);
  expect(stderr).toMatch(/^nightly is done, but its work did not land[^]*NO-WRITING/);
});
