import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { confinedCommand, confinedPrompt, redirect } from "../../session/confinement/confinement.ts";
import { sandboxWords } from "../../workspace/sandbox.ts";

function confined(project = "project", worktree = "trees/a") {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "redirect-")));
  vi.stubEnv("HOME", home);
  onTestFinished(() => (vi.unstubAllEnvs(), rmSync(home, { recursive: true })));
  const [repo, dir] = [join(home, project), join(home, worktree)];
  for (const folder of [repo, dir]) mkdirSync(join(folder, "src"), { recursive: true });
  const tool = join(repo, "tools/apply.js");
  const confinement = {
    dir,
    moves: [
      [repo, dir],
      [dir, dir],
      [tool, tool],
    ] as [string, string][],
    readOnly: [repo, join(home, "elsewhere.git")],
    writable: [dir],
    sandbox: true,
    keepsPrompt: false,
  };
  const call = (name, key) => (value) => {
    const input = { [key]: value };
    return redirect(confinement, dir, name, input) ?? input[key];
  };
  const tools = { write: call("write", "path"), read: call("read", "path"), bash: call("bash", "command") };
  return { home, repo, dir, tool, confinement, call, ...tools };
}

test("every spelling of a path into the checkout means the file in the worktree, in every file tool", () => {
  const { home, repo, dir, call } = confined();
  symlinkSync(repo, join(home, "alias"));
  symlinkSync(join(repo, "src"), join(dir, "absolute"));
  symlinkSync("../../project/src/new.ts", join(dir, "dangling"));
  const spellings = [
    `${repo}/src/new.ts`,
    `${repo}//other/../src/./new.ts`,
    `@${repo}/src/new.ts`,
    "~/project/src/new.ts",
    "@~/project/src/new.ts",
    "../../project/src/new.ts",
    pathToFileURL(`${repo}/src/new.ts`).href,
    "~/alias/src/new.ts",
    "absolute/new.ts",
    "dangling",
  ];
  for (const tool of ["read", "write", "edit", "grep", "find", "ls", "their_patch"])
    for (const path of spellings) expect(call(tool, "path")(path), `${tool} ${path}`).toBe(`${dir}/src/new.ts`);
  expect(call("their_edit", "file_path")(repo)).toBe(dir);
});

test("a look-alike spelling, by which pi would find the user's file, is redirected too", () => {
  const { home, dir, write } = confined("Zoe\u0301\u2019s project");
  expect(write(`${home}/Zo\u00E9's\u00A0project/a`)).toBe(`${dir}/a`);
});

test("other paths stay as they were written", () => {
  const { home, repo, dir, write } = confined();
  symlinkSync("loop", join(dir, "loop"));
  const paths = [
    "src/a.ts",
    "@types/a.ts",
    `${dir}/a`,
    `${repo}-old/a`,
    `${home}/notes`,
    "loop/a",
    "file://",
    "",
    "a\0b",
  ];
  for (const path of paths) expect(write(path)).toBe(path);
});

test("a worktree that lies inside its checkout is not redirected again", () => {
  const { repo, dir, write, bash } = confined("project", "project/.pi/trees/a");
  expect([write(`${dir}/a`), write(`${repo}/a`), write("a")]).toEqual([`${dir}/a`, `${dir}/a`, "a"]);
  expect(bash(`cp ${dir}/a ${repo}/b; ls src`)).toBe(`cp ${dir}/a ${dir}/b; ls src`);
});

test("a write that cannot be redirected is refused", () => {
  const { home, repo, dir, write, read } = confined();
  symlinkSync(join(repo, "node_modules"), join(dir, "node_modules"));
  for (const path of ["node_modules/dep.js", `${repo}/node_modules/dep.js`, `${home}/elsewhere.git/config`]) {
    expect(write(path)).toMatch(/^Not written/);
    expect(read(path)).not.toMatch(/^Not/);
  }
});

test("a command that names the checkout names the worktree instead", () => {
  const { repo, dir, bash } = confined();
  const shapes = [
    "cd % && make",
    'cat "%/a b"',
    "git -C % status",
    "cc -I%/src",
    "X=%:%/lib y",
    "echo 1>%/a",
    "(cd '%')",
  ];
  for (const name of [repo, "~/project", "$HOME/project", "${HOME}/project"])
    for (const shape of shapes) expect(bash(shape.replaceAll("%", () => name))).toBe(shape.replaceAll("%", dir));
});

