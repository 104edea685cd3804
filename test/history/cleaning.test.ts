import { execSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { useClones } from "../../remote/caches.ts";
import { write } from "../../rig/home.ts";
import type { Call } from "../../rig/model.ts";
import { type Scene, bash, calls, create, scene, until, wait } from "../../rig/scene.ts";
import { Lock } from "../../storage/lock.ts";
import { discardWorktree } from "../../workspace/worktree.ts";
import { HANG, idle, sessionFile } from "../recovery/kit.ts";
import { byName, historyOf, notices, oldSession, run } from "./kit.ts";

const isolated = (name: string, options = {}) => create(name, { worktree: true, ...options });
const writes = (name: string): Call => ["write", { path: `${name}.txt`, content: name }];
const writer = ({ who, turn }) => (turn === 0 ? calls(writes(who)) : undefined);
const appliesChild = [
  calls(isolated("child"), wait("child")),
  ({ fresh }) => calls(bash(/\S+ \S+apply\.js.*/.exec(fresh)![0])),
];
const setsAside = [calls(bash("echo 1 > aside.txt; git stash -u; echo 2 > aside.txt"))];
const GIT_USER = { ".gitconfig": "[user]\nname = me\nemail = me@example.invalid\n" };
const sh = (s: Scene, command: string, cwd = s.home.cwd) => execSync(command, { cwd, env: s.home.env });
const tips = (s: Scene) => s.git("for-each-ref", "--format=%(refname)", "refs/pi-agent/*").match(/[a-z]+(?=-\w+$)/gm);

function worktreeOf(file: string, name: string) {
  const lines = readFileSync(file.replace(/\.jsonl$/, ".agents/journal.jsonl"), "utf8").split("\n");
  return JSON.parse(lines.find((line) => line.includes(`"branch":"pi-agent/${name}-`))!).facts.worktree;
}

test("clean removes only work that is wholly in the user's files, and the history still says what became of it", async () => {
  const ended = ["taken", "dropped", "spent", "left", "first", "second", "parent", "aside", "idle", "reader", "direct"];
  const s = await scene(
    {
      root: [
        calls(
          ...["taken", "dropped", "spent", "left", "first", "parent", "aside", "idle", "paused"].map((name) =>
            isolated(name),
          ),
          isolated("second", { after: ["first"] }),
          isolated("reader", { after: ["left"] }),
          create("direct"),
          wait(...ended),
        ),
      ],
      parent: appliesChild,
      aside: setsAside,
      idle: [],
      reader: [],
      paused: [calls(bash("echo draft > paused.txt")), HANG],
      "*": writer,
    },
    { git: true, files: GIT_USER },
  );
  await s.asked("root", 2, 100_000);
  await s.asked("paused", 2);
  await idle(s);
  const file = await sessionFile(s);
  expect(byName(historyOf(s), "status").paused).toBe("running");
  await s.pi.stop();
  const commands = byName(historyOf(s), "apply");
  for (const name of ["taken", "spent", "first", "aside"]) sh(s, commands[name]);
  for (const name of ["dropped", "spent"]) await discardWorktree(worktreeOf(file, name));
  const litter = `${worktreeOf(file, "taken").dir}.git`;
  write(join(litter, "config"), "");
  write(join(dirname(litter), "someone-elses", "file"), "");

  const before = historyOf(s);
  expect(byName(before, "changes")).toEqual({
    ...Object.fromEntries(["taken", "spent", "first", "aside", "child", "direct"].map((name) => [name, "applied"])),
    ...Object.fromEntries(["left", "second", "parent", "paused"].map((name) => [name, "unapplied"])),
    dropped: "discarded",
    idle: "none",
    reader: "none",
  });
  expect(before.cost.byChanges).toMatchObject({ applied: 0.24, discarded: 0.04 });
  expect(run(s, ["clean", "--dry-run"]).stdout).toMatch(/Would remove the applied branch pi-agent\/taken/);
  expect(tips(s)).toContain("taken");
  const { stdout } = run(s, ["clean"]);
  expect(tips(s)).toEqual(["aside", "child", "first", "left", "parent", "paused", "reader", "second"]);
  expect(stdout).toMatch(/first-\w+: a branch that stays is built on it/);
  expect(s.git("for-each-ref")).not.toContain("taken");
  expect([existsSync(litter), existsSync(join(dirname(litter), "someone-elses"))]).toEqual([false, true]);
  expect(readFileSync(join(worktreeOf(file, "paused").dir, "paused.txt"), "utf8")).toBe("draft\n");
  expect(byName(historyOf(s), "changes")).toEqual(byName(before, "changes"));

  for (const name of ["second", "parent"]) sh(s, commands[name]);
  run(s, ["clean"]);
  expect(tips(s)).toEqual(["aside", "left", "paused", "reader"]);
  expect(byName(historyOf(s), "changes")).toMatchObject({ first: "applied", child: "applied", parent: "applied" });
});

test("a child's work is discarded with its parent's, and a cleaned agent goes on from its own work", async () => {
  const s = await scene(
    {
      root: [
        calls(isolated("parent"), isolated("a"), wait()),
        "ok",
        calls(["message_agent", { id: "a", message: "More" }], wait()),
      ],
      parent: appliesChild,
      child: writer,
      a: [calls(writes("a")), undefined, calls(bash("echo more >> a.txt"))],
    },
    { git: true },
  );
  await s.asked("root", 2);
  await idle(s);
  await discardWorktree(worktreeOf(await sessionFile(s), "parent"));
  sh(s, byName(historyOf(s), "apply").a);
  run(s, ["clean"]);
  expect(tips(s)).toEqual(["child"]);
  expect(byName(historyOf(s), "changes")).toEqual({ parent: "discarded", child: "discarded", a: "applied" });
  await s.pi.prompt("Go on");
  await s.asked("root", 4);
  sh(s, byName(historyOf(s), "apply").a);
  expect(readFileSync(s.path("a.txt"), "utf8")).toBe("amore\n");
});

test("landed work is cleaned, also without a session, unless a part of it was set aside", async () => {
  const s = await scene(
    {
      root: [calls(...["a", "b", "aside"].map((name) => create(name, { apply: true })), wait())],
      aside: setsAside,
      "*": writer,
    },
    { git: true, start: false, files: GIT_USER },
  );
  expect(await s.launch({ args: ["--no-session", "-p", "ROOT go"] }).finished).toBe(0);
  expect(historyOf(s)).toMatchObject({ agents: [], branches: [] });
  expect(run(s, ["clean"]).stdout).toMatch(/aside-\w+: it has work that applying left out/);
  expect([tips(s), readdirSync(s.home.cwd)]).toEqual([["aside"], [".git", "a.txt", "aside.txt", "b.txt"]]);
});

test("a deleted session's folder stays until its work is applied, also while the repository is away", async () => {
  const s = await scene({ root: [calls(isolated("a"), wait("a"))], a: writer }, { git: true });
  await s.told("RESULT-a.");
  const file = await sessionFile(s);
  const folder = file.replace(/\.jsonl$/, ".agents");
  await s.pi.stop("SIGKILL");
  rmSync(file);
  await s.launch().prompt("ROOT again");
  await until("the mention", () => notices(s).some((text) => /unapplied work by 1 agent: a\./.test(text)));
  await s.pi.prompt("ROOT once more");
  await s.pi.stop();
  expect(notices(s)).toHaveLength(1);
  expect(existsSync(folder)).toBe(true);

  const moved = `${s.home.cwd}.moved`;
  renameSync(s.home.cwd, moved);
  expect(run(s, ["clean"], { cwd: moved }).stdout).toMatch(/unapplied work needs it/);
  const [{ apply }] = historyOf(s, { cwd: moved }).branches;
  sh(s, apply, moved);
  expect(readFileSync(join(moved, "a.txt"), "utf8")).toBe("a");
  expect(run(s, ["clean"], { cwd: moved }).stdout).toMatch(/^Removed the applied branch/);
  expect(existsSync(folder)).toBe(true);

  renameSync(moved, s.home.cwd);
  expect(byName(historyOf(s), "changes")).toEqual({ a: "applied" });
  await s.launch({ args: ["-p", "ROOT last"] }).finished;
  expect(existsSync(folder)).toBe(false);
});

test("a folder goes only if its session was saved and is gone, and then only our own files go", async () => {
  const s = await scene({}, { start: false });
  const names = ["deleted", "unsaved", "locked", "renamed", "archived", "newer", "garbled", "shared", "alive"];
  const unsaved = oldSession(s, "unsaved");
  rmSync(unsaved.file);
  const at = Object.fromEntries(names.map((name) => [name, name === "unsaved" ? unsaved : oldSession(s, name)]));
  const dir = dirname(unsaved.file);
  run(s, ["clean"]);

  cpSync(at.deleted.folder, join(dir, "copied.agents"), { recursive: true });
  cpSync(at.deleted.folder, join(dir, "archive", "backup.agents"), { recursive: true });
  cpSync(at.deleted.file, join(dir, "archive", "backup.jsonl"));
  write(join(dir, "foreign.agents", "agent-1.jsonl"), "");
  for (const name of ["deleted", "locked", "newer", "garbled", "shared"]) rmSync(at[name].file);
  new Lock(join(at.locked.folder, "lock")).share();
  renameSync(at.renamed.file, join(dir, "good-one.jsonl"));
  renameSync(at.archived.file, join(dir, "archive", "archived.jsonl"));
  const edit = (journal, from, to) => writeFileSync(journal, readFileSync(journal, "utf8").replace(from, to));
  edit(at.newer.journal, '"version":1', '"version":2');
  edit(at.garbled.journal, '"type":"spawned"', "???");
  write(join(at.shared.folder, "my-notes.md"), "");

  expect(run(s, ["clean"]).status).toBe(0);
  const whole = readdirSync(dir).filter((name) => existsSync(join(dir, name, "agent-1.jsonl")));
  expect(whole.map((name) => name.replace(".agents", "")).join(" ")).toBe(
    "alive archived copied foreign garbled locked newer renamed unsaved",
  );
  expect([existsSync(at.deleted.folder), readdirSync(at.shared.folder)]).toEqual([false, ["my-notes.md"]]);
});

test("a worker's clones go unless a worker runs or a kept checkout borrows from them", async () => {
  const s = await scene({}, { start: false });
  const folder = useClones(s.home.agentDir);
  for (const name of ["stale.git", "lender.git"]) write(join(folder, name, "HEAD"), "");
  write(join(folder, "kept", "run.git", "objects", "info", "alternates"), `${join(folder, "lender.git", "objects")}\n`);
  expect(run(s, ["clean"]).stdout).toMatch(/stale\.git: a worker is running/);
  for (const name of readdirSync(folder)) if (name.startsWith("worker-")) rmSync(join(folder, name));
  run(s, ["clean"]);
  expect(readdirSync(folder)).toEqual(["kept", "lender.git"]);
});
