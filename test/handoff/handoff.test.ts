import { expect, test } from "vitest";
import { write } from "../../rig/home.ts";
import { bash, calls, create, gate, scene, until, wait } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

const RATINGS = { ".pi/agent/subagent-models.json": { "rig/main": "8950", "rig/mini": "1480" } };
const handoff = (args) => ["handoff", args];
const state = async (s) => (await s.pi.send({ type: "get_state" })).data;
const idle = (s) => until("the run to end", () => s.pi.events.some(({ type }) => type === "agent_settled"));
const notices = (s) => s.pi.events.flatMap(({ method, message }) => (method === "notify" ? message : [])).join("\n");

test("the cheapest rated model writes the prompt for a goal, and its cost shows", async () => {
  const s = await scene(
    { root: ["A-FINDING", calls(handoff({ goal: "THE-GOAL", prompt: "" }))], other: ["TASK-next"] },
    { files: RATINGS },
  );
  await idle(s);
  const before = await state(s);
  await s.pi.send({ type: "set_thinking_level", level: "high" });
  await s.pi.prompt("move on");
  const next = await s.asked("next");
  expect(s.of("other")).toMatchObject([
    { model: "mini", tools: [], task: expect.stringMatching(/A-FINDING[^]*THE-GOAL/) },
  ]);
  expect([next.model, next.heard, next.body.reasoning_effort]).toEqual(["main", "TASK-next", "high"]);
  await until("the summary and the reply", async () => Math.abs((await s.cost()) - 0.04) < 1e-9);
  expect((await state(s)).sessionId).not.toBe(before.sessionId);
  expect(s.of("root")).toHaveLength(2);
});

test("pi -p hands off at once, beside other calls and another extension's /handoff, and prints the last answer", async () => {
  const rival = `export default (pi) => pi.registerCommand("handoff", { handler() {} })`;
  const s = await scene(
    {
      root: [calls(handoff({ prompt: "TASK-b", model: "mini" }), bash("true"))],
      b: [calls(handoff({ prompt: "/TASK-c" }))],
    },
    { start: false, files: { ".pi/agent/extensions/rival.ts": rival } },
  );
  expect(await s.launch({ args: ["-p", "ROOT go"] }).finished).toBe(0);
  expect([s.pi.stdout.trim(), s.pi.stderr]).toEqual(["RESULT-c.", ""]);
  expect(s.model.requests.map(({ who, model }) => `${who} ${model}`)).toEqual(["root main", "b mini", "c mini"]);
});

test("under pi -p, a refused /handoff exits with 1 and skips the later arguments", async () => {
  const s = await scene({}, { start: false });
  expect(await s.launch({ args: ["-p", "/handoff", "ROOT go", "/handoff onward"] }).finished).toBe(1);
  expect([s.pi.stderr, s.model.requests]).toEqual([expect.stringMatching(/^Say what.*\n$/), []]);
});

test("a handoff is refused, with the cause, while it would lose something", async () => {
  const [slow, late] = [gate(), gate()];
  const go = handoff({ prompt: "TASK-next" });
  const s = await scene({
    root: [
      calls(create("a"), go, handoff({}), handoff({ prompt: "x", model: "rig/none" })),
      () => (slow.open(), calls(wait("a"), go)),
      calls(go, create("b")),
      "ok",
      calls(create("c"), bash("until [ -e ended ]; do sleep 0.05; done"), go),
    ],
    a: [slow.hold("A")],
    b: [late.hold("B")],
  });
  expect((await s.asked("root", 2)).fresh).toMatch(/not ended: a \(agent-1\)[^]*Give "prompt"[^]*no model "rig\/none"/);
  expect((await s.asked("root", 3)).fresh).toMatch(/results of a \(agent-1\) are not read yet/);
  expect((await s.asked("root", 4)).fresh).toMatch(/did not happen.*b \(agent-2\)/);
  await s.pi.prompt("/handoff anything");
  expect(notices(s)).toContain("b (agent-2)");
  late.open();
  await s.asked("c");
  await until("its result", () => s.of("c")[0].answeredAt);
  await s.quiet();
  write(s.path("ended"), "");
  expect((await s.asked("root", 6)).fresh).toMatch(/results of c \(agent-3\) are not delivered/);
  expect(s.of("next")).toEqual([]);
});

test("a chain of handoffs ends at the call limit", async () => {
  const onward = ({ turn, fresh }) => (turn === 0 ? calls(handoff({ prompt: "TASK-loop" })) : fresh);
  const s = await scene({ root: onward, loop: onward }, { start: false, env: { TEAM_MAX_CALLS: "3" } });
  await s.launch({ args: ["-p", "ROOT go"] }).finished;
  expect(s.pi.stdout).toContain("TEAM_MAX_CALLS");
  expect(s.of("loop").map(({ turn }) => turn)).toEqual([0, 0, 0, 1]);
});

test("agents' spend and the summary's are carried into the next session's budget", async () => {
  const s = await scene(
    {
      root: [calls(create("a"), wait("a")), calls(handoff({ goal: "TASK-writer" }))],
      writer: [{ text: "TASK-next", usage: { output: 7000 } }],
      next: [calls(create("b"), handoff({ prompt: "TASK-last" }))],
    },
    { files: RATINGS, env: { TEAM_MAX_BUDGET: "0.1" } },
  );
  expect((await s.asked("next", 2)).results).toEqual(Array(2).fill(expect.stringContaining("TEAM_MAX_BUDGET")));
});

test("/handoff leaves the session alone after a failed summary or a cancelled review, and starts on the edited prompt", async () => {
  const drafts = [];
  const onDialog = ({ method, prefill }) =>
    method === "editor" && (drafts.push(prefill) === 1 ? { cancelled: true } : { value: "TASK-edited" });
  const other = [{ status: 400, text: "NO-LUCK" }, { text: "half", finish: "length" }, "DRAFT-1", "DRAFT-2"];
  const s = await scene({ other }, { files: RATINGS, onDialog });
  await idle(s);
  const before = await state(s);
  for (const command of ["/handoff", "/handoff go", "/handoff go", "/handoff go"]) await s.pi.prompt(command);
  expect(notices(s)).toMatch(/<goal>[^]*NO-LUCK[^]*cut off/);
  expect(await state(s)).toEqual(before);
  expect(await s.cost()).toBeCloseTo(0.06);
  await s.pi.prompt("/handoff go");
  expect((await s.asked("edited")).heard).toBe("TASK-edited");
  expect(drafts).toEqual(["DRAFT-1", "DRAFT-2"]);
});

test("in the terminal, Escape cancels the summary, and Enter accepts the draft", async () => {
  const s = await scene({ root: ["HELLO", { text: "…", hang: true }, "TASK-next"] }, { start: false });
  const screen = await openScreen(s.home);
  await screen.submit("ROOT go");
  await screen.shows(/HELLO/);
  await screen.submit("/handoff onward");
  await screen.shows(/Writing the new session/);
  const hanging = await s.asked("root", 2);
  await screen.press("Escape");
  await until("the request to close", () => hanging.closedAt);
  await screen.submit("/handoff onward");
  await screen.shows(/Review the new[^]*TASK-next/);
  await screen.press("Enter");
  await screen.shows(/\/resume reopens the old one[^]*RESULT-next/);
  expect(screen.text()).not.toContain("HELLO");
});
