import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readlinkSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { copiesIn, copyDependencies, editedCopies, setUpOnce, stopCopying } from "../../workspace/dependencies.ts";
import { folder, repository } from "../workspace/repository.ts";

const project = (ignored = "") => repository({ "app.js": "APP", ".gitignore": `node_modules\n.env*\n${ignored}` });

function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

test("ignored node_modules at any depth and .env files are copied, and other ignored files are not", async () => {
  const repo = repository({ "a/index.js": "", ".gitignore": "/node_modules/*\n*/**/node_modules/\n.env*\ndist\n" });
  const copied = ["node_modules/x/i.js", "a/node_modules/y/i.js", "new/-b c/node_modules/z", ".env", "a/.env.local"];
  const left = ["dist/out.js", "dist/node_modules/x", "py/.env/bin/pip"];
  repo.write(
    Object.fromEntries([...copied, ...left, "inner/a.js", "inner/deps/node_modules/w"].map((path) => [path, path])),
  );
  const inner = folder(repo.path("inner"));
  inner.git("init", "-q");
  inner.write({ ".gitignore": "node_modules" });
  const [worktree, agent] = await repo.open();
  await copyDependencies(worktree);
  expect(copied.map(agent.read)).toEqual(copied);
  expect(left.map(agent.read)).toEqual([null, null, null]);
  expect(copiesIn(worktree).toSorted()).toEqual([
    ".env",
    "a/.env.local",
    "a/node_modules",
    "inner/deps/node_modules",
    "new/-b c/node_modules",
    "node_modules",
  ]);
});

test.each([
  ["as it is", (text) => text],
  ["by Windows", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
])(".worktreeinclude saved %s adds the ignored files that it matches", async (_, saved) => {
  const repo = project("build/\ncerts/\n*.key\n");
  const list = "build/config.json\n\n# keys\nconf/\ncerts/*\n!certs/live.pem\nmissing\napp.js\n";
  const files = [
    "build/config.json",
    "build/out",
    "conf/a.key",
    "conf/b.txt",
    "certs/dev.pem",
    "certs/live.pem",
    "c.key",
  ];
  repo.write({ ".worktreeinclude": saved(list), ...Object.fromEntries(files.map((path) => [path, path])) });
  const [worktree] = await repo.open();
  await copyDependencies(worktree);
  expect(copiesIn(worktree).toSorted()).toEqual(["build/config.json", "certs/dev.pem", "conf/a.key"]);
});

test.each([
  ["cp", ""],
  ["Node, where cp fails", "#!/bin/sh\nexit 1\n"],
])("no link in a copy made by %s leads to the user's files", async (_, brokenCp) => {
  const repo = project("secrets\n");
  const outside = folder(join(repo.root, "outside"));
  repo.commit({ "packages/core/i.js": "CORE" });
  repo.write({ "node_modules/dep/i.js": "DEP", "secrets/dev": "SECRET" });
  outside.write({
    "lib/i.js": "LIB",
    "store/node_modules/p/i.js": "P",
    "store/node_modules/q/i.js": "Q",
    "bin/cp": brokenCp,
  });
  const links = {
    relative: "../packages/core",
    absolute: repo.path("packages/core"),
    own: repo.path("node_modules/dep"),
    around: "../node_modules/dep",
    linked: outside.path("lib"),
    climbing: "../../outside/lib",
    stored: outside.path("store/node_modules/p"),
  };
  for (const [name, target] of Object.entries({ ...links, wide: repo.root, dangling: "nowhere" }))
    link(target, repo.path(`node_modules/${name}`));
  link(outside.path("lib"), outside.path("lib/node_modules/self"));
  link("../node_modules", repo.path("packages/node_modules"));
  link("secrets/dev", repo.path(".env"));
  const [worktree, agent] = await repo.open();
  if (brokenCp) {
    execFileSync("chmod", ["+x", outside.path("bin/cp")]);
    vi.stubEnv("PATH", `${outside.path("bin")}:${process.env.PATH}`);
  }
  await copyDependencies(worktree);

  const files = Object.keys(links).map((name) => `node_modules/${name}/i.js`);
  expect(files.map(agent.read)).toEqual(["CORE", "CORE", "DEP", "DEP", "LIB", "LIB", "P"]);
  expect(folder(realpathSync(agent.path("node_modules/stored"))).read("../q/i.js")).toBe("Q");
  expect(readlinkSync(agent.path("node_modules/relative"))).toBe("../packages/core");
  expect(readlinkSync(agent.path("node_modules/wide")).startsWith(worktree.dir)).toBe(true);
  const all = [...files, ".env", "packages/node_modules/relative/i.js", "node_modules/linked/node_modules/self/i.js"];
  const before = all.map(repo.read);
  expect(all.map(agent.read)).toEqual(before);
  for (const path of all) writeFileSync(agent.path(path), "CHANGED");
  expect(all.map(repo.read)).toEqual(before);
  expect(agent.read("packages/core/i.js")).toBe("CHANGED");
});

test("only the copy that is asked for is made, and none is made twice", async () => {
  const repo = project();
  repo.write({ "node_modules/x/i.js": "X", ".env": "A=1" });
  const [worktree, agent] = await repo.open();
  await copyDependencies(worktree, { only: ".env" });
  expect(copiesIn(worktree)).toEqual([".env"]);
  agent.write({ ".env": "A=2" });
  await Promise.all([copyDependencies(worktree), copyDependencies(worktree)]);
  expect([agent.read(".env"), agent.read("node_modules/x/i.js")]).toEqual(["A=2", "X"]);
  agent.write({ node_modules: null });
  await copyDependencies(worktree);
  expect(existsSync(agent.path("node_modules"))).toBe(false);
});

test("copying that was stopped leaves no part of a folder, and goes on later", async () => {
  const repo = project();
  repo.write(Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`node_modules/${i}/i.js`, "X"])));
  const [worktree, agent] = await repo.open();
  const copied = copyDependencies(worktree).then(
    () => "whole",
    () => "stopped",
  );
  await stopCopying(worktree);
  expect([await copied, existsSync(agent.path("node_modules"))]).toEqual(["stopped", false]);
  await copyDependencies(worktree);
  expect(readdirSync(agent.path("node_modules"))).toHaveLength(300);
});

test("the agent's edits to copies are found, and caches, installs, the setup and the user's own edits are not", async () => {
  const repo = project("certs\n");
  const files = [
    "node_modules/x/i.js",
    "node_modules/y/i.js",
    "node_modules/.vite/results",
    ".env",
    ".env.test",
    "certs/a",
  ];
  repo.write({ ".worktreeinclude": "certs", ...Object.fromEntries(files.map((path) => [path, "OLD"])) });
  const [worktree, agent] = await repo.open();
  await copyDependencies(worktree);
  let runs = 0;
  const setup = async () => agent.write({ "node_modules/y/i.js": "SET UP", made: `${++runs}` });
  await Promise.all([setUpOnce(worktree, setup), setUpOnce(worktree, setup)]);
  expect([runs, copiesIn(worktree).includes("made"), await editedCopies(worktree)]).toEqual([1, true, []]);
  await sleep(50);
  repo.write({ ".env.test": "USER" });
  const written = ["node_modules/x/i.js", "node_modules/.vite/results", "node_modules/new/i.js", ".env", "certs/b"];
  agent.write(Object.fromEntries(written.map((path) => [path, "NEW"])));
  expect((await editedCopies(worktree)).toSorted()).toEqual([".env", "certs/b", "node_modules/x/i.js"]);
});
