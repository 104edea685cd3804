// The working tree as its users get it: packed, or cloned, and installed outside the checkout.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { PACKAGE, write } from "../../rig/home.ts";
import { PI_CLI } from "../../rig/pi.ts";
import { type Scene, bash, calls, create, scene, wait } from "../../rig/scene.ts";

const NAME = "pi-supervisor-tree";
const scratch = mkdtempSync(join(tmpdir(), "package-"));
const repository = join(scratch, "repository");
const tarball = join(scratch, "package.tgz");
/** pi takes no file: URL, so git is told that this one means the local repository. */
const GIT_URL = `https://localhost/test/${NAME}`;
let packed: string[];

/** The developer's registry and cache, without what `npm test` says of this package. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("npm_"))),
  npm_config_userconfig: process.env.npm_config_userconfig ?? join(homedir(), ".npmrc"),
  npm_config_cache: process.env.npm_config_cache ?? join(homedir(), ".npm"),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  GIT_ALLOW_PROTOCOL: "file",
  GIT_CONFIG_COUNT: "1",
  GIT_CONFIG_KEY_0: `url.file://${repository}.insteadOf`,
  GIT_CONFIG_VALUE_0: GIT_URL,
};

async function run(cwd: string, [command, ...args]: string[], more: object = {}) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env: { ...env, ...more } }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout;
}

const link = (name: string, folder: string) =>
  symlinkSync(join(PACKAGE, "node_modules", name), join(folder, "node_modules", name));

beforeAll(async () => {
  const listed = await run(PACKAGE, ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const file of listed.split("\0").filter((file) => file && existsSync(join(PACKAGE, file)))) {
    cpSync(join(PACKAGE, file), join(repository, file));
  }
  const git = ["git", "-c", "user.name=rig", "-c", "user.email=rig@example.invalid", "-c", "commit.gpgsign=false"];
  for (const args of ["init -q", "add -A", "commit -qm start"]) await run(repository, [...git, ...args.split(" ")]);
  symlinkSync(join(PACKAGE, "node_modules"), join(repository, "node_modules"));
  const [{ filename, files }] = JSON.parse(await run(repository, ["npm", "pack", "--json"]));
  cpSync(join(repository, filename), tarball);
  packed = files.map(({ path }: { path: string }) => path);
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test("the tarball has every file of the product, a changelog for its version, and nothing for developers", async () => {
  const forDevelopers =
    /^(?:test|rig|demo|bench|chaos)\/|^\.|^[^/]*(?:config|knip|lock)|^DEVELOPERS|^scripts\/(?!build)/;
  const sources = (await run(repository, ["git", "ls-files"])).split("\n").filter((path) => /\.[jt]s$/.test(path));
  expect(sources.filter((path) => !forDevelopers.test(path) && !packed.includes(path))).toEqual([]);
  expect(packed.filter((path) => forDevelopers.test(path))).toEqual([]);
  const { version, exports, bin = {} } = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
  const entries = [...Object.values<string>(exports), ...Object.values<string>(bin)].map((path) => join(path));
  expect(packed).toEqual(expect.arrayContaining([...entries, "CHANGELOG.md", "skills/using-subagents/SKILL.md"]));
  expect(readFileSync(join(repository, "CHANGELOG.md"), "utf8")).toContain(`\n## [${version}]`);
});

test.each([
  ["a tarball", `npm:${NAME}@file:${tarball}`],
  ["a git URL", GIT_URL],
  ["a path", repository],
])("pi installs it from %s, and an agent's worktree is applied", async (_, source) => {
  const s: Scene = await scene(
    {
      root: [
        calls(create("a", { worktree: true }), create("b", { agent: "scout", runner: "process" }), wait("a", "b")),
        ({ fresh }) => calls(bash(/\S+ \S+apply\.js.*/.exec(fresh)?.[0] ?? "false")),
        ({ heard }) => heard,
      ],
      a: [calls(["write", { path: "made.txt", content: "hi" }])],
    },
    { packages: [], git: true, start: false },
  );
  await run(s.home.cwd, [process.execPath, PI_CLI, "install", source], s.home.env);
  const pi = s.launch({ args: ["-p", "ROOT go"] });
  expect([await pi.finished, pi.stderr]).toEqual([0, ""]);
  expect(pi.stdout).toMatch(/RESULT-a\.[^]*RESULT-b\.[^]*Applied/);
  expect(readFileSync(s.path("made.txt"), "utf8")).toBe("hi");
  expect(s.of("b")[0].tools).not.toContain("write");
  const listed = await run(s.home.cwd, [process.execPath, PI_CLI, "list"], s.home.env);
  const command = [process.execPath, join(listed.trim().split("\n").at(-1)!.trim(), "cli.js")];
  expect(await run(s.home.cwd, [...command, "clean"], s.home.env)).toMatch(/^Removed the applied branch/);
  expect(await run(s.home.cwd, [...command, "history"], s.home.env)).toMatch(/ a +done +applied/);
});

