import { join } from "node:path";
import { expect, test } from "vitest";
import { parseRedisUrl } from "../../remote/redis.ts";
import { withoutPasswords } from "../../remote/environment.ts";
import { start } from "../../rig/cluster.ts";
import { PACKAGE } from "../../rig/home.ts";
import { type Scene, calls, gate, until, wait } from "../../rig/scene.ts";
import { remote, stage } from "./stage.ts";

// These only parse: nothing connects.
test.each(["redis.example:6379", "10.0.0.5", "0.0.0.0", "127.0.0.1.example", "localhost.example", "[::2]", "me@host"])(
  "%s is not on loopback, so it needs a password",
  (host) => expect(() => parseRedisUrl(`redis://${host}`)).toThrow(/needs a password/),
);

test.each([
  ["redis://LocalHost", { host: "localhost", port: 6379, db: 0, password: undefined }],
  ["redis://127.0.0.2:7000/3", { host: "127.0.0.2", port: 7000, db: 3 }],
  ["redis://[::1]/", { host: "::1", db: 0 }],
  ["rediss://me:p%40ss%@redis.example", { username: "me", password: "p@ss%", tls: {} }],
])("%s is read", (url, server) => expect(parseRedisUrl(url)).toMatchObject(server));

test.each(["hunter2", "http://:hunter2@localhost", "redis://:hunter2/x@host", "redis://localhost?password=hunter2"])(
  "%s is refused without being repeated",
  (url) => expect(() => parseRedisUrl(url)).toThrow(/^TEAM_REDIS_URL must be(?!.*hunter2)/),
);

test.each([
  ["to https://me:token@git.example/r.git failed", "to https://git.example/r.git failed"],
  ["https://token@git.example/a@b", "https://git.example/a@b"],
  ["ssh://git:word@git.example/r", "ssh://git@git.example/r"],
  ["ssh://git@git.example:22/a@b", "ssh://git@git.example:22/a@b"],
  ["git@git.example:r.git", "git@git.example:r.git"],
])("%s is shown as %s", (text, shown) => expect(withoutPasswords(text)).toBe(shown));

test("what is missing is named in the answer to the spawn, and by the worker as it starts", async () => {
  const { s, c } = await stage(
    { root: ({ turn }) => (turn === 0 ? calls(remote("a")) : "ok") },
    { start: false, workers: [] },
  );
  const refusal = async (env: Record<string, string>) => {
    const before = s.of("root").length;
    await s.launch({ env }).prompt("ROOT go");
    const { fresh } = await s.asked("root", before + 2);
    await s.pi.stop();
    return fresh;
  };
  const worker = async (args: string[], env = {}) => {
    const place = { cwd: s.home.cwd, env: { ...s.home.env, ...env } };
    const started = start(join(PACKAGE, "remote", "cli.js"), args, place);
    expect(await started.exited).toBeGreaterThan(0);
    return started.output;
  };
  const wrong = { TEAM_REDIS_URL: `redis://:hunter2@127.0.0.1:${c.port}` };
  expect(await refusal({ TEAM_REDIS_URL: "" })).toMatch(/^Remote agents need a Redis: set TEAM_REDIS_URL/);
  expect(await refusal(wrong)).toMatch(/^Cannot use the Redis at 127.0.0.1:\d+ (?!.*hunter2).*WRONGPASS/);
  expect(await refusal({ TEAM_GIT_REMOTE: "" })).toMatch(/^Remote agents need a git remote/);
  expect(await refusal({ TEAM_GIT_REMOTE: "nowhere" })).toMatch(/^Cannot use the git remote .*nowhere/);
  await c.addWorker(s.model, { env: { TEAM_REDIS_URL: `${c.url}/1` } });
  expect(await refusal({})).toMatch(/^No worker is connected.*npx pi-supervisor-tree worker/);
  expect(await worker(["worker", "--concurrency", "0"])).toMatch(/^--concurrency takes a whole number/);
  expect(await worker(["work"])).toMatch(/^Usage/);
  expect(await worker(["worker"], wrong)).toMatch(/^Cannot use the Redis (?!.*hunter2).*WRONGPASS.*\n$/);
  expect(await worker(["worker"], { PI_CODING_AGENT_DIR: c.dir })).toMatch(/^pi has no model credentials/);
  c.redis("config", "set", "requirepass", "");
  expect(await worker(["worker"], wrong)).toMatch(/^The Redis at .* lets anyone in/);
  await c.killRedis();
  expect(await refusal({})).toMatch(/^Cannot use the Redis at .*ECONNREFUSED/);
  expect(s.git("for-each-ref", "refs/pi-agent")).toBe("");
});

async function listed(s: Scene, pattern: RegExp) {
  await until(`a listing with ${pattern}`, async () => {
    const before = s.of("root").length;
    await s.pi.prompt("LIST");
    return pattern.test((await s.asked("root", before + 2)).fresh);
  });
}

test("a queued agent says why it waits, keeps its timeout, and can be stopped", async () => {
  const finish = gate();
  const { s, c, workerOf } = await stage(
    {
      root: ({ turn, fresh }) => {
        if (turn === 0) return calls(remote("a"));
        if (fresh === "MORE") return calls(remote("b", { timeout: 8 }), remote("c"));
        if (fresh === "STOP") return calls(["terminate_agent", { ids: ["c"] }]);
        return { ...(fresh === "LIST" ? calls(["list_agent", {}]) : { text: "ok" }), delay: 100 };
      },
      a: [finish.hold("RESULT-a.")],
    },
    {
      start: false,
      workers: [{ concurrency: 1, env: { TEAM_GIT_REMOTE: "private" } }],
      env: { TEAM_GIT_REMOTE: "private" },
    },
  );
  s.git("remote", "add", "private", c.remote);
  await s.launch().prompt("ROOT go");
  await s.asked("a");
  await s.pi.prompt("MORE");
  await s.told("agent-3");
  const timeoutAt = Date.now() + 9000;
  await listed(s, /b \(agent-2\) · queued: the worker is busy/);
  await s.pi.prompt("STOP");
  await s.told('name="c" status="stopped"');
  (await workerOf("a")).child.kill("SIGTERM");
  await listed(s, /b \(agent-2\) · queued: no worker is connected/);
  await c.killRedis();
  await listed(s, /b \(agent-2\) · queued: the Redis at .* does not answer/);
  await c.startRedis();
  await until("its timeout to be past", () => Date.now() > timeoutAt);
  await c.addWorker(s.model);
  finish.open();
  await s.told("RESULT-b.");
  await s.told("RESULT-a.");
  expect(s.of("c")).toEqual([]);
});

test("a model that the worker lacks, and a remote that it cannot read, are reported with its name", async () => {
  const { s, c } = await stage(
    { root: [calls(remote("a", { model: "rig/mini" }), wait("a")), "ok", calls(remote("b"), wait("b"))] },
    { workers: [{ models: ["main"] }] },
  );
  await s.asked("root", 2);
  expect(s.heard()).toMatch(/On the worker \S+: pi knows no model "rig\/mini"/);
  c.workers[0]?.child.kill("SIGTERM");
  await c.addWorker(s.model, { env: { TEAM_GIT_REMOTE: join(c.dir, "nowhere") } });
  await s.pi.prompt("again");
  await s.told('name="b" status="failed"', 90_000);
  expect(s.heard()).toMatch(/The worker \S+ could not get the code: .*nowhere/);
  await until("keys and refs to go", () => c.litter().length === 0);
});
