import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { write } from "../../rig/home.ts";
import { type Scene, type Scripts, bash, calls, count, create, scene, until, wait } from "../../rig/scene.ts";
import { HANG, filesUnder, folderOf, list, obeying, reopen, say, sessionFile, warnings } from "./kit.ts";

/** Written by format version 1. Never change it: add another sample for another version. */
const SAMPLE = join(import.meta.dirname, "samples", "version-1");
const SAMPLE_ROOT = obeying({
  LIST: [list],
  RESUME: [wait("lead")],
  CONTINUE: [["message_agent", { id: "first", message: "MORE" }], wait("first")],
  SPAWN: [create("fresh"), wait("fresh")],
});

/** `first` is done and delivered, `owed` is done, and `lead` was waiting for `helper` when pi was killed. */
async function openSample(damage: (folder: string) => void = () => {}, scripts: Scripts = {}) {
  const s = await scene({ root: SAMPLE_ROOT, lead: [calls(wait())], ...scripts }, { start: false });
  const sessions = join(s.home.root, "sessions");
  cpSync(SAMPLE, sessions, { recursive: true });
  for (const file of filesUnder(sessions))
    edit(file, (text) => text.replaceAll('"/project"', JSON.stringify(s.home.cwd)));
  damage(join(sessions, "session.agents"));
  await reopen(s, "--session", join(sessions, "session.jsonl"));
  return s;
}

const edit = (file: string, change: (text: string) => string) =>
  writeFileSync(file, change(readFileSync(file, "utf8")));
const statuses = (text: string) =>
  [...text.matchAll(/(\w+) \(agent-\d+\) · (\w+)/g)].map(([, name, status]) => `${name} ${status}`);
const restart = async (s: Scene) => {
  const file = await sessionFile(s);
  await s.pi.stop("SIGKILL");
  await reopen(s, "--session", file);
};