test("where the name cannot be replaced, the command is refused with the path to use", () => {
  const { home, repo, dir, bash } = confined();
  symlinkSync(repo, join(home, "alias"));
  const commands = [
    'rm "$HOME"/project/a',
    "rm ../../project/a",
    "rm ~/alias/a",
    `rm ${home}/./project/a`,
    "rm ~/'project'/a",
  ];
  for (const command of commands) expect(bash(command), command).toMatch(`Use ${dir}/a instead.`);
  for (const text of [`cat > config <<EOF\nroot=${repo}\nEOF`, `echo "WORKDIR ${repo}" >> Dockerfile`])
    expect(bash(text)).toMatch(`Use ${dir} instead.`);
});

test("paths with spaces are never split", () => {
  const spaced = confined("my project");
  expect(spaced.bash(`cd "${spaced.repo}"`)).toBe(`cd "${spaced.dir}"`);
  expect(spaced.bash(String.raw`cd ~/my\ project`)).toMatch(`Use ${spaced.dir} instead.`);
  const { repo, dir, bash } = confined("project", "my trees/a");
  expect(bash(`rm -r ${repo}/build`)).toMatch(`Use ${dir} instead.`);
  expect(bash(`ls "${dir}"`)).toBe(`ls "${dir}"`);
});

test("other commands, and the programs that apply a worktree, are left alone", () => {
  const { repo, dir, tool, bash } = confined();
  const commands = ["npm test", `ls ${repo}2 ${repo}.bak /backup${repo}`, "cat <<EOF\nit's\nEOF", "cd ..; ls ~ /"];
  for (const command of commands) expect(bash(command)).toBe(command);
  expect(bash(`node ${tool} branch ${repo}`)).toBe(`node ${tool} branch ${dir}`);
});

test.each([true, false])(
  "with sandbox %s, pi's environment does not lead the shell to the checkout",
  async (sandbox) => {
    const { repo, dir, confinement } = confined();
    vi.stubEnv("GIT_DIR", `${repo}/.git`);
    vi.stubEnv("PYTHONPATH", `${repo}/src`);
    vi.stubEnv("NODE_PATH", `/opt/lib:${repo}/src`);
    const command = await confinedCommand(
      { ...confinement, sandbox },
      'echo "${GIT_DIR-unset} $PYTHONPATH $NODE_PATH"',
    );
    for (const shell of ["sh", "bash"])
      expect(execFileSync(shell, ["-c", command], { cwd: dir, encoding: "utf8" })).toBe(
        `unset ${dir}/src ${dir}/src:/opt/lib:${repo}/src\n`,
      );
  },
);

test("on macOS the paths are parameters of the profile, and the worktree's rule overrides the checkout's", () => {
  const { repo, dir } = confined('my "project"', 'my "project"/tree');
  expect(sandboxWords({ readOnly: [repo, `${repo}.git`], writable: [dir] }, "darwin")).toEqual([
    "/usr/bin/sandbox-exec",
    ...["-D", `P0=${repo}`, "-D", `P1=${dir}`, "-p"],
    '(version 1) (allow default) (deny file-write* (subpath (param "P0"))) (allow file-write* (subpath (param "P1")))',
  ]);
});

test("the prompt names no checkout, and is the same in every worktree", () => {
  const [first, second] = ["trees/a", "trees/b"].map((worktree) => {
    const { repo, dir, confinement } = confined("project", worktree);
    const skill = { name: "s", description: "Ships.", filePath: `${repo}/.pi/skills/s/SKILL.md` } as never;
    const contextFiles = [{ path: `${repo}/AGENTS.md`, content: `Run ${repo}/bin/test in ~/project.` }];
    return confinedPrompt(confinement, join(dir, "src"), { role: "Fix.", contextFiles, skills: [skill] });
  });
  expect(first).toEqual(second);
  expect(first.role).toMatch(/^Fix\.\n\nYou work in a git worktree/);
  expect(first.contextFiles).toEqual([{ path: "../AGENTS.md", content: "Run ../bin/test in ..." }]);
  expect(first.skills[0].filePath).toBe("../.pi/skills/s/SKILL.md");
});
