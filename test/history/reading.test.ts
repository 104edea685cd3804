import { appendFileSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { write } from "../../rig/home.ts";
import { scene } from "../../rig/scene.ts";
import { byName, historyOf, oldSession, run, sessionDirOf } from "./kit.ts";

const sessionsIn = ({ agents }) => [...new Set<string>(agents.map(({ session }) => session))].toSorted();

test("a journal of version 0.1.0 gives each agent's own cost, also as an editor saves it or a crash tears it", async () => {
  const s = await scene({}, { start: false });
  expect(run(s, ["history"]).stdout).toMatch(/^No agents have run/);
  const { journal, file } = oldSession(s, "old");
  const clean = historyOf(s);
  expect(clean.agents.map(({ name, status, cost, changes }) => [name, status, cost, changes])).toEqual([
    ["first", "done", 0.02, "none"],
    ["owed", "done", 0.02, "none"],
    ["lead", "paused", 0.02, "none"],
    ["helper", "paused", 0.02, "none"],
  ]);
  expect(clean.cost).toMatchObject({ total: 0.08, byPreset: { worker: 0.08 }, byModel: { "rig/main": 0.08 } });
  expect(historyOf(s, { env: { TZ: "Pacific/Honolulu" } }).cost.byDay).toEqual({ "2027-01-01": 0.08 });
  expect(byName(clean, "open").lead).toBe(`pi --session ${file}`);

  const text = readFileSync(journal, "utf8");
  const junk = 'null\n{"type":"spawned"}\n{"type":"spent","id":"agent-1","at":1}\n{"type":"new","id":"main","at":1}\n';
  writeFileSync(journal, `\uFEFF${text.replaceAll("\n", "\r\n\r\n")}{"type":"sett`);
  expect(historyOf(s)).toEqual(clean);
  appendFileSync(journal, `\n${junk}`);
  expect(historyOf(s)).toEqual({ ...clean, unreadable: [{ journal, cause: expect.stringContaining("damaged") }] });
});

test("requests count on their own day and model, and an agent's text reaches no terminal as an escape", async () => {
  const s = await scene({}, { start: false });
  const { journal } = oldSession(s, "old");
  const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, cost: 1 };
  const spent = { type: "spent", id: "agent-3", model: "rig/mini", usage, at: Date.UTC(2027, 0, 5, 12) };
  writeFileSync(journal, readFileSync(journal, "utf8").replaceAll("TASK-lead", "TASK-\\u001b]0;x\\u0007\\nlead"));
  appendFileSync(journal, `${JSON.stringify(spent)}\n`);
  expect(historyOf(s, { env: { TZ: "UTC" } }).cost).toMatchObject({
    byDay: { "2027-01-02": 0.08, "2027-01-05": 1 },
    byModel: { "rig/main": 0.08, "rig/mini": 1 },
  });
  const { stdout } = run(s, ["history"]);
  expect(stdout).toMatch(
    /Unapplied or paused\n.*helper +paused[^]*lead +paused .*\$1\.02 +TASK- lead\n[^]*Cost by day/,
  );
  expect(stdout).not.toContain("\u001B");
});

test("a project is its repository, with its subdirectories and other checkouts, and no neighbour", async () => {
  const s = await scene({}, { start: false, git: true });
  const [sub, linked, neighbour, nested] = [
    s.path("sub"),
    join(s.home.root, "linked"),
    `${s.home.cwd}-sub`,
    s.path("own"),
  ];
  for (const dir of [sub, neighbour, join(nested, ".git")]) mkdirSync(dir, { recursive: true });
  s.git("worktree", "add", "-q", linked);
  const ours = [s.home.cwd, sub, linked].map((cwd, index) => oldSession(s, `ours-${index}`, { cwd }).file);
  const theirs = oldSession(s, "neighbour", { cwd: neighbour }).file;
  oldSession(s, "nested", { cwd: nested });
  for (const cwd of [s.home.cwd, sub, linked]) expect(sessionsIn(historyOf(s, { cwd }))).toEqual(ours.toSorted());
  expect(sessionsIn(historyOf(s, { cwd: neighbour }))).toEqual([theirs]);
});

test("sessions are found wherever pi is told to keep them, once each, and without their files", async () => {
  const s = await scene({}, { start: false, settings: { sessionDir: "~/global" } });
  write(s.path(".pi/settings.json"), { sessionDir: "local" });
  const dirs = [
    sessionDirOf(s),
    s.path("local"),
    ...["global", "variable", "flag"].map((dir) => join(s.home.root, dir)),
  ];
  const files = dirs.map((dir) => oldSession(s, "ours", { dir }).file);
  oldSession(s, "theirs", { cwd: s.home.root, dir: dirs[2] });
  rmSync(files[2]);
  const history = historyOf(s, { env: { PI_CODING_AGENT_SESSION_DIR: dirs[3] } }, "--session-dir", "../flag");
  expect(sessionsIn(history)).toEqual(files.toSorted());
  symlinkSync(dirs[0], s.path("link"));
  expect(historyOf(s, {}, "--session-dir", "link").agents).toHaveLength(12);
});

test("a newer or foreign journal is named and skipped, and a wrong command says why", async () => {
  const s = await scene({}, { start: false });
  oldSession(s, "good");
  for (const [name, from, to] of [
    ["newer", '"version":1', '"version":2'],
    ["foreign", "pi-supervisor-tree/journal", "other"],
  ]) {
    const { journal } = oldSession(s, name);
    writeFileSync(journal, readFileSync(journal, "utf8").replace(from, to));
  }
  expect(historyOf(s).agents).toHaveLength(4);
  expect(run(s, ["history"]).stdout).toMatch(/foreign.*not a journal.*\n.*newer.*A newer/);
  for (const [args, cause] of [
    [[], "Name a command"],
    [["clean", "--json"], "clean does not take --json"],
    [["clean", "all"], 'no command "clean all"'],
    [["history", "--jsno"], "--jsno"],
    [["worker", "--concurrency", "0"], "--concurrency takes"],
  ] as [string[], string][]) {
    expect(run(s, args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(cause) });
  }
});
