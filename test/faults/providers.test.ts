import { expect, test } from "vitest";
import { MODELS, bash, calls, create, gate, scene, sleep, until, wait } from "../../rig/providers/scene.ts";
import { reported, resultOf } from "../../rig/talk.ts";
import { list } from "../recovery/kit.ts";

const preset = (name: string, fields: string) => ({ [`.pi/agent/agents/${name}.md`]: `---\n${fields}\n---\nWork.` });
const NAMES = Object.keys(MODELS);

test("every provider's rate limit is sat out in sight, for local and subprocess agents alike", async () => {
  const isRefused = (name: string) => s.of(name).length > 0;
  const names = [...NAMES, "apart"];
  const s = await scene(
    MODELS.anthropic,
    {
      root: [
        calls(create("apart", { runner: "process", timeout: 60, model: MODELS.anthropic })),
        async () => (await s.asked("apart"), calls(...NAMES.map((name) => create(name, { model: MODELS[name] })))),
        async () => (await until("refusals", () => names.slice(1).every(isRefused)), await sleep(300), calls(list)),
        calls(wait()),
      ],
      apart: [{ error: "rate", retryAfter: 6 }],
      anthropic: [],
      "*": [{ error: "rate", retryAfter: 3 }],
    },
    // pi's own retries must neither wait in our place nor be needed.
    { settings: { retry: { enabled: false, provider: { maxRetries: 0 } }, transport: "sse" } },
  );
  const listing = (await s.asked("root", 4)).fresh;
  expect(listing.match(/waiting for the rate limit of \S+ \(0:0\d left\)/g)).toHaveLength(5);
  expect((await s.asked("root", 5)).fresh.match(/status="done"/g)).toHaveLength(5);
  for (const name of names.slice(1)) {
    const [refused, sentAgain, ...more] = s.of(name);
    expect([sentAgain.at - refused.at > 2900, sentAgain.heard, more]).toEqual([true, refused.heard, []]);
  }
  expect(s.of("anthropic")[0].at - s.of("apart")[0].at).toBeGreaterThan(5900);
});

test("each provider's limits move an agent to its fallback with its work, and a quota fails one without", async () => {
  const cases = NAMES.flatMap((name) =>
    ["quota", "rate"].map((error) => ({ name: name + error, error, model: MODELS[name] })),
  );
  const script =
    ({ error, model }) =>
    (request) => {
      if (request.turn === 0 && !request.heard.includes("WORKED")) return calls(bash("echo WORKED"));
      return `${request.provider}/${request.model}` === model
        ? { error, retryAfter: error === "rate" && 600 }
        : "MOVED";
    };
  const spawn = ({ name, model }) => create(name, { model, agent: "spare" });
  const ofKind = (kind: string) => cases.filter(({ error }) => error === kind).map(spawn);
  const s = await scene(
    MODELS.openai,
    {
      root: [
        calls(...ofKind("quota"), create("bare", { model: MODELS.codex }), wait()),
        calls(...ofKind("rate"), wait()),
      ],
      bare: { error: "quota" },
      ...Object.fromEntries(cases.map((each) => [each.name, script(each)])),
    },
    {
      files: preset("spare", "fallback_models: anthropic/claude-haiku-4-5\nmax_restarts: 0"),
      settings: { retry: { provider: { maxRetries: 2, maxRetryDelayMs: 0 } } },
    },
  );
  await s.asked("root", 3);
  for (const { name } of cases) {
    expect(resultOf(s.heard(), name)).toMatch(/status="done"[^]*MOVED/);
    expect(s.of(name).at(-1).heard).toContain("WORKED");
  }
  expect([resultOf(s.heard(), "bare"), s.of("bare").length]).toEqual([
    expect.stringMatching(/failed[^]*usage limit/),
    1,
  ]);
});

test("keep-alives are no stall, also those that pi drops, and a stream without them is one", async () => {
  const names = ["anthropic", "openai", "codex"];
  const spawn = (name: string) => create(name, { model: MODELS[name], reasoning_effort: "high" });
  const s = await scene(
    MODELS.anthropic,
    {
      root: [calls(...names.map(spawn), create("dead"), wait())],
      dead: [{ hang: true }],
      "*": { text: "done", silence: 4500 },
    },
    { env: { TEAM_STALL_SECONDS: "3" } },
  );
  expect((await s.asked("root", 2)).fresh.match(/status="done"/g)).toHaveLength(4);
  expect([...names, "dead"].map((name) => s.of(name).length)).toEqual([1, 1, 1, 2]);
});

test.skipIf(process.platform === "win32")("a reply that ends while pi is suspended is kept", async () => {
  const asleep = gate();
  const s = await scene(
    MODELS.anthropic,
    { root: [calls(create("a", { timeout: 5 }), wait())], a: [asleep.hold(calls(bash("true")))] },
    { env: { TEAM_STALL_SECONDS: "3" } },
  );
  await s.asked("a");
  s.pi.child.kill("SIGSTOP");
  asleep.open();
  await sleep(6000);
  s.pi.child.kill("SIGCONT");
  expect(await reported(s, "a")).toContain('status="done"');
  expect(s.of("a").map(({ turn, fresh }) => [turn, /interrupted|time limit/.test(fresh)])).toEqual([
    [0, false],
    [1, false],
  ]);
});
