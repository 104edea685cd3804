import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { dirname, relative } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { MAX_MEMORY_BYTES, addEntry, entryOf, memoryFileOf, readMemory } from "../../host/memory/file.ts";
import { range } from "../../rig/script.ts";
import { folder, presetText } from "../presets/folder.ts";

const PROJECT = "project/.pi/agent-memory/it/MEMORY.md";
const entry = (note: string) => entryOf(note, "a", new Date("2030-01-02T03:04Z"));

async function memoryOf(frontmatter: string, files = {}) {
  const home = folder({ ".pi/agent/agents/it.md": presetText(frontmatter), ...files });
  const { preset } = await home.catalog().resolve("it");
  return { ...home, file: (preset.memory && memoryFileOf(preset.memory, home.at("project")))! };
}

test.for([
  ["memory: user", ".pi/agent/agent-memory/it/MEMORY.md"],
  ["Memory: Project # shared", PROJECT],
  ["memory: local", "project/.pi/agent-memory-local/it/MEMORY.md"],
  ["memory:\n  scope: user\n  path: team/review", ".pi/agent/agent-memory/team/review/MEMORY.md"],
  ["memory: project\nname: ../../x", "project/.pi/agent-memory/%2e.%2f..%2fx/MEMORY.md"],
  ["memory: project\nname: ..", "project/.pi/agent-memory/%2e./MEMORY.md"],
  ["memory: project\nname: Código Review", "project/.pi/agent-memory/Código Review/MEMORY.md"],
  ["memory: false", undefined],
  ["memory:", undefined],
])("%j is kept in %s", async ([frontmatter, path]) => {
  const { at, file } = await memoryOf(frontmatter!);
  expect(file && relative(at(""), file.path)).toBe(path);
});

test.for([
  ["memory: true", /memory must be one of user, project, local/],
  ["memory: { path: a }", /memory must be/],
  ["memory: { scope: user, path: ../a }", /inside agent-memory/],
  ["memory: { scope: user, path: /a }", /inside agent-memory/],
] as const)("%j breaks the preset", async ([frontmatter, cause]) => {
  await expect(memoryOf(frontmatter)).rejects.toThrow(cause);
});

test("a note is one list item that names its agent, whatever it holds", () => {
  expect(entry(" one\r\n\r\n# Two\u001B[31m\0\r- three ")).toBe("- 2030-01-02, agent a: one\n  # Two\n  - three\n");
  expect(() => entry(" \n\u0007")).toThrow("empty");
  expect(() => entry("é".repeat(1001))).toThrow("2002 bytes, and the limit is 2000");
});

test("a file saved on Windows keeps its bytes, and a repeated call adds nothing", async () => {
  const mine = "\uFEFF# Mine\r\nno end of line";
  const { file } = await memoryOf("memory: project", { [PROJECT]: mine });
  await Promise.all([addEntry(file, entry("new")), addEntry(file, entry("new"))]);
  expect(readFileSync(file.path, "utf8")).toBe(`${mine}\n${entry("new")}`);
  expect(readMemory(file)).toBe(`# Mine\nno end of line\n${entry("new")}`);
});

test.for([
  ["x".repeat(MAX_MEMORY_BYTES - 10), /full: its limit is 25000 bytes/],
  [Buffer.from("notes", "utf16le"), /not UTF-8/],
] as const)("a file that cannot take a note stays as it is: %#", async ([content, cause]) => {
  const { file } = await memoryOf("memory: project", { [PROJECT]: content });
  await expect(addEntry(file, entry("new"))).rejects.toThrow(cause);
  expect(readFileSync(file.path)).toEqual(Buffer.from(content));
});

test.for([
  [PROJECT, "elsewhere/it/MEMORY.md"],
  [PROJECT, "missing"],
  ["project/.pi/agent-memory", "elsewhere"],
])("a project's memory does not follow the link %s to %s", async ([link, target]) => {
  const { at, file } = await memoryOf("memory: project", { "elsewhere/it/MEMORY.md": "PRIVATE" });
  mkdirSync(dirname(at(link)), { recursive: true });
  symlinkSync(at(target), at(link));
  expect(() => readMemory(file)).toThrow("is a link");
  await expect(addEntry(file, entry("new"))).rejects.toThrow("is a link");
  expect([readFileSync(at("elsewhere/it/MEMORY.md"), "utf8"), existsSync(at("missing"))]).toEqual(["PRIVATE", false]);
});

test("a local memory is ignored by git, and a user's is private", async () => {
  const local = (await memoryOf("memory: local")).file;
  await addEntry(local, entry("new"));
  expect(readFileSync(`${dirname(local.path)}/.gitignore`, "utf8")).toBe("*\n");
  const own = (await memoryOf("memory: user")).file;
  await addEntry(own, entry("new"));
  expect(statSync(own.path).mode & 0o077).toBe(0);
});

test("processes that write at once lose no note that they were told is saved, and keep the limit", async () => {
  const { file } = await memoryOf("memory: project");
  const program = `import { addEntry } from ${JSON.stringify(import.meta.resolve("../../host/memory/file.ts"))};
    await Promise.all(Array.from({ length: 15 }, (_, i) => {
      const note = \`- \${process.pid} \${i} \${"x".repeat(1000)}\\n\`;
      return addEntry(${JSON.stringify(file)}, note).then(() => process.stdout.write(note), () => {});
    }));`;
  const runs = range(2).map(() => promisify(execFile)(process.execPath, ["--input-type=module", "-e", program]));
  const saved = (await Promise.all(runs)).map(({ stdout }) => stdout).join("");
  expect(readMemory(file).split("\n").toSorted()).toEqual(saved.split("\n").toSorted());
  expect(saved.trim().split("\n")).toHaveLength(24);
  expect(readdirSync(dirname(file.path))).toEqual(["MEMORY.md"]);
});
