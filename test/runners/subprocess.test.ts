// What only the process runner has to get right.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Up } from "../../supervisor/runner.ts";
import { type Scene, bash, calls, create, range, scene, until, wait } from "../../rig/scene.ts";
import { Deltas } from "../../session/deltas.ts";
import { filesUnder, folderOf, obeying, say, sleeps } from "../recovery/kit.ts";

const spawn = (name: string, options = {}) => create(name, { runner: "process", ...options });
const work = calls(bash("echo $PPID > owner.txt; sleep 341"));

async function ownerOf(s: Scene) {
  await until("the sleep", () => sleeps(s).length === 1);
  return Number(readFileSync(s.path("owner.txt"), "utf8"));
}

const factsOf = async (s: Scene) =>
  readFileSync(join(await folderOf(s), "journal.jsonl"), "utf8")
    .split("\n")
    .filter((line) => line.includes('"noted"'))
    .map((line) => JSON.parse(line).facts)
    .filter(({ processExit }) => processExit);

test("it has extensions' providers and virtual models, is deaf to their noise, and needs no PATH", async () => {
  const model = `{ id: "own", name: "own", input: ["text"], reasoning: false, contextWindow: 1e6, maxTokens: 999,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }`;
  const config = `baseUrl: process.env.MODEL_URL, api: "openai-completions", apiKey: "k", models: [${model}]`;
  const models = `import { appendFileSync, writeSync } from "node:fs";
  import { streamSimple } from "@earendil-works/pi-ai/compat";
  export default (pi) => {
    pi.registerProvider("coded", { ${config}, api: "coded-api",
      streamSimple: (model, ...rest) => streamSimple({ ...model, api: "openai-completions", id: "by-code" }, ...rest) });
    pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto",
      route: (_, ctx) => ({ model: ctx.modelRegistry.find("rig", "vision"), thinkingLevel: "off" }) });
    for (const name of ["session_start", "session_shutdown"]) pi.on(name, () => {
      if (!process.send) return;
      appendFileSync(process.env.HOME + "/lifetimes", name + "\\n");
      writeSync(1, '{"type":"exit"}\\n' + "noise".repeat(50_000));
      console.error("STDERR-NOISE");
      for (const noise of [null, "ready", { type: "exit" }]) process.send(noise);
    });
  };`;
  const late = `export default (pi) => pi.on("session_start", async (_, ctx) => {
    pi.registerProvider("late", { ${config} });
    // For a moment after that, an older check of pi's can still take the provider off its list.
    await ctx.modelRegistry.refresh({ allowNetwork: false });
  });`;
  const s = await scene(
    {
      root: [
        calls(
          spawn("a", { model: "coded/own" }),
          spawn("b", { model: "router/auto" }),
          spawn("c", { model: "late/own" }),
          wait(),
        ),
      ],
    },
    {
      files: { ".pi/agent/extensions/models.ts": models, ".pi/agent/extensions/late.ts": late },
      settings: { agentTree: { includeExtensions: ["models"] } },
      start: false,
    },
  );
  s.launch({ env: { MODEL_URL: s.model.url, PATH: "", TEAM_MAX_RUNNING: "1" } });
  await s.pi.prompt("ROOT go");
  await s.told("</agent-result>", 90_000);
  expect(s.heard()).toMatch(/RESULT-a\.[^]*RESULT-b\.[^]*RESULT-c\./);
  expect(s.children().map(({ model }) => model)).toEqual(["by-code", "vision", "own"]);
  expect(readFileSync(join(s.home.root, "lifetimes"), "utf8")).toBe("session_start\nsession_shutdown\n".repeat(3));
  expect(await factsOf(s)).toEqual(range(3).map(() => ({ stderr: "STDERR-NOISE\n".repeat(2), processExit: "code 0" })));
  expect(s.pi.noise).toEqual([]);
});

test.runIf(process.platform === "linux")("it gets --api-key unseen, and resumes when it is killed", async () => {
  const key = "KEY-FROM-THE-COMMAND-LINE";
  const peek = calls(bash("cat /proc/$PPID/cmdline /proc/$PPID/environ | tr '\\0' ' '"));
  const s = await scene({ root: [calls(spawn("a"), wait())], a: [peek, work, work] }, { start: false });
  await s.launch({ args: ["--mode", "rpc", "--model", "rig/main", "--api-key", key] }).prompt("ROOT go");
  for (const [index, signal] of ["SIGKILL", "SIGTERM"].entries()) {
    await s.asked("a", index + 2);
    process.kill(await ownerOf(s), signal);
    await until("its sleep to end", () => sleeps(s).length === 0);
  }
  await s.told("RESULT-a.");
  expect(s.of("a").map(({ turn, authorization }) => `${turn} ${authorization}`)).toEqual(
    range(4).map((turn) => `${turn} Bearer ${key}`),
  );
  expect(s.of("a")[1]?.fresh).toContain("PI_OFFLINE=1");
  expect(filesUnder(s.home.agentDir).filter((file) => readFileSync(file, "utf8").includes(key))).toEqual([]);
  expect(s.of("a").at(-1)?.results).toEqual([expect.stringContaining("may have taken effect")]);
  expect((await factsOf(s)).map(({ processExit }) => processExit)).toEqual([
    "signal SIGKILL",
    "signal SIGTERM",
    "code 0",
  ]);
});

