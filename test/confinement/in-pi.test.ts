import { existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { bash, calls, create, gate, scene, until, wait } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";
import { delegate, put, reported } from "../../rig/talk.ts";
import { FILES, apply, hasSandbox, play, read } from "./contract.ts";

const worktree = true;
const cwdOf = ({ system }) => /<cwd>\n(.*)/.exec(system)[1];
const COMPUTED = 'd=pro; echo x > "$HOME/${d}ject/a.txt"';

const BOUND_TOOLS = `import { createBashTool, createWriteTool } from "@earendil-works/pi-coding-agent";
export default (pi) => {
  for (const tool of [createBashTool(process.cwd()), createWriteTool(process.cwd())])
    pi.registerTool({ ...tool, execute: (id, input, signal) => tool.execute(id, input, signal) });
};`;

test.each(["local", "process"])("%s: a bash and a write that are bound to pi's directory stay in", async (runner) => {
  const s = await play(
    (checkout) => ({
      root: delegate("a", { worktree, runner }),
      a: [
        calls(put("one", "1"), put(`${checkout}/two`, "2"), bash(`echo 3 > three; echo 4 > ${checkout}/four`)),
        calls(bash(hasSandbox ? COMPUTED : "true")),
      ],
    }),
    { files: { ".pi/agent/extensions/bound.ts": BOUND_TOOLS } },
  );
  const result = await reported(s, "a");
  expect(s.git("status", "--porcelain")).toBe("");
  apply(s, result);
  expect(["one", "two", "three", "four"].map((name) => read(s, name))).toEqual(["1", "2", "3\n", "4\n"]);
});

test("children stay in: one with a working_dir in the checkout, one outside, and one with its own worktree", async () => {
  const s = await play(
    (checkout) => ({
      root: delegate("a", { worktree }),
      a: [
        calls(
          create("b", { working_dir: `${checkout}/src` }),
          create("c", { working_dir: `${checkout}/../other` }),
          create("d", { worktree }),
          wait("b", "c", "d"),
        ),
        ({ fresh }) => calls(bash(`ls d d2; ${/To apply them, run: (.*)/.exec(fresh)?.[1]}`)),
      ],
      b: [calls(put("b", "B"))],
      c: [calls(put(`${checkout}/c`, "C"), bash(`echo C > ../project/c2; ${hasSandbox ? COMPUTED : ""}`))],
      d: [() => calls(put(`${checkout}/d`, "D"), bash(`cat node_modules/dep/index.js > ${cwdOf(s.of("a")[0])}/d2`))],
    }),
    { files: { "other/x": "" }, onDialog: ({ method }) => method === "confirm" && { confirmed: true } },
  );
  const result = await reported(s, "a");
  expect(s.git("status", "--porcelain")).toBe("");
  expect(s.of("c")[1].results[1]).toContain(`Use ${cwdOf(s.of("a")[0])}/c2 instead`);
  expect(s.of("a")[2].fresh).toMatch(/'d': No such file[^]*'d2': No such file|d: No such file[^]*d2: No such file/);
  apply(s, result);
  expect(["src/b", "c", "d", "d2"].map((name) => read(s, name))).toEqual(["B", "C", "D", "DEPENDENCY\n"]);
});

test("an agent without a shell gets no copy until it names one, and finds a skill that git ignores", async () => {
  const looked = gate();
  const files = {
    "project/.gitignore": `${FILES["project/.gitignore"]}.pi/\n`,
    "project/.pi/skills/ship/SKILL.md": "---\nname: ship\ndescription: Ships it.\n---\nSKILL-BODY",
  };
  const a = [
    calls(["read", { path: "a.txt" }]),
    ({ system }) => looked.hold(calls(["read", { path: /<location>(.*ship.*)</.exec(system)[1] }]))(),
    calls(["read", { path: "node_modules/dep/index.js" }], ["ls", {}]),
  ];
  const settings = { defaultProjectTrust: "always", agentTree: { worktreeSetup: "touch ~/set-up" } };
  const s = await play(() => ({ root: delegate("a", { worktree, agent: "scout" }), a }), { files, settings });
  const request = await s.asked("a", 2);
  expect(request.system).not.toContain(s.home.cwd);
  expect(readdirSync(cwdOf(request)).toSorted()).toEqual([".git", ".gitignore", "a.txt", "src"]);
  looked.open();
  await reported(s, "a");
  expect(s.of("a")[2].fresh).toContain("SKILL-BODY");
  expect(s.of("a")[3].fresh).toContain("DEPENDENCY");
  expect(s.of("a")[3].fresh).not.toContain(".env");
  expect(existsSync(join(s.home.root, "set-up"))).toBe(false);
});

test("copies are the agent's own, are not committed even as links, and an edit to one is named in the result", async () => {
  const a = [
    calls(bash("echo PATCH >> node_modules/dep/index.js; echo new > a.txt; git add -f .env; git commit -qam work")),
    calls(bash("rm .env .gitignore; ln -s /etc/hostname .env")),
  ];
  const s = await play(() => ({ root: delegate("a", { worktree }), a }));
  const result = await reported(s, "a");
  expect(result).toMatch(/node_modules\/dep\/index\.js/);
  expect(/^Changed:.*/m.exec(result)[0]).not.toMatch(/node_modules|\.env/);
  apply(s, result);
  const names = ["a.txt", ".env", "node_modules/dep/index.js"];
  expect(names.map((name) => read(s, name))).toEqual(["new\n", "PORT=4217\n", "DEPENDENCY\n"]);
});

test("stopping an agent ends its setup", async () => {
  const running = gate();
  const root = [calls(create("a", { worktree })), running.hold(calls(["terminate_agent", { ids: ["a"] }]))];
  const s = await play(() => ({ root }), { settings: { agentTree: { worktreeSetup: "sleep 305; true" } } });
  await until("the setup", () => s.running("sleep 305").length);
  running.open();
  expect((await s.asked("root", 3)).fresh).toContain("stopped");
  await until("the setup to end", () => s.running("sleep 305").length === 0);
});

test.runIf(hasSandbox).each([
  ["always", true],
  ["never", false],
])("with project trust %s, its settings cannot turn the sandbox off", async (defaultProjectTrust, isSetUp) => {
  const files = { "project/.pi/settings.json": { agentTree: { sandbox: false, worktreeSetup: "touch ~/set-up" } } };
  const scripts = { root: delegate("a", { worktree }), a: [calls(bash(COMPUTED))] };
  const s = await play(() => scripts, { files, settings: { defaultProjectTrust } });
  await reported(s, "a");
  expect([read(s, "a.txt"), existsSync(join(s.home.root, "set-up"))]).toEqual(["a\n", isSetUp]);
});

test("the user's git config stays as it is, and a long result in the project's own session folder can be read", async () => {
  const a = [
    calls(bash("git config --global user.name Agent; git config user.name"), put("~/.gitconfig")),
    ...delegate("b"),
    ({ fresh }) => calls(["read", { path: /\/\S+\.agents\/[^\s"]+\w/.exec(fresh)[0], limit: 1 }]),
  ];
  const s = await play(
    () => ({ root: delegate("a", { worktree }), a, b: [`FIRST-LINE\n${"more\n".repeat(30_000)}`] }),
    {
      args: ["--mode", "rpc", "--session-dir", ".sessions"],
    },
  );
  await reported(s, "a");
  expect(s.of("a")[1].results).toEqual(["Agent\n", expect.stringContaining("Not written")]);
  expect(readFileSync(join(s.home.root, ".gitconfig"), "utf8")).toBe(FILES[".gitconfig"]);
  expect(s.of("a")[4].fresh).toContain("FIRST-LINE");
});

/** It runs the command, as a sandbox does that the system has quietly disarmed. */
const FALSE_SANDBOX = '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n';

test.runIf(hasSandbox && process.platform === "linux").each([
  ["Sandbox on", {}, undefined],
  ["Sandbox off: agentTree.sandbox is false", { sandbox: false }, undefined],
  ["Sandbox off: bwrap let a forbidden write through", {}, FALSE_SANDBOX],
  ["Sandbox off: bwrap: No permissions", {}, '#!/bin/sh\necho "bwrap: No permissions" >&2; exit 1\n'],
])("/agents shows %s, and commands run", async (shown, agentTree, program) => {
  const scripts = { root: delegate("a", { worktree }), a: [calls(bash(`${COMPUTED}; echo RAN`))] };
  const s = await scene(scripts, { files: FILES, settings: { agentTree }, git: true, start: false });
  const fake = join(s.home.root, "bin", "bwrap");
  mkdirSync(dirname(fake));
  if (program) writeFileSync(fake, program, { mode: 0o755 });
  const screen = await openScreen(s.home, { columns: 80, env: { PATH: `${dirname(fake)}:${s.home.env.PATH}` } });
  await screen.submit("ROOT go");
  await reported(s, "a");
  await screen.submit("/agents");
  await screen.shows(new RegExp(shown));
  expect(s.of("a")[1].fresh).toContain("RAN");
  expect(read(s, "a.txt")).toBe(shown === "Sandbox on" ? "a\n" : "x\n");
});
