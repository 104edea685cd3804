// What keeps an agent in its worktree with every runner, through real pi.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  type Scene,
  type SceneOptions,
  type Scripts,
  bash,
  calls,
  create,
  scene,
  until,
  wait,
} from "../../rig/scene.ts";
import { delegate, put, reported } from "../../rig/talk.ts";

export const hasSandbox =
  process.platform === "darwin" || spawnSync("bwrap", ["--dev-bind", "/", "/", "true"]).status === 0;

export const FILES = {
  ".gitconfig": "[user]\nname = Me\nemail = me@example.invalid\n",
  "project/a.txt": "a\n",
  "project/src/b.txt": "b\n",
  "project/.gitignore": "node_modules/\n.env\nbuilt\n",
  "project/node_modules/dep/index.js": "DEPENDENCY\n",
  "project/.env": "PORT=4217\n",
};

export const read = (s: Scene, name: string) => (existsSync(s.path(name)) ? readFileSync(s.path(name), "utf8") : null);

export function apply(s: Scene, result: string) {
  const command = /To apply them, run: (.*)/.exec(result)[1];
  expect(spawnSync("sh", ["-c", command], { ...s.home, encoding: "utf8" })).toMatchObject({ status: 0 });
}

type Prepare = (s: Scene) => unknown;

/** The scripts are written once the checkout's path is known. */
export async function play(write: (checkout: string) => Scripts, options: SceneOptions = {}, prepare?: Prepare) {
  const scripts = {};
  const s = await scene(scripts, { ...options, files: { ...FILES, ...options.files }, git: true, start: false });
  Object.assign(scripts, write(s.home.cwd));
  await prepare?.(s);
  await s.launch().prompt("ROOT go");
  return s;
}

export function confinementContract(runner: string, setUp?: Prepare) {
  const isolated = delegate("a", { worktree: true, runner });

  test(`${runner}: paths and commands that name the checkout reach the worktree, and other writes are reported`, async () => {
    const s = await play(
      (checkout) => ({
        root: delegate("a", { worktree: true, runner, output: `${checkout}/report.md` }),
        a: [
          calls(put(`${checkout}/new.txt`, "NEW\n"), put(`${checkout}/../elsewhere.txt`), put(`${checkout}/report.md`)),
          calls(["edit", { path: `${checkout}/a.txt`, edits: [{ oldText: "a", newText: "EDITED" }] }]),
          calls(bash(`cd ${checkout}/src && echo SHELL > b.txt`)),
          calls(["read", { path: `${checkout}/a.txt` }], ["read", { path: `${checkout}/src/b.txt` }]),
        ],
      }),
      { files: { "project/AGENTS.md": "Keep it small." } },
      setUp,
    );
    const result = await reported(s, "a");
    expect(s.git("status", "--porcelain")).toBe("");
    expect(s.of("a")[4].results).toEqual([expect.stringContaining("EDITED"), expect.stringContaining("SHELL")]);
    expect(s.of("a")[0].system).toMatch(/You work in a git worktree[^]*path="AGENTS\.md">\nKeep it small/);
    expect(s.of("a")[0].system).not.toContain(s.home.cwd);
    expect(result).toContain('status="done"');
    expect(result).toContain(join(s.home.root, "elsewhere.txt"));
    apply(s, result);
    const names = ["new.txt", "a.txt", "src/b.txt", "report.md"];
    expect(names.map((name) => read(s, name))).toEqual(["NEW\n", "EDITED\n", "SHELL\n", "text"]);
  });

  test.runIf(hasSandbox)(`${runner}: the shell cannot write the checkout, and works as before otherwise`, async () => {
    const s = await play(
      (checkout) => {
        const computed = `d=${checkout.slice(0, -2)}; d=\${d}ct;`;
        const jobs = "sleep 301 & setsid sleep 302 & env -i HOME=$HOME sleep 303 &";
        const a = [
          calls(bash(`${computed} echo x > $d/a.txt; rm -rf $d/src; touch $d/.git/hooks/x; git -C $d stash list`)),
          calls(bash(`{ ${jobs} } >/dev/null 2>&1; echo $! > ~/job; echo "it's $((1 + 1))"; exit 7`)),
          calls(
            bash(
              "kill -0 $(cat ~/job) && echo b > a.txt && git -c user.name=A -c user.email=a@a commit -qam a && echo FINE",
            ),
          ),
        ];
        return { root: isolated, a };
      },
      {},
      setUp,
    );
    await reported(s, "a");
    expect(s.of("a")[2].fresh).toMatch(/it's 2[^]*code 7/);
    expect(s.of("a")[3].fresh).toContain("FINE");
    expect([s.git("status", "--porcelain"), read(s, ".git/hooks/x")]).toEqual(["", null]);
    await until("its jobs to be killed", () => s.running("sleep 30").length === 0);
  });

  test(`${runner}: the setup runs before the agent, and fails it with its output`, async () => {
    const worktreeSetup = 'if [ -e ~/once ]; then echo "NO NETWORK" >&2; exit 3; fi; touch ~/once; echo BUILT > built';
    const root = [...isolated, ...delegate("b", { worktree: true, runner })];
    const s = await play(
      () => ({ root, a: [calls(bash("cat built"))] }),
      { settings: { agentTree: { worktreeSetup } } },
      setUp,
    );
    expect(await reported(s, "b")).toMatch(/status="failed"[^]*worktreeSetup failed with exit code 3[^]*NO NETWORK/);
    expect([s.of("a")[1].results, s.of("b"), read(s, "built")]).toEqual([["BUILT\n"], [], null]);
  });

  test(`${runner}: what the setup wrote is not the agent's work, and a continued child's ignored files are`, async () => {
    const worktreeSetup = "echo made > made; echo set up > a.txt; echo 'lib/' >> .gitignore";
    const again = ["message_agent", { id: "k", message: "again" }];
    const child = [calls(create("k")), calls(wait("k")), calls(again), calls(wait("k"))];
    const s = await play(
      () => ({
        root: isolated,
        a: runner === "remote" ? [calls(put("lib/one", "1"), put("lib/two", "2"))] : child,
        k: [calls(put("lib/one", "1")), "Done.", calls(put("lib/two", "2")), "Done."],
      }),
      { settings: { agentTree: { worktreeSetup } } },
      setUp,
    );
    apply(s, await reported(s, "a"));
    expect(s.git("status", "--porcelain", "-uall")).toBe("?? lib/one\n?? lib/two\n");
  });
}
