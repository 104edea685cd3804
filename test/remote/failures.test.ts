import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PREFIX, QUEUE } from "../../remote/protocol.ts";
import { type Scene, bash, calls, count, create, gate, sleep, until, wait } from "../../rig/scene.ts";
import { applyCommandIn, remote, stage } from "./stage.ts";

const env = { TEAM_LEASE_SECONDS: "4" };
const ONCE = { ".pi/agent/agents/once.md": "---\nmax_restarts: 0\nspawning: true\n---\nWork." };
const asleep = (s: Scene, command: string) =>
  until(command, () => s.running(command).some((each) => each.command === command));

test("a killed worker's agent resumes on another, with the files that its transcript describes", async () => {
  const { s, c, workerOf } = await stage(
    {
      root: [calls(remote("a"), wait("a"))],
      a: [
        calls(bash("echo SAVED > saved.txt; pwd")),
        calls(bash("echo LOST > lost.txt; sleep 421")),
        calls(bash("ls; pwd")),
      ],
    },
    { env },
  );
  await asleep(s, "sleep 421");
  const first = await workerOf("a");
  first.child.kill("SIGKILL");
  await s.told("RESULT-a.");
  const second = await workerOf("a", "resumes");
  const [, , resumed, last] = s.of("a");
  expect([second === first, resumed?.turn]).toEqual([false, 2]);
  expect(resumed?.fresh).toContain("interrupted");
  expect(last?.fresh).toMatch(RegExp(`^saved.txt\n${second.home.root}`));
  expect(last?.heard).not.toContain(first.home.root);
  expect(s.running("sleep 421")).toEqual([]);
  await until("keys and refs to go", () => c.litter().length === 0);
});

test("a frozen worker that thaws can write nothing", async () => {
  const [frozen, replaced] = [gate(), gate()];
  const { s, c, workerOf } = await stage(
    {
      root: [calls(remote("a"), wait("a"))],
      a: [
        calls(bash("echo ONE > log.txt; (sleep 3; echo STALE > stale.txt) >/dev/null 2>&1 &")),
        frozen.hold({ ...calls(bash("echo ZOMBIE >> log.txt")), text: "ZOMBIE" }),
        calls(bash("echo TWO >> log.txt")),
        replaced.hold("FINAL"),
      ],
    },
    { env },
  );
  await s.asked("a", 2);
  const first = await workerOf("a");
  first.child.kill("SIGSTOP");
  frozen.open();
  await s.asked("a", 4);
  const refs = () => c.litter().filter((line) => line.includes("refs/"));
  const before = refs();
  first.child.kill("SIGCONT");
  await until("the thawed worker to give up", () => first.output.includes("ended"));
  expect([refs(), before.length]).toEqual([before, 1]);
  expect(c.redis("keys", "pi-agents:run:*")).toHaveLength(2);
  replaced.open();
  await s.told("FINAL");
  execSync(applyCommandIn(s.heard()));
  expect([readFileSync(s.path("log.txt"), "utf8"), existsSync(s.path("stale.txt"))]).toEqual(["ONE\nTWO\n", false]);
  expect(s.of("a")).toHaveLength(4);
  expect(s.heard()).not.toContain("ZOMBIE");
  await until("keys and refs to go", () => c.litter().length === 0);
});

test.each([
  ["is back at once", 0, "30"],
  ["is away for longer than the lease", 6000, "4"],
])("no result and no queued agent is lost when Redis loses all its data and %s", async (_, awayMs, lease) => {
  const down = gate();
  const { s, c } = await stage(
    {
      root: [calls(remote("a"), remote("b"), wait("a", "b"))],
      "*": ({ turn, who }) => (turn === 0 ? calls(bash(`echo x > ${who}.txt`)) : down.hold(`RESULT-${who}.`)()),
    },
    { env: { TEAM_LEASE_SECONDS: lease }, workers: [{ concurrency: 1 }] },
  );
  await until(
    "one to run and one to be queued",
    () => s.children().length === 2 && c.redis("llen", `${PREFIX}:${QUEUE}:wait`)[0] === "1",
  );
  await c.killRedis();
  down.open();
  await sleep(awayMs);
  await c.startRedis();
  await s.told("RESULT-b.");
  expect(["RESULT-a.", "RESULT-b.", "NOT APPLIED"].map((text) => count(s.heard(), text))).toEqual([1, 1, 2]);
  expect([s.of("a").length, s.of("b").length]).toEqual([2, 2]);
  await expect.poll(async () => (await s.cost()) - s.model.spent(), { timeout: 10_000 }).toBeCloseTo(0);
  await until("keys and refs to go", () => c.litter().length === 0);
});

