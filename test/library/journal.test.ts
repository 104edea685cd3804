import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  appendFileSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { fileJournal } from "../../storage/file-journal.ts";
import { Supervisor, defineRunner } from "../../supervisor/index.ts";
import { FROM_SOURCE, scratchFolder } from "./programs.ts";

/** One life of a program. An agent's answer is the name of the life that ran it. */
async function live(name: string, path: string, keys: string[], { onError, ...options } = {}) {
  await using journal = fileJournal(path, { onError });
  const limits = { maxCalls: Infinity };
  await using supervisor = new Supervisor({ journal, limits, runner: defineRunner(() => name), ...options });
  const outputs = [];
  for (const key of keys) outputs.push((await supervisor.spawn({ prompt: "x", key }).wait()).output);
  return outputs;
}

const manyKeys = Array.from({ length: 1100 }, (_, index) => `key ${index}`);

test("it makes its folder and one private file, and reads past a torn line, a BOM and CRLF", async () => {
  const folder = join(scratchFolder(), "new");
  const path = join(folder, "j.jsonl");
  await live("first", path, ["a"]);
  writeFileSync(path, `\uFEFF${readFileSync(path, "utf8").replaceAll("\n", "\r\n\r\n")}`);
  appendFileSync(path, '{"type":"spawned","id":"agent-2","par');
  await live("second", path, ["b"]);
  expect(await live("third", path, ["a", "b", "c"])).toEqual(["first", "second", "third"]);
  expect([readdirSync(folder), statSync(path).mode & 0o777]).toEqual([["j.jsonl"], 0o600]);
});

test("one writer has a file at a time, through a link too, and its neighbours are free", async () => {
  const folder = scratchFolder();
  const [path, link] = [join(folder, "j"), join(folder, "link")];
  {
    await using _held = fileJournal(path);
    symlinkSync(path, link);
    for (const name of [path, link])
      expect(() => fileJournal(name)).toThrow(expect.objectContaining({ code: "locked" }));
    await live("beside", join(folder, "j2"), ["a"]);
  }
  await live("first", link, manyKeys, { keepSettled: 1 });
  expect([lstatSync(link).isSymbolicLink(), statSync(path).size < 200_000]).toEqual([true, true]);
});

test.each([
  ["my notes\n", /something other than a journal/],
  ['{"type":"order","id":"7"}\n', /something other than a journal/],
  ['{"format":"pi-supervisor-tree/journal","version":2}\n', /newer/],
])("a file that holds %j is refused and left alone", async (content, message) => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "j"), content);
  await expect(live("first", join(folder, "j"), ["a"])).rejects.toThrow(message);
  expect([readdirSync(folder), readFileSync(join(folder, "j"), "utf8")]).toEqual([["j"], content]);
});

test("a compaction that the disk refuses is reported, and loses nothing", async () => {
  const path = join(scratchFolder(), "j");
  mkdirSync(`${path}.draft`);
  const errors = [];
  await live("first", path, manyKeys, { keepSettled: 1, onError: (error) => errors.push(error) });
  expect([errors.length, await live("second", path, ["key 0", "key 1099"])]).toEqual([1, ["first", "first"]]);
});

test("kill -9 at any moment, between compactions, loses no result that was handed out and no spend", async () => {
  const path = join(scratchFolder(), "j");
  const program = `
    import { writeSync } from "node:fs";
    import { NO_USAGE, Supervisor, defineRunner } from "pi-supervisor-tree";
    import { fileJournal } from "pi-supervisor-tree/journal";
    const runner = defineRunner(async ({ permit }) => {
      (await permit({ prompt: NO_USAGE, reply: NO_USAGE })).done({ ...NO_USAGE, cost: 1 });
      return "ok";
    });
    const limits = { maxCalls: Infinity };
    const supervisor = new Supervisor({ runner, limits, keepSettled: 50, journal: fileJournal(process.argv[1]) });
    await supervisor.wait();
    for (;;) writeSync(1, (await supervisor.spawn({ prompt: "x" }).wait()).id + "\\n");`;
  const ids = [];
  for (const killAt of [300, 1700, 3000]) {
    const child = spawn(process.execPath, [...FROM_SOURCE, "--input-type=module", "-e", program, path]);
    const exited = once(child, "exit");
    for await (const id of createInterface(child.stdout)) if (ids.push(id) >= killAt) child.kill("SIGKILL");
    await exited;
  }
  expect(new Set(ids).size).toBe(ids.length);
  await using journal = fileJournal(path);
  const supervisor = new Supervisor({ journal, runner: defineRunner(() => "") });
  expect(supervisor.snapshot(ids.at(-1)).status).toBe("done");
  expect(supervisor.snapshot().total.cost).toBeGreaterThanOrEqual(ids.length);
  expect(supervisor.snapshot().children.length).toBeLessThan(1000);
});
