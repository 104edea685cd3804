import { expect, test } from "vitest";
import { bash, calls, create, peak, range, scene, until, wait } from "../../rig/scene.ts";
import { HANG, obeying, reopen, say, sleeps } from "./kit.ts";

const preset = (name: string, keys: string) => ({ [`.pi/agent/agents/${name}.md`]: `---\n${keys}\n---\nWork.` });
const resultOf = (heard: string, name: string) => new RegExp(`name="${name}"[^]*?</agent-result>`).exec(heard)?.[0];

test("max_turns and timeout warn first, then stop with the output so far", async () => {
  const s = await scene(
    {
      root: [
        calls(create("a", { agent: "brief" }), create("b", { agent: "brief" }), create("c", { timeout: 6 }), wait()),
      ],
      a: { ...calls(bash("true")), text: "SO-FAR" },
      b: ({ fresh }) => (fresh.includes("Wrap up") ? "WRAPPED" : calls(bash("true"))),
      c: ({ fresh }) => ({ ...calls(bash(fresh.includes("Wrap up") ? "sleep 331" : "sleep 0.3")), text: "SO-FAR" }),
    },
    { files: preset("brief", "max_turns: 4") },
  );
  await s.told("</agent-result>");
  expect(resultOf(s.heard(), "a")).toMatch(/stopped" reason="max_turns"[^]*SO-FAR/);
  expect(s.of("a").map(({ fresh }) => fresh.includes("turn limit"))).toEqual([false, false, false, true]);
  expect(resultOf(s.heard(), "b")).toMatch(/status="done"[^]*WRAPPED/);
  expect(resultOf(s.heard(), "c")).toMatch(/stopped" reason="timeout"[^]*SO-FAR/);
  expect(s.of("c").at(-1)?.fresh).toContain("time limit");
  expect(sleeps(s)).toEqual([]);
});

test("restarts move down the fallbacks and then run out, and a stall spares quiet tools and waits", async () => {
  const s = await scene(
    {
      root: [
        calls(create("a", { agent: "sturdy" }), create("b", { agent: "frail" }), create("c"), create("e"), wait()),
      ],
      a: ({ turn }) => (turn === 0 ? { ...calls(bash("true")), text: "SO-FAR" } : { status: 503, text: "SLOW-DOWN" }),
      b: { status: 500 },
      c: [calls(create("d"), wait())],
      d: [HANG, calls(bash("sleep 3"))],
      e: { status: 401, text: "NO-ENTRY" },
    },
    {
      files: { ...preset("sturdy", "fallback_models: rig/mini, rig/vision"), ...preset("frail", "max_restarts: 0") },
      settings: { retry: { enabled: false }, agentTree: { stallSeconds: 2 } },
    },
  );
  await s.told("RESULT-c.");
  expect(s.of("a").map(({ model, turn }) => `${model} ${turn}`)).toEqual(["main 0", "main 1", "mini 1", "vision 1"]);
  expect(resultOf(s.heard(), "a")).toMatch(/status="failed"[^]*SLOW-DOWN[^]*SO-FAR/);
  expect(resultOf(s.heard(), "e")).toMatch(/status="failed"[^]*NO-ENTRY/);
  expect(["b", "c", "d", "e"].map((name) => s.of(name).length)).toEqual([1, 2, 3, 1]);
});

test("providerLimits caps the running agents of a provider, at every depth", async () => {
  const s = await scene(
    {
      root: [calls(create("lead"), ...range(3).map((n) => create(`a${n}`)), wait())],
      lead: [calls(...range(3).map((n) => create(`b${n}`)), wait())],
      "*": { text: "done", delay: 300 },
    },
    { settings: { agentTree: { providerLimits: { rig: 2 } } } },
  );
  await s.told("RESULT-lead.");
  expect([s.children().length, peak(s.children())]).toEqual([8, 2]);
});

const ESCAPES = ["", "nohup", "setsid", "env -i HOME=$HOME", "setsid env -i HOME=$HOME"];

test.runIf(process.platform === "linux").each(["local", "process"])(
  "nothing that a %s agent puts in the background outlives it, or kill -9 of pi",
  async (runner) => {
    const escape = bash(`${ESCAPES.map((prefix) => `${prefix} sleep 332 >/dev/null 2>&1 &`).join(" ")} true`);
    const allAsleep = () => until("the sleeps", () => sleeps(s).length === ESCAPES.length);
    const s = await scene({
      root: obeying({ "ROOT go": [create("a", { runner }), wait()], SECOND: [create("b", { runner })] }),
      a: [calls(escape), async () => (await allAsleep(), "RESULT-a.")],
      b: [calls(escape), HANG],
    });
    await s.told("RESULT-a.");
    await until("a's sleeps to end", () => sleeps(s).length === 0, 10_000);
    await s.pi.prompt("SECOND");
    await allAsleep();
    await s.pi.stop("SIGKILL");
    await expect.poll(() => s.running(""), { timeout: 10_000 }).toEqual([]);
  },
);

test("a pause in the middle of a compaction loses none of the conversation", async () => {
  let isPaused = false;
  const s = await scene(
    {
      root: obeying({ "ROOT go": [create("a")], RESUME: [wait("a")] }),
      a: ({ tools, turn }) => {
        if (tools.length === 0) return isPaused ? "TASK-a EARLIER-WORK" : HANG;
        if (turn === 0) return calls(bash("echo EARLIER-WORK"));
        return isPaused
          ? "RESULT-a."
          : { ...calls(bash(`sleep 333 # ${"pad ".repeat(99)}`)), usage: { input: 20_000 } };
      },
    },
    { settings: { compaction: { reserveTokens: 980_000, keepRecentTokens: 50 } } },
  );
  await until("the sleep", () => sleeps(s).length === 1);
  await s.pi.stop();
  isPaused = true;
  await reopen(s);
  expect(await say(s, "RESUME")).toContain("RESULT-a.");
  expect(s.of("a").at(-1)?.heard).toContain("EARLIER-WORK");
});

test("any 5xx or 429 moves to the fallback, also one that pi would not retry", async () => {
  const files = { ".pi/agent/agents/spare.md": "---\nfallback_models: rig/mini\n---\nWork." };
  const s = await scene(
    {
      root: [calls(create("a", { agent: "spare" }), create("b", { agent: "spare" })), calls(wait("a", "b"))],
      a: [{ status: 507, text: "no room" }],
      b: [{ status: 429, text: "insufficient_quota" }],
    },
    { files },
  );
  await s.asked("root", 3);
  for (const name of ["a", "b"]) {
    expect(s.heard()).toContain(`RESULT-${name}.`);
    expect(s.of(name).map(({ model }) => model)).toEqual(["main", "mini"]);
  }
});