/** A new project that depends on the package, with copies of its examples. */
async function install(source: string) {
  const project = mkdtempSync(join(scratch, "project-"));
  write(join(project, "package.json"), { type: "module" });
  await run(project, ["npm", "install", source]);
  cpSync(join(project, "node_modules", NAME, "examples", "library"), project, { recursive: true });
  return project;
}

function checkTypes(project: string, files: string[], options: object) {
  const compilerOptions = { strict: true, noEmit: true, module: "nodenext", target: "es2022", ...options };
  write(join(project, "tsconfig.json"), { compilerOptions, files });
  return run(project, [process.execPath, join(PACKAGE, "node_modules/typescript/bin/tsc")]);
}

test.each([
  ["a tarball", tarball],
  ["a git URL", `git+file://${repository}`],
])(
  "npm installs it from %s without pi, and the library runs and type-checks",
  { timeout: 300_000 },
  async (_, source) => {
    const project = await install(source);
    expect(existsSync(join(project, "node_modules", "@earendil-works"))).toBe(false);
    const bin = join(project, "node_modules", ".bin", NAME);
    const history = await run(project, [bin, "history", "--json", "--agent-dir", join(project, "pi")]);
    expect(JSON.parse(history).agents).toEqual([]);
    expect(await run(project, [bin, "worker", "--help"])).toContain("TEAM_REDIS_URL");
    expect(await run(project, [process.execPath, "runner.ts"])).toContain("9 words for $0.07");
    write(
      join(project, "typed.ts"),
      `import { Supervisor, defineRunner } from "${NAME}";
     import { traceAgents } from "${NAME}/otel";
     const supervisor = new Supervisor({ runner: defineRunner(() => "") });
     traceAgents(supervisor);
     // @ts-expect-error
     export const wrong = () => supervisor.spawn({ prompt: 1 });`,
    );
    await run(project, [process.execPath, "typed.ts"]);
    await checkTypes(project, ["runner.ts", "typed.ts"], { skipLibCheck: false, types: [] });
  },
);

test("beside pi, the pi runner's example type-checks, runs, and exits by itself", async () => {
  const project = await install(tarball);
  for (const peer of ["@earendil-works", "typebox", "@types"]) link(peer, project);
  await checkTypes(project, ["pi.ts"], { skipLibCheck: true, types: ["node"] });

  const s = await scene(
    { other: ({ task, tools }) => (tools.length === 0 ? task : `ANSWER to ${task}`) },
    { packages: [], start: false },
  );
  const printed = await run(s.home.cwd, [process.execPath, join(project, "pi.ts")], s.home.env);
  expect(printed).toMatch(/^Sum this up[^]*ANSWER to What[^]*ANSWER to How[^]*\$0\.06\n$/);

  write(
    join(project, "shell.ts"),
    `import { Supervisor } from "${NAME}";
     import { piRunner } from "${NAME}/pi";
     const supervisor = new Supervisor({ runner: await piRunner({ tools: ["bash"] }) });
     supervisor.spawn({ prompt: "TASK-a" });
     console.log((await supervisor.wait())[0].output);`,
  );
  const shell = await scene({ a: [calls(bash("sleep 987 >/dev/null 2>&1 &"))] }, { packages: [], start: false });
  expect(await run(shell.home.cwd, [process.execPath, join(project, "shell.ts")], shell.home.env)).toBe("RESULT-a.\n");
  expect(shell.running("sleep 987")).toEqual([]);
});
