import { expect, onTestFinished, test, vi } from "vitest";
import { Channel } from "../../remote/channel.ts";
import { translator } from "../../remote/paths.ts";
import { connect } from "../../remote/redis.ts";
import { range, sleep, until } from "../../rig/scene.ts";
import { cluster } from "./stage.ts";

async function ends() {
  const c = await cluster();
  vi.stubEnv("TEAM_REDIS_URL", c.url);
  const connection = await connect();
  const open = (side: "root" | "worker") => {
    const end = { heard: [] as number[], isEnded: false };
    const channel = new Channel<number, number>({
      connection,
      side,
      run: "r",
      leaseMs: 20_000,
      onFrame: (frame) => end.heard.push(frame),
      onEnd: () => (end.isEnded = true),
    });
    onTestFinished(() => channel.close());
    return Object.assign(end, { channel });
  };
  onTestFinished(() => (connection.redis.disconnect(), void vi.unstubAllEnvs()));
  return { c, open };
}

test("frames arrive once and in order both ways, through lost data, cut connections and a restart", async () => {
  const { c, open } = await ends();
  const [root, worker] = [open("root"), open("worker")];
  worker.channel.send(-1);
  await until("both ends to meet", () => root.heard.pop());
  root.channel.send(-1);
  await until("both ends to meet", () => worker.heard.pop());
  for (const n of range(300)) {
    root.channel.send(n);
    worker.channel.send(n);
    if (n % 7 === 0) await sleep(30);
    if (n % 41 === 0) c.redis("flushall");
    if (n % 67 === 0) c.redis("client", "kill", "type", "normal");
    if (n === 150) await c.killRedis().then(() => c.startRedis());
  }
  await until("every frame", () => root.heard.length >= 300 && worker.heard.length >= 300);
  expect([root.heard, worker.heard]).toEqual([range(300), range(300)]);
  await root.channel.close();
  await until("the keys to go", () => worker.isEnded && c.redis("keys", "*").length === 0);
});

test("of two workers with one job only the first is heard, and after the end neither can write", async () => {
  const { c, open } = await ends();
  const [root, first] = [open("root"), open("worker")];
  first.channel.send(1);
  await until("the first", () => root.heard.length);
  const second = open("worker");
  second.channel.send(2);
  root.channel.send(3);
  await until("the second to give up", () => second.isEnded && first.heard.length);
  expect([root.heard, first.heard, second.heard, first.isEnded]).toEqual([[1], [3], [], false]);
  await root.channel.close();
  const late = open("worker");
  late.channel.send(4);
  await until("the fence", () => late.isEnded);
  expect(c.redis("exists", "pi-agents:run:r:up")).toEqual(["0"]);
});

test("paths are translated in one pass, as text, and not in signed thinking", () => {
  const swap = translator([
    ["/a.b", "/c$&"],
    ["/c", "/d"],
  ]);
  expect(swap({ text: "/a.b/x /axb /c", thinking: "/a.b" })).toEqual({ text: "/c$&/x /axb /d", thinking: "/a.b" });
  expect(translator([["/root", "/me"]], true)("/root/x '/root' /rooted src/root")).toBe("/me/x '/me' /rooted src/root");
});
