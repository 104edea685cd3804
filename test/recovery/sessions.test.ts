import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, calls, count, create, gate, scene, until, wait } from "../../rig/scene.ts";
import { tell } from "../../rig/talk.ts";
import { COMMANDS, HANG, errors, idle, list, obeying, reopen, say, sessionFile, sleeps, warnings } from "./kit.ts";

test("/reload asks an open dialog again, keeps owed mail, and /tree redelivers nothing", async () => {
  const guard = `export default (pi) => pi.on("tool_call", async ({ toolName }, ctx) =>
    toolName === "bash" && !(await ctx.ui.confirm("Allow?", "")) ? { block: true } : undefined);`;
  let dialogs = 0;
  const s = await scene(
    {
      root: [calls(create("a"), create("b")), HANG],
      a: [calls(bash("echo APPROVED"))],
      b: [async () => (await s.asked("root", 2), "RESULT-b.")],
    },
    {
      files: { ...COMMANDS, ".pi/agent/extensions/guard.ts": guard },
      onDialog: ({ method }) => method === "confirm" && ++dialogs > 1 && { confirmed: true },
    },
  );
  await until("the dialog and b's answer", () => dialogs === 1 && s.of("b")[0]?.answeredAt);
  await s.quiet();
  await s.pi.send({ type: "abort" });
  await s.pi.prompt("/again");
  await s.told("RESULT-a.");
  await idle(s);
  expect(s.of("a").at(-1)?.results).toEqual(["APPROVED\n"]);
  expect([dialogs, count(s.heard(), "RESULT-a."), count(s.heard(), "RESULT-b.")]).toEqual([2, 1, 1]);

  await s.pi.prompt("/back");
  await say(s, "ANOTHER-BRANCH");
  expect(s.heard()).not.toContain("RESULT-");
  expect(await s.cost()).toBeGreaterThanOrEqual(0.08 + 0.02);
  expect(errors(s)).toEqual([]);
});

test("an agent on an extension's provider works on through a slow /reload", async () => {
  const provider = `export default async (pi) => {
    if (globalThis.loads++ > 1) await new Promise((resolve) => setTimeout(resolve, 1200));
    globalThis.loads ||= 1;
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
    const model = { id: "own", name: "own", input: ["text"], cost, contextWindow: 1e6, maxTokens: 999, reasoning: false };
    pi.registerProvider("ext", { baseUrl: process.env.MODEL_URL, api: "openai-completions", apiKey: "k", models: [model] });
  };`;
  let isReloaded = false;
  const s = await scene(
    {
      root: [calls(create("a", { model: "ext/own" }))],
      a: () => (isReloaded ? undefined : calls(bash("sleep 0.5"))),
    },
    { files: { ...COMMANDS, ".pi/agent/extensions/provider.ts": provider }, start: false },
  );
  await s.launch({ env: { MODEL_URL: s.model.url } }).prompt("ROOT go");
  await s.asked("a", 2);
  await idle(s);
  await s.pi.prompt("/again");
  isReloaded = true;
  await s.told("</agent-result>");
  expect(s.heard()).toContain("RESULT-a.");
  expect(s.of("a").at(-1)?.heard).not.toMatch(/interrupted|reloading/);
});

