// Agents run on through /reload, while the user's extensions shut down and start again one by one.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { write } from "../../rig/home.ts";
import { bash, calls, create, gate, scene, until } from "../../rig/scene.ts";
import { rested } from "../../rig/talk.ts";
import { PRELUDE, TOOL, extension, logOf } from "./kit.ts";

const RELOAD = 'pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });';

/** Blocks only between its start and its shutdown, and takes its time over both. */
const SLOW_GUARD = `${PRELUDE}
  export default (pi) => {
    let isOn = false;
    const pause = (line) => new Promise((resolve) => (log(line), setTimeout(resolve, 1000)));
    pi.on("session_start", async ({ reason }) => {
      if (reason === "reload") await pause("starting");
      isOn = true;
    });
    pi.on("session_shutdown", () => ((isOn = false), pause("ending")));
    pi.on("tool_call", (e) => (isOn && e.toolName === "bash" ? { block: true, reason: "NO" } : undefined));
  };`;

test("no call passes a guard that has shut down or has yet to start", async () => {
  const [ending, starting] = [gate(), gate()];
  const asking = `${PRELUDE}
    export default (pi) => { ${RELOAD} ${TOOL}
      const { promise: reloaded, resolve } = Promise.withResolvers();
      pi.on("session_shutdown", () => void setTimeout(resolve, 200));
      pi.on("tool_call", async ({ input }) => {
        if (input.command?.includes("asked") && !globalThis.asked) (globalThis.asked = true), log("asking"), await reloaded;
      });
      tool("slow", async () => {
        log("working");
        await reloaded;
        throw new Error("stale");
      });
    };`;
  const scripts = {
    root: [calls(...["a", "b", "c", "d"].map((name) => create(name)))],
    a: [ending.hold(calls(bash("echo ran")))],
    b: [starting.hold(calls(["read", { path: "none" }]))],
    c: [calls(bash("echo asked"))],
    d: [calls(["slow", {}])],
  };
  // The first guard comes before this package, and the second, which is a package too, after it.
  const files = {
    ...extension("asking", asking),
    ...extension("early", SLOW_GUARD),
    "late/index.ts": SLOW_GUARD.replace('"NO"', '"LATE"').replace('"bash"', '"read"').replace("starting", "late"),
  };
  const s = await scene(scripts, { files, start: false });
  const path = join(s.home.agentDir, "settings.json");
  const settings = JSON.parse(readFileSync(path, "utf8"));
  write(path, { ...settings, packages: [...settings.packages, join(s.home.root, "late")] });
  await s.launch().prompt("ROOT go");
  const logged = (line: string) => until(line, () => logOf(s).includes(line), 60_000);
  await Promise.all([logged("asking"), logged("working"), s.asked("a"), s.asked("b"), rested(s)]);
  const reloading = s.pi.prompt("/again");
  await logged("ending");
  ending.open();
  await logged("late");
  starting.open();
  await reloading;
  const results = await Promise.all(["a", "b", "c", "d"].map(async (name) => (await s.asked(name, 2)).results[0]));
  expect(results).toEqual(["NO", "LATE", "NO", expect.stringContaining("may have taken effect")]);
});
