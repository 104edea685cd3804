// `/reload` after the package's files have changed. Each test installs a copy of the package that it may edit.
import { appendFileSync, cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import { billOf } from "../../rig/model.ts";
import { bash, calls, count, create, scene, until } from "../../rig/scene.ts";
import { COMMANDS, errors, idle, list, obeying, say, sleeps } from "./kit.ts";

function installedCopy() {
  const folder = mkdtempSync(join(tmpdir(), "update-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const filter = (path) => !/^(node_modules|\.git|test|bench|dist)$/.test(relative(PACKAGE, path));
  cpSync(PACKAGE, folder, { recursive: true, filter });
  symlinkSync(join(PACKAGE, "node_modules"), join(folder, "node_modules"));
  return folder;
}

/** The new tool calls a method that the old host's objects lack. */
function update(folder: string) {
  const edit = (path, from, to) => {
    const text = readFileSync(join(folder, path), "utf8");
    expect(text).toContain(from);
    writeFileSync(join(folder, path), text.replace(from, to));
  };
  edit("host/commands.ts", "export class Commands {", 'export class Commands { version() { return "VERSION-2"; }');
  appendFileSync(
    join(folder, "tools/runs.ts"),
    `const run = RUNS.list_agent;
    RUNS.list_agent = async (args, call) => {
      const answer = await run(args, call);
      return { ...answer, text: call.commands.version() + answer.text };
    };`,
  );
}

test("new tools get a new host, even if no agent ever ran", async () => {
  const folder = installedCopy();
  const s = await scene({ root: obeying({ LIST: [list] }) }, { packages: [folder], files: COMMANDS });
  await s.asked("root");
  await idle(s);
  update(folder);
  await s.pi.prompt("/again");
  expect(await say(s, "LIST")).toContain("VERSION-2You have no agents.");
  expect(errors(s)).toEqual([]);
});

test.each([
  ["a kept session", []],
  ["a session that is not kept", ["--no-session"]],
])("in %s, running agents go on under the new code, and nothing is delivered or billed twice", async (_, args) => {
  const folder = installedCopy();
  const s = await scene(
    {
      root: obeying({ "ROOT go": [create("a"), create("b")], LIST: [list] }),
      a: [calls(bash("echo FIRST-STEP")), calls(bash("sleep 331"))],
    },
    { packages: [folder], files: COMMANDS, args: ["--mode", "rpc", ...args] },
  );
  await s.told("RESULT-b.");
  await until("a's command", () => sleeps(s).length === 1);
  await idle(s);
  update(folder);
  await s.pi.prompt("/again");
  await s.told("RESULT-a.");
  await idle(s);
  expect(sleeps(s)).toEqual([]);
  expect(s.of("a")).toHaveLength(3);
  expect(s.of("a").at(-1)?.heard).toContain("FIRST-STEP");
  expect(await say(s, "LIST")).toMatch(/VERSION-2.*agent-1.*done[^]*agent-2.*done/);
  expect([count(s.heard(), "RESULT-a."), count(s.heard(), "RESULT-b.")]).toEqual([1, 1]);

  await expect.poll(s.cost).toBeCloseTo(billOf(s.model.requests));
  expect(errors(s)).toEqual([]);
});