test("a worker that loses the root stops spending, and the reopened session resumes its agents", async () => {
  const { s, c } = await stage(
    {
      root: [calls(remote("a"), remote("b")), "ok", calls(wait("a"), ["terminate_agent", { ids: ["b"] }])],
      a: [
        calls(bash("echo KEPT > kept.txt")),
        { text: "x".repeat(5000), chunks: 5000, gap: 50 },
        calls(bash("cat kept.txt")),
      ],
      b: [calls(bash("sleep 431"))],
    },
    { env },
  );
  await Promise.all([s.asked("a", 2), s.asked("root", 2), asleep(s, "sleep 431")]);
  await s.pi.stop("SIGKILL");
  await until("the stream and the command to end", () => s.of("a")[1]?.closedAt && !s.running("sleep 431").length);
  await until("the keys to expire", () => c.redis("keys", "pi-agents:run:*").length === 0);
  expect(s.children()).toHaveLength(3);

  await s.launch({ args: ["--mode", "rpc", "-c"] }).prompt("again");
  await s.told("RESULT-a.");
  expect(s.of("a")[3]?.fresh).toBe("KEPT\n");
  await until("keys and refs to go", () => c.litter().length === 0);
});

test("a root that was suspended for longer than the lease costs its agent no restart", async () => {
  const { s, workerOf } = await stage(
    {
      root: [calls(remote("a", { agent: "once" }), wait("a"))],
      a: [calls(bash("echo KEPT > kept.txt")), calls(bash("sleep 451")), calls(bash("cat kept.txt"))],
    },
    { env, files: ONCE, workers: [{}] },
  );
  await asleep(s, "sleep 451");
  s.pi.child.kill("SIGSTOP");
  const worker = await workerOf("a");
  await until("the worker to give up", () => worker.output.includes("ended"));
  await sleep(2000);
  s.pi.child.kill("SIGCONT");
  await s.told("RESULT-a.");
  expect(s.of("a").at(-1)?.fresh).toBe("KEPT\n");
});

test("SIGTERM drains: running agents finish, waiting ones move at no cost, and no new one is taken", async () => {
  const finish = gate();
  const { s, c, workerOf } = await stage(
    {
      root: [calls(remote("a", { agent: "once" }), wait("a"))],
      a: [calls(create("b"), wait("b")), ({ heard }) => (heard.includes("RESULT-b.") ? "RESULT-a." : calls(wait("b")))],
      b: [finish.hold(calls(bash("true")))],
    },
    {
      workers: [{ concurrency: 3 }],
      files: ONCE,
    },
  );
  await s.asked("b");
  const first = await workerOf("a");
  first.child.kill("SIGTERM");
  await until("the parent to be handed back", () => /a \(agent-1\) ended/.test(first.output));
  const second = await c.addWorker(s.model);
  expect([await workerOf("a", "resumes"), first.child.exitCode]).toEqual([second, null]);
  finish.open();
  expect(await first.exited).toBe(0);
  expect(first.output).toContain("b (agent-2) ended: finished");
  await s.told("RESULT-a.");
  expect(count(s.of("a").at(-1)?.heard ?? "", "RESULT-b.")).toBe(1);
});

test("pi -p waits for a remote agent, and exits with nothing left behind", async () => {
  const { s, c } = await stage(
    { root: [calls(remote("a")), "waiting", ({ fresh }) => (fresh.includes("RESULT-a.") ? "HEARD" : "no")] },
    { start: false, workers: [{}] },
  );
  const pi = s.launch({ args: ["-p", "ROOT go"] });
  expect([await pi.finished, pi.stdout.trim(), pi.stderr]).toEqual([0, "HEARD", ""]);
  await until("keys and refs to go", () => c.litter().length === 0, 10_000);
});