test("/new, /fork and quit pause agents, and a fork starts with an empty tree", async () => {
  const lifetimes = `import { appendFileSync } from "node:fs";
  export default (pi) => ["session_start", "session_shutdown"].forEach((name) => pi.on(name, (_, ctx) =>
    ctx.sessionManager.getSessionFile() || appendFileSync(process.env.HOME + "/lifetimes", name + "\\n")));`;
  const s = await scene(
    {
      root: obeying({ "ROOT go": [create("a")], LIST: [list], RESUME: [["wait_for_agent", { timeout: 0.01 }]] }),
      a: [calls(bash("sleep 321")), calls(bash("sleep 322")), calls(bash("sleep 323"))],
    },
    {
      files: { ".pi/agent/extensions/lifetimes.ts": lifetimes },
      settings: { agentTree: { includeExtensions: ["lifetimes"] } },
    },
  );
  const working = () => until("a's command", () => sleeps(s).length === 1).then(() => idle(s));
  await working();
  const sessionPath = await sessionFile(s);
  await s.pi.send({ type: "new_session" });
  expect(sleeps(s)).toEqual([]);
  expect(await say(s, "ROOT LIST")).toContain("You have no agents.");

  await s.pi.send({ type: "switch_session", sessionPath });
  expect(await say(s, "LIST")).toMatch(/paused when pi exited: a [^]*a \(agent-1\) · paused/);
  expect(s.of("a")).toHaveLength(1);
  await say(s, "RESUME");
  await working();

  const { messages } = (await s.pi.send<{ messages: { entryId: string }[] }>({ type: "get_fork_messages" })).data;
  await s.pi.send({ type: "fork", entryId: messages.at(-1)?.entryId });
  expect(sleeps(s)).toEqual([]);
  expect(await say(s, "LIST")).toContain("You have no agents.");
  await s.pi.send({ type: "switch_session", sessionPath });
  await say(s, "RESUME");
  await working();
  expect(errors(s)).toEqual([]);

  s.pi.child.stdin?.end();
  await s.pi.exited;
  await until("no process", () => s.running("").length === 0);
  await reopen(s, "--session", sessionPath);
  await say(s, "RESUME");
  await s.told("RESULT-a.");
  expect(s.of("a").map(({ turn }) => turn)).toEqual([0, 1, 2, 3]);
  expect(readFileSync(join(s.home.root, "lifetimes"), "utf8")).toBe("session_start\nsession_shutdown\n".repeat(4));
});

test("a chain, a group and a nested wait all survive kill -9, and so does their cost", async () => {
  const s = await scene({
    root: obeying({
      "ROOT go": [
        create("a"),
        create("b", { after: ["a"] }),
        create("c", { after: ["b"], group: "g" }),
        create("d", { group: "g" }),
      ],
      RESUME: [["wait_for_agent", { ids: ["c"], timeout: 0.01 }]],
    }),
    b: [calls(create("e"), wait("e")), calls(wait("e"))],
    e: [calls(bash("echo once >> log.txt; sleep 324"))],
  });
  await until("e's command", () => sleeps(s).length === 1 && s.of("d")[0]?.answeredAt);
  await s.quiet();
  expect(s.heard()).not.toContain("RESULT-");
  await s.pi.stop("SIGKILL");
  await reopen(s);
  expect(await s.cost()).toBeCloseTo(s.model.spent());

  await say(s, "RESUME");
  await s.told("RESULT-c.");
  await idle(s);
  expect(["a", "b", "c", "d", "e"].map((name) => count(s.heard(), `RESULT-${name}.`))).toEqual([0, 0, 1, 1, 0]);
  expect(["a", "c", "d"].map((name) => s.of(name).length)).toEqual([1, 1, 1]);
  expect(["a", "e"].map((name) => count(s.of("b").at(-1)?.heard ?? "", `RESULT-${name}.`))).toEqual([1, 1]);
  expect(s.of("c")[0]?.task).toContain("RESULT-b.");
  expect(s.of("e")[1]?.results).toEqual([expect.stringContaining("may have taken effect")]);
  expect(readFileSync(s.path("log.txt"), "utf8")).toBe("once\n");
  await expect.poll(async () => (await s.cost()) - s.model.spent()).toBeCloseTo(0);
});

test.each([
  ["after a wait took the result and before pi stored it", "tool_result", "event.toolName === 'wait_for_agent'"],
  [
    "after pi stored the result and before the journal heard of that",
    "turn_end",
    "JSON.stringify(event.toolResults).includes('RESULT-a.')",
  ],
])("kill -9 %s delivers it once", async (_, event, condition) => {
  const killer = `export default (pi) => pi.on("${event}", (event) => {
    if (process.env.DOOMED && ${condition}) process.kill(process.pid, "SIGKILL");
  });`;
  const s = await scene(
    { root: [calls(create("a"), wait("a"))] },
    { files: { ".pi/agent/extensions/killer.ts": killer }, start: false },
  );
  await s.launch({ env: { DOOMED: "1" } }).prompt("ROOT go");
  await s.pi.exited;
  await reopen(s);
  await say(s, "FIRST");
  await say(s, "SECOND");
  expect([count(s.heard(), "RESULT-a."), s.of("a").length, s.of("root").length]).toEqual([1, 1, 3]);
});

