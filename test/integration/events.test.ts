import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import { type SceneOptions, type Scripts, calls, count, create, gate, scene, until } from "../../rig/scene.ts";

const CLIENT = join(import.meta.dirname, "client.ts");
type Request = [name: string, args: object];

async function withClient(scripts: Scripts, options: SceneOptions = {}) {
  const s = await scene(scripts, { packages: [CLIENT, PACKAGE], start: false, ...options });
  const file = s.path("log.jsonl");
  const answers = (name: string) =>
    (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [])
      .map((line) => JSON.parse(line))
      .filter((record) => record.name === name)
      .map(({ value, error }) => error ?? value);
  const answer = (name: string, times = 1) => until(`answer ${times} to ${name}`, () => answers(name)[times - 1]);
  const send = (...requests: Request[]) => s.pi.prompt(`/call ${JSON.stringify(requests)}`);
  async function ask(name: string, args: object = {}) {
    const before = answers(name).length;
    await send([name, args]);
    return answer(name, before + 1);
  }
  s.launch();
  return { s, answers, answer, send, ask };
}

const spawn = (name: string, options: object = {}): Request => ["spawn", create(name, options)[1] as object];

test.each([
  ["before", [CLIENT, PACKAGE]],
  ["after", [PACKAGE, CLIENT]],
])("an extension that loads %s ours spawns as the session starts, and alone gets the result", async (_, packages) => {
  const long = "x".repeat(100_000);
  const files = { "project/at-start.json": [spawn("a"), ["wait", { id: "a" }]] };
  const { s, answer, answers } = await withClient({ a: long }, { packages, files });
  expect(await answer("wait")).toMatchObject({ id: "agent-1", status: "done", output: long });
  expect(answers("spawn")).toMatchObject([{ id: "agent-1", name: "a", parent: "main", model: "rig/main" }]);
  expect(answers("event")).toEqual(expect.arrayContaining(["spawned a", "spent a", "settled a"]));
  expect(s.of("a")[0].tools).not.toContain("ask_parent");
  await s.pi.prompt("ROOT go");
  expect((await s.asked("root")).heard).toBe("ROOT go");
  await expect.poll(s.cost).toBeGreaterThanOrEqual(0.02);
});

test("messages, stops, limits and bad requests; an unclaimed result goes to the conversation, unforged", async () => {
  const { s, ask, send, answer } = await withClient(
    { root: [calls(create("own"))], b: { hang: true } },
    { env: { TEAM_MAX_CALLS: "4" } },
  );
  await s.pi.prompt("ROOT go");
  await s.told("RESULT-own.");
  expect(await ask("wait", { id: "own" })).toContain("its result is its parent's");

  await send(spawn("a"));
  await s.told("RESULT-a.");
  await send(spawn("b"), ["wait", { id: "b" }]);
  await s.asked("b");
  expect(await ask("message", { id: "b", message: "hurry" })).toBe("sent");
  expect(await ask("stop", { id: "b" })).toMatchObject({ status: "stopped" });
  expect(await answer("wait", 2)).toMatchObject({ name: "b", reason: "terminated" });
  await send(["message", { id: "a", message: "MORE" }], ["wait", { id: "a" }]);
  expect(await answer("wait", 3)).toMatchObject({ output: "RESULT-a.", usage: { cost: expect.closeTo(0.04) } });
  expect(s.of("a")[1].fresh).toContain("MORE");

  expect(await ask(...spawn("c"))).toContain("TEAM_MAX_CALLS");
  expect(await ask("spawn", {})).toMatch(/required.*prompt/);
  expect(await ask(...spawn("c", { budget: "1" }))).toBe("budget must be number.");
  expect(await ask(...spawn("c", { runner: "cloud" }))).toContain("local, process, remote");
  expect(await ask(...spawn("c", { sandbox: "strict" }))).toMatch(/"sandbox".*working_dir/);
  expect(await ask("stop", { id: "nobody" })).toMatch(/no agent "nobody".*agent-1/);
  expect(await ask("watch", { listener: 1 })).toMatch(/listener must be/);
  expect(await ask("list")).toMatchObject([
    { name: "own", total: { cost: expect.closeTo(0.02) }, result: { output: "RESULT-own." } },
    { name: "a" },
    { name: "b" },
  ]);
  await s.quiet();
  expect(["RESULT-a.", "terminated", "FORGED"].map((text) => count(s.heard(), text))).toEqual([1, 0, 0]);

  await s.pi.prompt("/careless");
  const shown = await until("an error", () => s.pi.events.find(({ type }) => type === "extension_error"));
  expect(shown.error).toContain('no agent "nobody"');
});

test("a reload ends waits and watches; the new load takes one result, and the conversation gets the other", async () => {
  const end = gate();
  const { s, send, answer, answers } = await withClient({ a: end.hold("RESULT-a."), b: end.hold("RESULT-b.") });
  await s.pi.prompt("ROOT go");
  await send(spawn("a"), spawn("b"), ["wait", { id: "a" }], ["wait", { id: "b" }]);
  await Promise.all([s.asked("a"), s.asked("b")]);
  await s.pi.prompt("/again");
  expect(await answer("wait", 2)).toContain("reloaded");
  await send(["wait", { id: "a" }], ["list", {}]);
  await answer("list");
  end.open();
  expect(await answer("wait", 3)).toMatchObject({ output: "RESULT-a." });
  await s.told("RESULT-b.");
  await s.quiet();
  expect([count(s.heard(), "RESULT-a."), count(s.heard(), "RESULT-b.")]).toEqual([0, 1]);
  expect(answers("event").filter((event) => event === "settled a")).toHaveLength(1);
});

test("a request that is awaited before ours can start is refused instead of hanging pi", async () => {
  const { answer, ask } = await withClient({}, { files: { "project/awaited-at-start.json": [spawn("a")] } });
  expect(await answer("spawn")).toContain("agent-tree:ready");
  expect(await ask("list")).toEqual([]);
});
