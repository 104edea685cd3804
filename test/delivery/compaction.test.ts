import { expect, test } from "vitest";
import { bash, calls, count, create, gate, scene, until } from "../../rig/scene.ts";
import { billOf, delegate, reported, rested } from "../../rig/talk.ts";

const settings = { compaction: { keepRecentTokens: 1 } };
const FULL = { input: 990_000 };
const isSummary = (request) => request.tools.length === 0;

/** A speaker whose summaries keep its mark, so that it is still known afterwards. */
function compacting(mark: string, replies: unknown[], summarise = () => Promise.resolve()) {
  return async (request) => {
    if (isSummary(request)) return summarise().then(() => `SUMMARY of ${mark}`);
    const reply = replies.shift();
    return typeof reply === "function" ? reply(request) : (reply ?? "ok");
  };
}

test("a result that ends during /compact comes after it, once, with a reminder of who is still at work", async () => {
  const [end, summary] = [gate(), gate()];
  const root = compacting("ROOT", [calls(create("a"), create("slow"))], summary.hold(""));
  const s = await scene({ root, other: root, a: end.hold("RESULT-a."), slow: gate().hold("") }, { settings });
  await rested(s);
  const compacted = s.pi.send({ type: "compact" });
  await until("the summary request", () => s.model.requests.some(isSummary));
  end.open();
  await s.quiet();
  expect(s.heard()).not.toContain("RESULT-a.");
  summary.open();
  expect((await compacted).success).toBe(true);
  await reported(s, "a");
  await s.quiet();
  expect(s.heard()).toMatch(/SUMMARY[^]*still at work.*slow \(agent-2\)/);
  expect(count(s.heard(), "RESULT-a.")).toBe(1);
});

test.each(["rpc", "json"])(
  "a parent that compacts by itself in %s mode is reminded, and gets its result",
  async (mode) => {
    const end = gate();
    const reminded = (r) => (end.open(), r.heard.includes("still at work") ? "REMINDED" : "FORGOT");
    const root = compacting("ROOT", [calls(create("a")), { ...calls(bash(":")), usage: FULL }, reminded]);
    const s = await scene({ root, other: root, a: end.hold("RESULT-a.") }, { settings, start: mode === "rpc" });
    if (mode === "json") s.launch({ args: ["--mode", "json", "ROOT go"] });
    await reported(s, "a");
    await s.quiet();
    expect(s.heard()).toContain("SUMMARY");
    expect(JSON.stringify(s.of("root").at(-1).body)).toContain("REMINDED");
    expect(count(s.heard(), "RESULT-a.")).toBe(1);
  },
);

test("a child that compacts mid-run is reminded at once, gets its result, and is charged the summary", async () => {
  const end = gate();
  const reminded = (r) => (end.open(), r.heard.includes("still at work") ? "REMINDED" : "FORGOT");
  const a = compacting("TASK-a", [calls(create("b")), { ...calls(bash(":")), usage: FULL }, reminded]);
  const s = await scene({ root: delegate("a"), a, other: a, b: end.hold("RESULT-b.") }, { settings });
  const result = await reported(s, "a");
  const last = s.of("a").at(-1);
  expect(JSON.stringify(last.body)).toMatch(/SUMMARY.*REMINDED/);
  expect(count(last.heard, "RESULT-b.")).toBe(1);
  expect(result).toContain(`status="done" cost="$${billOf(s.children()).toFixed(2)}"`);
});

test("a child keeps the answer that made it compact, and recovers from an overflow", async () => {
  const overflow = { status: 400, text: "This model's maximum context length is 1000000 tokens" };
  const a = compacting("TASK-a", [calls(bash(":")), overflow, { text: "THE-ANSWER", usage: FULL }]);
  const s = await scene({ root: delegate("a"), a, other: a }, { settings });
  expect(await reported(s, "a")).toMatch(/status="done"[^]*THE-ANSWER/);
  expect(s.children().some(isSummary)).toBe(true);
});

test("a budget that is used up buys no summary", async () => {
  const a = compacting("TASK-a", [{ text: "SO-FAR", calls: [bash(":")], usage: FULL }]);
  const s = await scene({ root: delegate("a", { budget: 1 }), a, other: a }, { settings });
  expect(await reported(s, "a")).toMatch(/reason="budget"[^]*SO-FAR/);
  expect(s.children()).toHaveLength(1);
});
