import { execSync } from "node:child_process";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PASSWORD, start } from "../../rig/cluster.ts";
import { write } from "../../rig/home.ts";
import { bash, calls, create, until, wait } from "../../rig/scene.ts";
import { put, reported } from "../../rig/talk.ts";
import { applyCommandIn, remote, stage } from "./stage.ts";

const SKILL = (name: string) => `---\nname: ${name}\ndescription: About ${name}\n---\nBODY-${name}\n`;

test("a dirty checkout goes out, a branch comes back and applies, and nothing is left or leaked", async () => {
  const { s, c, workerOf } = await stage(
    {
      root: [calls(bash("env"), remote("a", { working_dir: "src", output: "out/report.md" }), wait("a"))],
      a: [
        calls(bash("cat tracked.txt untracked.txt; ls -A ..; echo PREFIX=$PREFIX; pwd")),
        calls(bash("env; tr '\\0' '\\n' < /proc/$PPID/environ")),
        ({ system }) => calls(["read", { path: /<location>(.*in-project.*)<\/location>/.exec(system)?.[1] }]),
        calls(bash("echo mine > c.txt; git add c.txt; git -c user.name=a -c user.email=a@b.invalid commit -qm OWN")),
        calls(bash("echo more >> tracked.txt; mkdir out; echo REPORT > out/report.md; git status --short")),
      ],
    },
    {
      start: false,
      args: ["--mode", "rpc", "--approve"],
      settings: { shellCommandPrefix: "export PREFIX=ROOT-SECRET" },
      files: {
        "project/src/tracked.txt": "old\n",
        "project/.gitignore": "out\n.env\n",
        "project/.env": "KEY",
        "project/.pi/skills/in-project/SKILL.md": SKILL("in-project"),
        ".pi/agent/skills/on-root/SKILL.md": SKILL("on-root"),
      },
      workers: [
        {
          settings: { shellCommandPrefix: "export PREFIX=WORKER" },
          files: { ".pi/agent/skills/on-worker/SKILL.md": SKILL("on-worker") },
        },
      ],
    },
  );
  write(s.path("src/tracked.txt"), "EDITED\n");
  write(s.path("src/untracked.txt"), "UNTRACKED\n");
  const status = s.git("status", "--porcelain");
  const env = { ...process.env, REDISCLI_AUTH: PASSWORD };
  const traffic = start("redis-cli", ["-p", `${c.port}`, "monitor"], { cwd: c.dir, env });
  onTestFinished(() => void traffic.child.kill());
  await s.launch().prompt("ROOT go");
  await s.told("RESULT-a.");

  const worker = await workerOf("a");
  const [first, listing, , skill, , changes] = s.of("a");
  expect(listing?.fresh).toMatch(/^EDITED\nUNTRACKED\n[^]*PREFIX=WORKER\n/);
  expect(listing?.fresh).not.toContain(".env");
  expect(listing?.fresh).toMatch(RegExp(`${worker.home.root}/.*/src\n`));
  expect(skill?.fresh).toContain("BODY-in-project");
  expect(["on-worker", "on-root"].map((name) => first?.system.includes(name))).toEqual([true, false]);
  expect(changes?.fresh).toBe(" M tracked.txt\n");

  expect(s.git("status", "--porcelain")).toBe(status);
  expect(s.git("log", "--all", "--format=%s")).toContain("OWN");
  expect(readFileSync(/result is in the file (.*)/.exec(s.heard())?.[1] ?? "", "utf8")).toBe("REPORT\n");
  execSync(applyCommandIn(s.heard()));
  expect(["tracked.txt", "c.txt"].map((name) => readFileSync(s.path(`src/${name}`), "utf8"))).toEqual([
    "EDITED\nmore\n",
    "mine\n",
  ]);

  await until("keys and refs to go", () => c.litter().length === 0, 10_000);
  await until("the checkout to go", () => !existsSync(dirname(listing?.fresh.trim().split("\n").at(-1) ?? "")));
  const sessions = join(s.home.agentDir, "sessions");
  const stored = readdirSync(sessions, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"));
  const told = s.of("root").map(({ body }) => JSON.stringify(body));
  expect([...stored, ...told, worker.output, s.pi.stderr].join()).not.toContain("s3cret");
  expect(JSON.stringify(s.of("a").at(-1)?.body)).not.toContain("s3cret");
  expect(traffic.output).toContain("TASK-a");
  expect(traffic.output).not.toMatch(/ROOT-SECRET|rig-key/);
});

test("a waiting parent leaves its place to its child, which starts from its files; it applies the child's branch", async () => {
  const { s, c } = await stage(
    {
      root: [calls(remote("a"), create("c", { worktree: true, after: ["a"] }), wait("c"))],
      a: [
        calls(bash("echo PARENT > a.txt")),
        calls(create("b", { runner: "local" }), wait("b")),
        ({ fresh }) => calls(bash(`${applyCommandIn(fresh)} && cat b.txt`)),
      ],
      b: [calls(bash("cat a.txt; echo CHILD > b.txt"))],
      c: [calls(bash("cat a.txt b.txt"))],
    },
    { workers: [{ concurrency: 1 }] },
  );
  await s.told("RESULT-c.", 90_000);
  expect(s.of("b")[1]?.fresh).toBe("PARENT\n");
  expect(c.workers[0]?.output).toMatch(/b \(agent-\d\) starts/);
  expect(s.of("a")[3]?.fresh).toMatch(RegExp(`^Applied .* to ${c.workers[0]?.home.root}[^]*\nCHILD\n`));
  expect(s.git("for-each-ref", "refs/pi-agent/applied")).toContain("pi-agent/b-");
  expect(s.of("c")[1]?.fresh).toBe("PARENT\nCHILD\n");
  await until("keys and refs to go", () => c.litter().length === 0, 10_000);
});

test("an agent that is stopped in a command keeps the files that the command had written", async () => {
  const { s } = await stage(
    {
      root: [
        calls(remote("a")),
        async () => {
          await until("the command", () => s.running("sleep 411").some(({ command }) => command === "sleep 411"));
          return calls(["terminate_agent", { ids: ["a"] }]);
        },
      ],
      a: [calls(bash("echo HALF > half.txt; sleep 411"))],
    },
    { workers: [{}] },
  );
  await s.told("NOT APPLIED");
  execSync(applyCommandIn(s.heard()));
  expect(readFileSync(s.path("half.txt"), "utf8")).toBe("HALF\n");
});

test("on a worker too, only the agent's changes come back: stashed, ignored and LFS ones, and a submodule's stay there", async () => {
  const work = [
    "git reset -q --hard HEAD~",
    "git -c protocol.file.allow=always submodule -q update --init",
    "echo INNER > lib/inner",
    "echo STASHED > stashed; git stash -qu",
    "echo ART > art.bin; ln -s /nowhere node_modules; mkdir out; echo BUILT > out/built",
  ];
  const { s } = await stage(
    {
      root: [calls(remote("a"), remote("b"), wait("a", "b"))],
      a: [calls(bash(work.join("; "))), calls(put("out/written", "WRITTEN\n"))],
      b: [calls(bash("echo blind >> art.bin"))],
    },
    { workers: [{}], start: false, files: { "project/.gitignore": "out/\nnode_modules/\n", "library/file": "" } },
  );
  const library = join(s.home.root, "library");
  for (const step of ["init", "add .", "commit -m start"]) s.git("-C", library, ...step.split(" "));
  s.git("-c", "protocol.file.allow=always", "submodule", "add", library, "lib");
  write(s.path("art.bin"), "OLD\n");
  for (const step of ["lfs install", "lfs track *.bin", "add .", "commit -m more"]) s.git(...step.split(" "));
  write(s.path("notes"), "MINE\n");
  await s.launch().prompt("ROOT go");
  const [result, blind] = [await reported(s, "a"), await reported(s, "b")];
  const run = (text: string) => execSync(applyCommandIn(text), { env: s.home.env, encoding: "utf8", stdio: "pipe" });
  expect(() => run(blind)).toThrow(/conflicts[^]*art\.bin/);
  expect(run(result)).toContain("committed: art.bin, out/written, stashed\n");
  const texts = ["art.bin", "out/written", "stashed", "notes"].map((name) => readFileSync(s.path(name), "utf8"));
  expect(texts.join("")).toBe("ART\nWRITTEN\nSTASHED\nMINE\n");
  expect(s.git("show", `${/pi-agent\/[\w-]+/.exec(result)?.[0]}:art.bin`)).toContain("oid sha256:");
  const kept = /in lib stays on the worker \S+ in (.*)/.exec(result)?.[1] ?? "";
  expect(readFileSync(join(kept, "lib", "inner"), "utf8")).toBe("INNER\n");
});
