// The documented opt-in, from a real `pi install` of the packed checkout.
import { exec } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { start } from "../../rig/cluster.ts";
import { PACKAGE } from "../../rig/home.ts";
import { PI_CLI } from "../../rig/pi.ts";
import { bash, calls, create, until, wait } from "../../rig/scene.ts";
import { remote, stage } from "./stage.ts";

test("bullmq and ioredis come only by the command that the error gives", { timeout: 400_000 }, async () => {
  const { s, c } = await stage(
    {
      root: [calls(create("here"), remote("early"), wait("here")), "ok", calls(remote("a"), wait("a"))],
      a: [calls(bash("echo AWAY > away.txt"))],
    },
    { start: false, packages: [], workers: [] },
  );
  // npm needs the developer's own home, for its registry and cache.
  const outside = Object.entries(process.env).filter(
    ([name]) => !/^npm_(?!config_(userconfig|cache|registry))/.test(name),
  );
  const env = { ...Object.fromEntries(outside), PI_CODING_AGENT_DIR: s.home.agentDir, PI_OFFLINE: "1" };
  const sh = async (command: string, cwd = c.dir) => (await promisify(exec)(command, { cwd, env })).stdout.trim();
  const packed = await sh(`npm pack --ignore-scripts --silent --pack-destination ${c.dir}`, PACKAGE);
  await sh(`node ${PI_CLI} install npm:pi-supervisor-tree@file:${join(c.dir, packed.split("\n").at(-1) ?? "")}`);
  const prefix = join(s.home.agentDir, "npm");
  const has = () =>
    ["pi-supervisor-tree", "bullmq", "ioredis"].map((name) => existsSync(join(prefix, "node_modules", name)));
  expect(has()).toEqual([true, false, false]);

  const command = join(prefix, "node_modules", ".bin", "pi-supervisor-tree");
  await expect(c.addWorker(s.model, { command })).rejects.toThrow(/need the packages bullmq and ioredis/);
  const withoutPi = start(process.execPath, [command, "worker"], { cwd: c.dir, env: { PATH: c.dir } });
  expect([await withoutPi.exited, withoutPi.output]).toEqual([2, expect.stringMatching(/^A worker needs pi/)]);

  await s.launch().prompt("ROOT go");
  await s.told("RESULT-here.");
  await sh(/need the packages bullmq and ioredis. Run: (.*)/.exec(s.heard())?.[1] ?? "false");
  expect(has()).toEqual([true, true, true]);

  const npx = start(join(dirname(process.execPath), "npx"), ["--offline", "pi-supervisor-tree", "worker"], {
    cwd: prefix,
    env: { ...s.home.env, npm_config_update_notifier: "false" },
  });
  onTestFinished(() => void npx.child.kill("SIGKILL"));
  await until("the worker", () => npx.output.includes("is ready") || npx.child.exitCode !== null, 90_000);
  await s.pi.prompt("again");
  await s.told("RESULT-a.");
  expect(s.heard()).toMatch(/away.txt \+1[^]*NOT APPLIED/);
  process.kill(Number(/Worker \S+:(\d+) is ready/.exec(npx.output)?.[1]), "SIGTERM");
  expect([await npx.exited, npx.output]).toEqual([0, expect.stringContaining("Stopped")]);
});
