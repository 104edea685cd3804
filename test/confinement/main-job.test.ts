// The job that worktrees are for, on a monorepo that npm has installed, with the user's unfinished work in it.
import { spawnSync } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import { bash, calls, create, gate, wait } from "../../rig/scene.ts";
import { rested } from "../../rig/talk.ts";
import { play, read } from "./contract.ts";

const suite = (name, body) => `import assert from "node:assert/strict";
import { test } from "node:test";
import * as shop from "@shop/${name}";
test("${name}", () => { ${body} });\n`;

const PROJECT = {
  "package.json": {
    name: "shop",
    private: true,
    workspaces: ["packages/*"],
    scripts: { test: "node --env-file=.env --test" },
  },
  ".env": "TAX_PERCENT=20\n",
  "packages/prices/package.json": { name: "@shop/prices", version: "1.0.0", type: "module", main: "index.js" },
  "packages/prices/index.js": `export const withTax = (cents) => cents + Math.floor((cents * process.env.TAX_PERCENT) / 100);\n`,
  "packages/stock/package.json": { name: "@shop/stock", version: "1.0.0", type: "module", main: "index.js" },
  "packages/stock/index.js": `import { parse } from "yaml";\nexport const counts = (text) => Object.values(parse(text)).sort();\n`,
  "test/prices.test.mjs": suite("prices", "assert.equal(shop.withTax(999), 1199);"),
  "test/stock.test.mjs": suite("stock", String.raw`assert.deepEqual(shop.counts("nuts: 10\nbolts: 9"), [9, 10]);`),
};

test("two agents fix bugs in parallel worktrees, run the project's tests there, and both are applied", async () => {
  const npm = (s, ...args) => spawnSync("npm", args, { ...s.home, encoding: "utf8" });
  const together = gate();
  let ready = 0;
  const fixer = (checkout, name, oldText, newText) => {
    const runTests = calls(bash(`cd ${checkout} && npm test -- test/${name}.test.mjs`));
    const edit = calls(["edit", { path: `${checkout}/packages/${name}/index.js`, edits: [{ oldText, newText }] }]);
    // Neither edits before both have seen their test fail.
    return [runTests, () => (++ready === 2 && together.open(), together.hold(edit)()), runTests];
  };
  const applyBoth = ({ heard }) =>
    calls(...[...heard.matchAll(/To apply them, run: (.*)/g)].map(([, line]) => bash(line)));
  const s = await play(
    (checkout) => ({
      root: [
        calls(create("prices", { worktree: true }), create("stock", { worktree: true, runner: "process" })),
        calls(wait("prices", "stock")),
        applyBoth,
      ],
      prices: fixer(checkout, "prices", "Math.floor", "Math.round"),
      stock: fixer(checkout, "stock", "sort()", "sort((a, b) => a - b)"),
    }),
    { files: Object.fromEntries(Object.entries(PROJECT).map(([path, content]) => [`project/${path}`, content])) },
    (started) => {
      expect(npm(started, "install", "--offline", "--no-audit", "--no-package-lock").status).toBe(0);
      cpSync(join(PACKAGE, "node_modules/yaml"), started.path("node_modules/yaml"), {
        recursive: true,
        dereference: true,
      });
      writeFileSync(started.path("a.txt"), "STASHED\n");
      started.git("stash", "-q");
      writeFileSync(started.path("a.txt"), "UNFINISHED\n");
      expect(npm(started, "test").stdout).toMatch(/fail 2/);
    },
  );
  await rested(s);
  for (const name of ["prices", "stock"]) {
    expect(s.of(name)[1].fresh).toMatch(/fail 1[^]*AssertionError|AssertionError[^]*fail 1/);
    expect(s.of(name)[3].fresh).toMatch(/pass 1\n.*fail 0/);
  }
  expect(npm(s, "test").stdout).toMatch(/pass 2\n.*fail 0/);
  expect(s.git("status", "--porcelain")).toBe(" M a.txt\n M packages/prices/index.js\n M packages/stock/index.js\n");
  expect([read(s, "a.txt"), s.git("show", "stash@{0}:a.txt")]).toEqual(["UNFINISHED\n", "STASHED\n"]);
});
