import { expect, test } from "vitest";
import { calls, create, gate, scene, wait } from "../../rig/scene.ts";
import { delegate, reported, script, tell } from "../../rig/talk.ts";

const asking = [calls(["ask_parent", { question: "WHICH-DB" }])];
const person = ({ method, title }) => method === "input" && title.includes("WHICH-DB") && { value: "FROM-PERSON" };
const answerOf = async (s, who = "a") => (await s.asked(who, 2)).results[0];

test("a question interrupts a wait at any depth, on one slot, and the answer reaches the asker", async () => {
  const s = await scene(
    {
      root: [...delegate("a"), calls(tell("a", "POSTGRES")), calls(wait("a"))],
      a: [...delegate("b"), ...asking, (r) => calls(tell("b", r.results[0])), calls(wait("b"))],
      b: asking,
    },
    { env: { TEAM_MAX_RUNNING: "1" } },
  );
  await reported(s, "a");
  expect(s.of("root")[2].fresh).toMatch(/<agent-question id="agent-1"[^]*WHICH-DB/);
  expect(await answerOf(s, "b")).toBe("POSTGRES");
});

test.each([
  ["ends its turn", { root: [calls(create("a"))] }],
  ["waits again", { root: [...delegate("a"), calls(wait("a"))] }],
  ["fails", { root: [...delegate("a"), { status: 400 }] }],
  [
    "is a script",
    { root: [calls(script('await tools.create_agent({ prompt: "TASK-a" }); await tools.wait_for_agent({})'))] },
  ],
  ["is an agent that ends its turn", { root: delegate("mid"), mid: [calls(create("a"))] }],
])("the person answers when the parent %s", async (_, scripts) => {
  const s = await scene({ ...scripts, a: asking }, { onDialog: person, settings: { defaultTools: ["+codemode"] } });
  expect(await answerOf(s)).toBe("FROM-PERSON");
});

test("after Escape an unread question goes to the person, who may decline it", async () => {
  const busy = gate();
  const root = [calls(create("a")), () => (busy.open(), { text: "hm", hang: true })];
  const onDialog = ({ method }) => method === "input" && { cancelled: true };
  const s = await scene({ root, a: [busy.hold(asking[0])] }, { onDialog });
  await Promise.all([s.asked("a"), s.asked("root", 2)]);
  await s.quiet();
  await s.pi.send({ type: "abort" });
  expect(await answerOf(s)).toMatch(/Decide yourself.*assumption/);
});

test("without a UI, a child that gets no answer decides for itself, and pi exits", async () => {
  const s = await scene({ root: [calls(create("a"))], a: asking }, { start: false });
  expect(await s.launch({ args: ["-p", "ROOT go"] }).finished).toBe(0);
  expect(await answerOf(s)).toMatch(/Decide yourself.*assumption/);
  expect(s.heard()).toMatch(/WHICH-DB[^]*RESULT-a\./);
});

test("the parent can still answer a question that has gone to the person, or stop the asker", async () => {
  const late = calls(tell("a", "LATE"), ["terminate_agent", { ids: ["b"] }]);
  const root = (r) => (r.turn === 0 ? calls(create("a"), create("b")) : r.fresh === "now" ? late : "ok");
  const s = await scene({ root, a: asking, b: asking });
  await expect.poll(() => s.pi.events.filter(({ method }) => method === "input"), { timeout: 45_000 }).toHaveLength(2);
  await s.pi.prompt("now");
  expect(await answerOf(s)).toBe("LATE");
  expect(await reported(s, "b")).toContain('status="stopped"');
});
