import { once } from "node:events";
import { createServer } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect, parseRedisUrl } from "../../remote/redis.ts";
import { calls, wait } from "../../rig/scene.ts";
import { resultOf } from "../../rig/talk.ts";
import { remote, stage } from "./stage.ts";

test("rediss:// sends the host's name in the TLS handshake, but never an address", async () => {
  const names = new Set<string>();
  const SNICallback = (name: string, done: (error: Error) => void) => (names.add(name), done(new Error("No more.")));
  const server = createServer({ SNICallback });
  await once(server.listen(0, "localhost"), "listening");
  onTestFinished(() => void (server.close(), vi.unstubAllEnvs()));
  vi.stubEnv("TEAM_REDIS_URL", `rediss://localhost:${server.address().port}`);
  await expect(connect()).rejects.toThrow(/Cannot use the Redis/);
  expect([...names]).toEqual(["localhost"]);
  expect(parseRedisUrl("rediss://[::1]").tls).toEqual({});
});

test("a remote agent sits out a rate limit, or moves to its fallback", async () => {
  const { s } = await stage(
    {
      root: [calls(remote("a", { agent: "frail" }), wait()), calls(remote("b", { agent: "spare" }), wait())],
      "*": [{ status: 429, text: "Try again in 2s." }],
    },
    {
      workers: [{}],
      files: {
        ".pi/agent/agents/frail.md": "---\nmax_restarts: 0\n---\nWork.",
        ".pi/agent/agents/spare.md": "---\nmax_restarts: 0\nfallback_models: rig/mini\n---\nWork.",
      },
    },
  );
  await s.asked("root", 3, 90_000);
  for (const name of ["a", "b"]) expect(resultOf(s.heard(), name)).toContain(`RESULT-${name}.`);
  expect(s.children().map(({ model }) => model)).toEqual(["main", "main", "main", "mini"]);
  expect(s.of("a")[1].at - s.of("a")[0].at).toBeGreaterThan(1900);
});
