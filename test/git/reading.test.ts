import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, readFileSync, readdirSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { GIT_TOOL, gitCommand, gitScript } from "../../session/tools/git.ts";
import { folder } from "../presets/folder.ts";

/** A repository, with a submodule, in which every setting that names a program names one that leaves a mark. */
function repository() {
  const { at, write } = folder({ "project/a.txt": "old\n", "project/same.txt": "same\n", "project/sub/s.txt": "s\n" });
  const env = { PATH: process.env.PATH, HOME: at(""), GIT_CONFIG_NOSYSTEM: "1" };
  const git = (cwd, args, input?) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.invalid", ...args], {
      cwd: at(cwd),
      env,
      input,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  for (const [cwd, driver] of [
    ["project/sub", "inner"],
    ["project", "a=b"],
  ]) {
    write(`${cwd}/.gitattributes`, `*.txt diff=${driver} filter=${driver}\n`);
    for (const args of [
      ["init", "-q"],
      ["add", "-A"],
      ["commit", "-qm", "start"],
    ])
      git(cwd, args);
  }
  const signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----";
  const signed = git("project", ["cat-file", "commit", "HEAD"]).replace("\n\n", `\n${signature}\n\n`);
  git("project", ["update-ref", "HEAD", git("project", ["hash-object", "-wt", "commit", "--stdin"], `${signed}\n`)]);

  const program = at("project/.git/hooks/post-index-change");
  write("project/.git/hooks/post-index-change", `#!/bin/sh\ntouch ${at("ran")}\n`);
  chmodSync(program, 0o755);
  for (const [cwd, driver] of [
    ["project/sub", "inner"],
    ["project", "a=b"],
  ]) {
    const keys = `core.pager pager.log core.fsmonitor diff.external gpg.openpgp.program diff.${driver}.textconv diff.${driver}.command filter.${driver}.clean`;
    for (const key of keys.split(" ")) git(cwd, ["config", key, program]);
    git(cwd, ["config", `filter.${driver}.required`, "true"]);
  }
  const settings = { "alias.diff": `!${program}`, "log.showSignature": "true", "diff.submodule": "diff" };
  for (const setting of Object.entries({ ...settings, "pretty.signed": "%G? %s" }))
    git("project", ["config", ...setting]);
  write("project/a.txt", "new\n");
  write("project/sub/s.txt", "t\n");
  utimesSync(at("project/same.txt"), 1e9, 1e9);

  const run = (script, shell = "bash") =>
    spawnSync(shell, ["-c", script], { cwd: at("project"), env, encoding: "utf8" });
  const files = () =>
    readdirSync(at(""), { recursive: true })
      .filter((path) => statSync(at(path)).isFile())
      .map((path) => [path, readFileSync(join(at(""), path), "hex")]);
  return { run, files };
}

test.for(["bash", "sh"])("in %s, no setting makes a reading command run a program or write a file", (shell) => {
  const { run, files } = repository();
  const before = files();
  const answers = [
    ["diff", /-old\n\+new\n$/],
    ["diff --name-only", /^a\.txt\n$/],
    ["diff --text HEAD -- a.txt", /\+new/],
    ["status --short", /^ M a\.txt\n$/],
    ["show", /start[^]*\+old/],
    ["show HEAD:a.txt", /^old\n$/],
    ["log -p -Sold", /\+old/],
    ["log -L1,1:a.txt", /\+old/],
    ["log --pretty=signed", /start/],
    ["blame a.txt", /Not Committed Yet.*new/],
    ["blame --text a.txt", /new/],
  ];
  for (const [line, answer] of answers) {
    expect(run(gitScript(gitCommand(line.split(" "))), shell).stdout, line).toMatch(answer);
    expect(files(), line).toEqual(before);
  }
  run("git diff", shell);
  expect(files().map(([path]) => path)).toContain("ran");
});

test.for([
  "checkout .",
  "-c core.pager=x log",
  "diff --output=x",
  "diff --outp x",
  "diff -S -- --output=x",
  "diff --ext-diff",
  "show --textconv",
  "show --remerge-diff",
  "log --show-signature",
  "log --format=%GG",
  "log --help",
  "diff --submodule=diff",
  "status -sv",
  "status --verb",
])("git %s is refused", (line) => {
  expect(() => gitCommand(line.split(" "))).toThrow(/only reads|must start with/);
});

test("guards see the command as it would be typed", () => {
  const typed = (input) => gitCommand(GIT_TOOL.prepareArguments(input).args);
  expect(typed({ args: ["diff", "HEAD~1", "--", "a b"] })).toBe("git diff HEAD~1 -- 'a b'");
  expect(typed({ args: `git --no-pager log --grep="a b" -3` })).toBe("git log '--grep=a b' -3");
  expect(typed({ command: "show", args: ["HEAD"] })).toBe("git show HEAD");
  expect(() => typed({ args: ["status"], cwd: "/" })).toThrow(/no option "cwd"/);
});

test("any argument reaches git as it is", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."a'\"\\$`~=:*?;|&<>(){}[]!# \n".split("")) });
  await fc.assert(
    fc.property(fc.array(word, { minLength: 20, maxLength: 40 }), (words) => {
      const script = `git() { printf '%s\\0' "$@"; }\n${gitCommand(["log", ...words])}`;
      expect(execFileSync("bash", ["-c", script], { encoding: "utf8" }).split("\0").slice(1, -1)).toEqual(words);
    }),
    { seed: 1, numRuns: 20 },
  );
});
