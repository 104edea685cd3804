import { appendFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { Type } from "typebox";
import { expect, onTestFinished, test, vi } from "vitest";
import { type SceneOptions, type Scripts, bash, calls, count, scene, until } from "../../rig/scene.ts";
import { piRunner } from "../../session/sdk/index.ts";
import { type StoredEvent, Supervisor } from "../../supervisor/index.ts";

/** This process takes the scene's home for its own, as a user's program would. */
async function program(scripts: Scripts, options: SceneOptions = {}) {
  const s = await scene(scripts, { ...options, packages: [], start: false });
  for (const [name, value] of Object.entries(s.home.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return s;
}

test("by default an agent only reads, on the user's model, and nothing of the project's .pi takes effect", async () => {
  const s = await program(
    { a: [calls(["read", { path: "note.txt" }], bash("touch ran"))] },
    {
      files: {
        "project/note.txt": "NOTE",
        "project/AGENTS.md": "HOUSE-RULES",
        "project/.pi/SYSTEM.md": "PROJECT-SYSTEM",
        "project/.pi/settings.json": { defaultModel: "mini" },
        "project/.pi/extensions/own.ts": `throw new Error("loaded");`,
      },
    },
  );
  await using supervisor = new Supervisor({ runner: await piRunner({ cwd: s.home.cwd, instructions: "BE-BRIEF" }) });
  supervisor.spawn({ prompt: "TASK-a" });
  expect(await supervisor.wait()).toMatchObject([{ status: "done", output: "RESULT-a." }]);
  const [first, second] = s.of("a");
  expect(first.model).toBe("main");
  expect(first.tools.toSorted()).toEqual(["find", "grep", "ls", "read"]);
  expect(first.system).toContain("HOUSE-RULES");
  expect(first.system).toContain("BE-BRIEF");
  expect(first.system).not.toContain("PROJECT-SYSTEM");
  expect(second.fresh).toContain("NOTE");
  expect(existsSync(s.path("ran"))).toBe(false);
  expect(supervisor.snapshot().total.cost).toBeCloseTo(s.model.spent());
});

test("a continuation and a restart go on from the transcript", async () => {
  const s = await program(
    { a: ["FIRST", calls(["ls", {}]), { status: 500 }, "SECOND"] },
    { settings: { retry: { enabled: false } } },
  );
  await using supervisor = new Supervisor({ runner: await piRunner({ cwd: s.home.cwd }) });
  const { id } = supervisor.spawn({ prompt: "TASK-a", fallbackModels: ["rig/mini"] });
  await supervisor.wait();
  await supervisor.message(id, "AND-THEN");
  expect(await supervisor.wait()).toMatchObject([{ status: "done", output: "SECOND" }]);
  const last = s.of("a")[3];
  expect(last).toMatchObject({ model: "mini", turn: 2 });
  expect([count(last.heard, "TASK-a"), count(last.heard, "AND-THEN")]).toEqual([1, 1]);
});

test("an answer that matches its schema is the result's value", async () => {
  const s = await program({ a: ["three", '```json\n{"count":3}\n```'] });
  const runner = await piRunner({ cwd: s.home.cwd, schema: Type.Object({ count: Type.Number() }) });
  await using supervisor = new Supervisor({ runner });
  expect(await supervisor.spawn({ prompt: "TASK-a" }).wait()).toMatchObject({ status: "done", value: { count: 3 } });
});

test("with a journal and a folder, another supervisor resumes an agent; with only one of them it is refused", async () => {
  const s = await program({ a: [calls(["ls", {}]), { hang: true }] });
  const transcripts = join(s.home.root, "transcripts");
  const journalOf = (events: StoredEvent<undefined>[]) => ({
    read: () => events,
    append: (event: StoredEvent<undefined>) => void events.push(event),
  });
  const open = async (events: StoredEvent<undefined>[], folder?: string) =>
    new Supervisor<undefined>({
      runner: await piRunner({ cwd: s.home.cwd, transcripts: folder }),
      journal: journalOf(events),
    });
  const events: StoredEvent<undefined>[] = [];
  const first = await open(events, transcripts);
  first.spawn({ prompt: "TASK-a" });
  await s.asked("a", 2);
  await first.pause();
  const file = join(transcripts, "agent-1.jsonl");
  expect(statSync(file).mode & 0o777).toBe(0o600);
  appendFileSync(file, '{"type":"mess');

  const [forgetful] = await (await open([...events])).wait();
  expect(forgetful).toMatchObject({ status: "failed", cause: expect.stringContaining('"transcripts" folder') });
  const stranger = await open([], transcripts);
  const stored = readFileSync(file, "utf8");
  stranger.spawn({ prompt: "TASK-b" });
  expect((await stranger.wait())[0].cause).toContain("Another supervisor's agent-1");
  expect(readFileSync(file, "utf8")).toBe(stored);

  expect(await (await open(events, transcripts)).wait()).toMatchObject([{ status: "done", output: "RESULT-a." }]);
  expect(s.of("a")[2].turn).toBe(1);
});

test("a served tool spawns under its caller, and its errors reach the model", async () => {
  const s = await program({ a: [calls(["delegate", { task: "TASK-b" }]), calls(["delegate", { task: " " }])] });
  const delegate = { name: "delegate", description: "Delegate.", parameters: Type.Object({ task: Type.String() }) };
  const supervisor: Supervisor<undefined> = new Supervisor<undefined>({
    runner: await piRunner({ cwd: s.home.cwd, servedTools: [delegate] }),
    limits: { maxRunning: 1 },
    async serve({ id: as }, _name, args, signal) {
      const { id } = supervisor.spawn({ prompt: (args as { task: string }).task }, { as });
      return (await supervisor.wait([id], { as, signal }))[0].output;
    },
  });
  supervisor.spawn({ prompt: "TASK-a" });
  expect(await supervisor.wait()).toMatchObject([{ output: "RESULT-a." }]);
  expect(s.of("a").map(({ results }) => results)).toEqual([[], ["RESULT-b."], ["The prompt is empty."]]);
  expect(supervisor.snapshot().children[0].children).toMatchObject([{ status: "done" }]);
});

test("a named guard binds the agent, its dialogs are refused, and no process outlives the agent", async () => {
  const guard = `export default (pi) => pi.on("tool_call", async ({ input }, ctx) =>
    input.command.includes("touch") && !(await ctx.ui.confirm("Allow?", "")) ? { block: true, reason: "REFUSED" } : undefined);`;
  const s = await program(
    { a: [calls(bash("sleep 987 >/dev/null 2>&1 &"), bash("touch ran")), { hang: true }] },
    { files: { "guard.ts": guard } },
  );
  const extensions = [join(s.home.root, "guard.ts")];
  const supervisor = new Supervisor({ runner: await piRunner({ cwd: s.home.cwd, tools: ["bash"], extensions }) });
  const { id } = supervisor.spawn({ prompt: "TASK-a" });
  expect((await s.asked("a", 2)).fresh).toContain("REFUSED");
  expect(s.running("sleep 987")).not.toEqual([]);
  await supervisor.stop([id]);
  await until("the process to end", () => s.running("sleep 987").length === 0);
  expect(existsSync(s.path("ran"))).toBe(false);
});

test("a bad model, tool, directory, schema or extension fails the agent with the cause, before any request", async () => {
  const s = await program({});
  const supervisor = new Supervisor({ runner: await piRunner({ cwd: s.home.cwd }) });
  supervisor.spawn({ prompt: "x", model: "rig/nope" });
  for (const config of [{ tools: ["Bash"] }, { cwd: "nowhere" }, { schema: { type: "text" } }]) {
    supervisor.spawn({ prompt: "x", config });
  }
  const unguarded = new Supervisor({ runner: await piRunner({ cwd: s.home.cwd, extensions: [s.path("guard.ts")] }) });
  unguarded.spawn({ prompt: "x" });
  const results = [
    ...(await supervisor.wait(["agent-1", "agent-2", "agent-3", "agent-4"])),
    ...(await unguarded.wait()),
  ];
  expect(results.map(({ cause }) => cause)).toEqual([
    expect.stringMatching(/no model "rig\/nope".*rig\/main/),
    expect.stringMatching(/no tool "Bash".*bash/),
    expect.stringContaining("nowhere"),
    expect.stringContaining("not a valid JSON Schema"),
    expect.stringContaining("guard.ts cannot load"),
  ]);
  expect(s.model.requests).toEqual([]);
});