test.runIf(process.platform === "linux")("a frozen one is killed by a stop, and by kill -9 of pi", async () => {
  const s = await scene({
    root: obeying({ "ROOT go": [spawn("a")], STOP: [["terminate_agent", { ids: ["a"] }]], NEXT: [spawn("b")] }),
    "*": { ...work, text: "SO-FAR" },
  });
  const owner = await ownerOf(s);
  process.kill(owner, "SIGSTOP");
  expect(await say(s, "STOP")).toMatch(/status="stopped"[^]*SO-FAR/);
  await until("it to be gone", () => sleeps(s).length === 0 && !s.running("").some(({ pid }) => pid === owner), 10_000);
  await say(s, "NEXT");
  process.kill(await ownerOf(s), "SIGSTOP");
  await s.pi.stop("SIGKILL");
  await expect.poll(() => s.running(""), { timeout: 10_000 }).toEqual([]);
});

test("one that dies before the first event of a reply is charged for that request's prompt", async () => {
  const unanswered = () => new Promise<string>(() => {});
  let tries = 0;
  const a = [calls(bash("echo $PPID > owner.txt")), () => (tries++ === 0 ? unanswered() : "RESULT-a.")];
  const s = await scene({ root: [calls(spawn("a"), wait())], a });
  await s.asked("a", 2);
  process.kill(Number(readFileSync(s.path("owner.txt"), "utf8")), "SIGKILL");
  await s.told("RESULT-a.");
  const journal = readFileSync(join(await folderOf(s), "journal.jsonl"), "utf8").split("\n");
  const charges = journal.filter((line) => line.includes('"type":"spent"')).map((line) => JSON.parse(line).usage.input);
  expect(charges.map((tokens) => tokens > 0)).toEqual([true, true, true]);
});

test("one that crashes every time fails with its last words, and pi lives", async () => {
  const crash = `export default (pi) => pi.on("session_start", () => {
    if (process.send) { console.error("LAST-WORDS"); process.exit(7); }
  });`;
  const files = {
    ".pi/agent/extensions/crash.ts": crash,
    ".pi/agent/agents/once.md": "---\nmax_restarts: 1\nextensions: ../extensions/crash.ts\n---\nWork.",
  };
  const s = await scene({ root: [calls(spawn("a", { agent: "once" }), wait())] }, { files });
  await s.told("</agent-result>");
  expect(s.heard()).toMatch(/status="failed"[^]*code 7\. LAST-WORDS/);
  expect(await factsOf(s)).toHaveLength(2);
});

test("a long stream arrives whole, in traffic that grows only with its length", () => {
  const [child, host] = [new Deltas(), new Deltas()];
  const [text, call] = [
    { type: "text", text: "" },
    { type: "toolCall", arguments: { content: "" } as object, partial: "" },
  ];
  const content: object[] = [text];
  let bytes = 0;
  const cross = (message: Up) => {
    const json = JSON.stringify(child.pack(message));
    bytes += json.length;
    expect(host.unpack(JSON.parse(json))).toEqual(message);
  };
  for (const step of range(400)) {
    if (step === 200) content.push(call);
    if (step < 200) text.text += "é".repeat(500);
    else call.arguments = { content: (call.partial += "x".repeat(500)) };
    cross({ type: "detail", detail: { kind: "reply", message: { content } } });
    cross({ type: "progress", progress: { output: text.text, activity: `step ${step}` } });
  }
  expect(bytes).toBeLessThan(4 * 400 * 500);
  bytes = 0;
  for (const end of ["/worker/ru", "/home/me/a.ts", "/home", "😀", "😁", ""]) {
    cross({ type: "progress", progress: { output: text.text + end, activity: "" } });
  }
  expect(bytes).toBeLessThan(2000);
  cross({ type: "detail", detail: { kind: "reply", message: { content: [{ type: "thinking" }] } } });
  cross({ type: "progress", progress: { tools: 1 } });
});