test("a second pi on the session can only look, until the first is gone", async () => {
  const end = gate();
  const s = await scene({
    root: obeying({
      "ROOT go": [create("a")],
      MEDDLE: [list, create("b"), wait("a"), ["terminate_agent", { ids: ["a"] }]],
    }),
    a: [end.hold("RESULT-a.")],
  });
  await s.asked("a");
  await s.asked("root", 2);
  await idle(s);
  const first = s.pi;
  await reopen(s);
  await say(s, "MEDDLE");
  const refusal = `Another pi (process ${first.child.pid})`;
  expect(warnings(s)).toEqual([expect.stringContaining(refusal)]);
  expect(
    s
      .of("root")
      .at(-1)
      ?.results.map((text) => text.includes(refusal)),
  ).toEqual([false, true, true, true]);
  expect(s.of("root").at(-1)?.results[0]).toContain("a (agent-1)");
  await s.pi.stop();

  end.open();
  await s.told("RESULT-a.");
  await first.stop("SIGKILL");
  await reopen(s);
  expect(warnings(s)).toEqual([]);
  expect(s.children()).toHaveLength(1);
});

test("the parent is told when a resumed step's result waits for a paused one", async () => {
  const s = await scene({
    root: obeying({
      "ROOT go": [create("a"), create("b", { after: ["a"] })],
      RESUME: [tell("a", "Go on.")],
      "is kept for": [wait("b")],
    }),
    a: [HANG],
  });
  await s.asked("a");
  await idle(s);
  await s.pi.stop("SIGKILL");
  await reopen(s);
  await s.pi.prompt("RESUME");
  await s.told("RESULT-b.");
  expect(s.of("b")[0].task).toContain("RESULT-a.");
  expect(s.heard()).not.toContain("RESULT-a.");
});

test("an agent that is paused under a settled one is named on reopening, and resumes when that is continued", async () => {
  const s = await scene({
    root: obeying({ "ROOT go": [create("a")], DEEPER: [tell("b", "More.")], AGAIN: [tell("a", "Again.")] }),
    a: [calls(create("b"), wait("b")), "FIRST-a.", "Waiting.", "SECOND-a."],
    b: ["FIRST-b.", HANG],
  });
  await s.told("FIRST-a.");
  await say(s, "DEEPER");
  await s.asked("b", 2);
  await s.pi.stop("SIGKILL");
  await reopen(s);
  expect(await say(s, "AGAIN")).toContain("paused when pi exited: b (agent-2)");
  await until("b's result to reach a", () => s.of("a").at(-1).heard.includes("RESULT-b."));
});

test("a stop that is under way at kill -9 is finished on reopening, and starts no turn", async () => {
  const deaf = `export default (pi) => pi.registerTool({ name: "deaf", label: "deaf", description: "Hangs.",
    parameters: { type: "object", properties: {} },
    execute: (_id, _args, signal) => new Promise(() => signal.addEventListener("abort", () => process.kill(process.pid, "SIGKILL"))) });`;
  const s = await scene(
    {
      root: obeying({ "ROOT go": [create("a")], STOP: [["terminate_agent", { ids: ["a"] }]] }),
      a: [{ text: "SO-FAR", calls: [create("b"), wait("b")] }],
      b: [calls(["deaf", {}])],
    },
    { files: { ".pi/agent/extensions/deaf.ts": deaf } },
  );
  await s.asked("b");
  await s.quiet();
  await s.pi.prompt("STOP");
  await s.pi.exited;
  const requests = s.model.requests.length;
  await reopen(s);
  await s.quiet();
  expect(s.model.requests).toHaveLength(requests);
  const told = await say(s, "Well?");
  expect(told).toMatch(/name="a" status="stopped" reason="terminated"[^]*SO-FAR/);
  expect(told).not.toContain("paused");
});
