import { execFileSync, execSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import { bash, calls, scene, wait } from "../../rig/scene.ts";
import { resultOf, tell } from "../../rig/talk.ts";
import { filesUnder, obeying, reopen, say } from "../recovery/kit.ts";

/**
 * A home folder as version 0.1.0 left it when pi was killed, with only its paths replaced. Never change it.
 * The user has an untracked notes.txt. `applied` and `done` have ended, and the first was applied. `paused` is on a
 * branch `fix`, with committed, staged, untracked and submodule work. `reset` has reset its branch, and committed.
 */
const SAMPLE = join(import.meta.dirname, "samples", "version-0.1.0.tar.gz");

const commandIn = (text: string) => /To apply them, run: (.*?)(?:$|\\n|")/m.exec(text)[1];

test("the worktrees and branches of version 0.1.0 resume, continue and apply", async () => {
  const root = obeying({ RESUME: [tell("applied", "MORE"), wait("paused", "reset", "applied")] });
  const paused = [calls(bash("git status --short --branch; git commit -qm More && git -C lib status --short"))];
  const applied = [calls(bash("echo more >> applied.txt"))];
  const s = await scene({ root, paused, applied }, { start: false });
  execFileSync("tar", ["-xzf", SAMPLE, "-C", s.home.root]);
  const paths = { home: s.home.root, package: PACKAGE, node: process.execPath };
  for (const file of filesUnder(s.home.root)) {
    const text = readFileSync(file, "utf8");
    if (text.includes("/sample-"))
      writeFileSync(
        file,
        text.replace(/\/sample-(\w+)/g, (_, name) => paths[name]),
      );
  }
  const session = join(s.home.root, "sessions", "session.jsonl");
  const run = (command: string) => execSync(command, { env: s.home.env, encoding: "utf8" });
  const read = (name: string) => readFileSync(s.path(name), "utf8");

  const stored = readFileSync(session, "utf8");
  run(commandIn(stored.slice(stored.lastIndexOf("To apply them"))));
  expect(read("done.txt")).toBe("done\n");

  s.git("config", "--global", "user.name", "rig");
  s.git("config", "--global", "user.email", "rig@example.invalid");
  await reopen(s, "--session", session);
  const heard = await say(s, "RESUME");
  expect(s.of("paused").at(-1).fresh).toBe("## fix\n ? lib\nA  staged.txt\n?? loose.txt\n?? inner.txt\n");
  for (const name of ["paused", "reset", "applied"]) run(commandIn(resultOf(heard, name)));
  const names = ["committed", "staged", "loose", "app", "applied", "notes"];
  expect(names.map((name) => read(`${name}.txt`)).join("")).toBe(
    "committed\nstaged\nloose\nreset\napplied\nmore\nmy notes\n",
  );
  const [, kept] = /in lib stays in (.*)/.exec(resultOf(heard, "paused"));
  expect(readFileSync(join(kept, "lib", "inner.txt"), "utf8")).toBe("inner\n");
  expect(s.git("branch", "--list", "pi-agent/*")).toBe("");
  expect(s.git("worktree", "list").trim().split("\n")).toHaveLength(1);
});