test.each([
  ["as it was written", (text: string) => text],
  ["after an editor has saved it", (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n\r\n")}`],
])("the sample of format version 1 opens %s", async (_, save) => {
  const s = await openSample((folder) => filesUnder(folder).forEach((file) => edit(file, save)));
  expect(await s.cost()).toBeCloseTo(0.12);
  const told = await say(s, "LIST");
  expect(statuses(told)).toEqual(["first done", "owed done", "lead paused", "helper paused"]);
  expect([count(told, "RESULT-first."), count(told, "RESULT-owed."), s.children().length]).toEqual([0, 1, 0]);
  expect(await say(s, "RESUME")).toContain("RESULT-lead.");
  expect(s.of("helper")[0]?.heard).toContain("EARLIER-WORK");
  await say(s, "CONTINUE");
  expect(s.of("first").map(({ turn }) => turn)).toEqual([1]);
  expect(warnings(s)).toEqual([]);
});

test("a torn or garbled record and a corrupt transcript cost only themselves", async () => {
  const s = await openSample((folder) => {
    edit(
      join(folder, "journal.jsonl"),
      (text) => `${text.replace("\n", '\n\0\0\0\nnull\n{"type":"spent","id":"agent-1"}\n')}{"type":"settled","id":"age`,
    );
    appendFileSync(join(folder, "agent-4.jsonl"), '{"type":"message","id":"to');
    writeFileSync(join(folder, "agent-1.jsonl"), Buffer.from([0xff, 0x00, 0x7b, 0x0a, 0x31]));
  });
  expect(await say(s, "RESUME")).toContain("RESULT-lead.");
  expect(s.of("helper")[0]?.heard).toContain("EARLIER-WORK");
  expect(await say(s, "CONTINUE")).toMatch(/agent-1\.jsonl is missing or damaged/);
  await restart(s);
  const told = await say(s, "LIST");
  expect(statuses(told)).toEqual(["first failed", "owed done", "lead done", "helper done"]);
  expect(told).not.toContain("RESULT-");
});

test("a journal of a newer format is left as it is", async () => {
  let journal = "";
  const s = await openSample((folder) =>
    edit((journal = join(folder, "journal.jsonl")), (text) => text.replace('"version":1', '"version":2')),
  );
  const before = readFileSync(journal, "utf8");
  expect(await say(s, "SPAWN")).toContain("newer pi-supervisor-tree");
  expect([readFileSync(journal, "utf8"), s.children()]).toEqual([before, []]);
});

test("agents go on after one warning if the disk refuses, and are saved once it takes them", async () => {
  const s = await scene(
    {
      root: obeying({
        SPAWN: [create("a"), create("b"), wait()],
        CONTINUE: [["message_agent", { id: "a", message: "MORE" }], wait("a")],
      }),
      b: `${"long ".repeat(2000)}END-b.`,
    },
    { start: false },
  );
  s.launch();
  const folder = await folderOf(s);
  // Permissions would not bind a superuser.
  write(folder, "");
  expect(await say(s, "ROOT SPAWN")).toMatch(/^(?=[^]*RESULT-a\.)(?=[^]*END-b\.)/);
  await say(s, "CONTINUE");
  expect(warnings(s)).toEqual([expect.stringContaining("cannot be saved")]);
  rmSync(folder);
  await s.pi.stop();
  await reopen(s);
  await say(s, "CONTINUE");
  expect(s.of("a").map(({ turn }) => turn)).toEqual([0, 1, 2]);
});

test.runIf(existsSync("/dev/full"))("a full disk and an unusable temporary folder stop no command", async () => {
  const s = await scene(
    { root: [calls(create("a"), wait())], a: [calls(bash("echo RAN"))] },
    { files: { file: "" }, start: false },
  );
  s.launch({ env: { TMPDIR: join(s.home.root, "file") } });
  const folder = await folderOf(s);
  mkdirSync(folder, { recursive: true });
  symlinkSync("/dev/full", join(folder, "agent-1.jsonl"));
  expect(await say(s, "ROOT go")).toContain("RESULT-a.");
  expect(s.of("a")[1]?.results).toEqual(["RAN\n"]);
  expect(warnings(s)).toEqual([expect.stringContaining("ENOSPC")]);
});

test("what is stored is private, and hidden from pi -c and from git", async () => {
  const args = ["--mode", "rpc", "--session-dir", "sessions"];
  const s = await scene(
    { root: [calls(create("a"), create("b"), wait("a"))], a: "long ".repeat(2000), b: HANG },
    { git: true, args },
  );
  await s.told("long long");
  const [file, folder] = [await sessionFile(s), await folderOf(s)].map((path) =>
    s.path(join("sessions", basename(path))),
  );
  const modes = filesUnder(folder ?? "").map((path) => statSync(path).mode & 0o777);
  expect([statSync(folder ?? "").mode & 0o777, modes]).toEqual([0o700, Array(7).fill(0o600)]);
  expect(s.git("status", "--porcelain", "-uall").trim().split("\n")).toEqual([`?? sessions/${basename(file ?? "")}`]);
  await s.pi.stop();
  await reopen(s, ...args.slice(2), "-c");
  expect(basename(await sessionFile(s))).toBe(basename(file ?? ""));
});

test.each(["SIGTERM", "SIGKILL"] as const)("--no-session leaves nothing after %s", async (signal) => {
  const s = await scene(
    {
      root: [calls(create("a"), create("b", { runner: "process" }), wait("a"))],
      a: `SECRET ${"long ".repeat(2000)}`,
      b: [{ ...calls(bash("true")), text: "SECRET" }, HANG],
    },
    { args: ["--mode", "rpc", "--no-session"] },
  );
  await s.told("SECRET");
  await s.asked("b", 2);
  await s.pi.stop(signal);
  await until("no process", () => s.running("").length === 0);
  expect(filesUnder(s.home.root).filter((file) => /SECRET long|TASK-[ab]/.test(readFileSync(file, "utf8")))).toEqual(
    [],
  );
  expect(readdirSync(s.home.env.TMPDIR ?? "").filter((name) => name.startsWith("pi-agents"))).toEqual([]);
});
