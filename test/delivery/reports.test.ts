import { existsSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import * as providers from "../../rig/providers/scene.ts";
import { bash, calls, count, create, gate, range, scene, until, wait } from "../../rig/scene.ts";
import { delegate, put, reported, rested, resultOf, tell } from "../../rig/talk.ts";
import { reportOf } from "../../session/report.ts";

const REPORT = "THE-REPORT: three faults, in detail. ".repeat(20).trim();
const saying = (text: string, ...list) => ({ text, calls: list.length > 0 ? list : [bash(":")] });
const outputOf = (frame: string) => /<agent-output>\n([^]*?)\n<\/agent-output>/.exec(frame)?.[1];
const startAll = (names: string[], options = {}) => calls(...names.map((name) => create(name, options[name])));

test("a report that a sign-off follows is kept, and narration and superseded replies are not", async () => {
  const scripts = {
    tidy: [saying("Looking."), saying(REPORT), saying("Cleaning up."), "Done."],
    terse: [saying("The fault is in cart.ts, line 12."), "See above."],
    narrator: [...range(4).map((i) => saying(`Now step ${i} of the plan.`, bash(`echo ${i}`))), "Fixed."],
    planner: [saying(REPORT), ...range(6).map((i) => calls(bash(`echo ${i}`))), "Fixed."],
    repeats: [saying(REPORT), `So: ${REPORT}`],
    outdated: [saying(REPORT, create("kid"), wait("kid")), "Done, see above."],
    stopper: [calls(create("idle")), saying(REPORT, ["terminate_agent", { ids: ["idle"] }]), "Done."],
    corrected: [REPORT, "[1]"],
    broken: [saying(REPORT), saying("Tidying."), { status: 400, text: "BAD" }],
  };
  const names = Object.keys(scripts);
  const root = [startAll(names, { corrected: { schema: { type: "array" } } }), calls(wait(...names))];
  const s = await scene({ ...scripts, root, idle: { hang: true } });
  await reported(s, "broken");
  expect(Object.fromEntries(names.map((name) => [name, outputOf(resultOf(s.heard(), name))]))).toEqual({
    tidy: `${REPORT}\n\n[later]\n\nDone.`,
    terse: "The fault is in cart.ts, line 12.\n\n[later]\n\nSee above.",
    narrator: "Fixed.",
    planner: "Fixed.",
    repeats: `So: ${REPORT}`,
    outdated: "Done, see above.",
    stopper: `${REPORT}\n\n[later]\n\nDone.`,
    corrected: "[1]",
    broken: `${REPORT}\n\n[later]\n\nTidying.`,
  });
});

const FINDING = "The total skips the last item: cart.ts, line 12.";
const PLAN = "A plan, in many words. ".repeat(40).trim();

test.each([
  ["a short report before a bare sign-off", [FINDING, "Tidying.", "Done."], [0, 2]],
  ["a report shorter than its sign-off", ["No faults.", "I have finished; see the verdict above."], [0, 1]],
  ["a report in another language", ["Die Summe lässt den letzten Posten aus: cart.ts, Zeile 12.", "Fertig."], [0, 1]],
  ["a report before a wordy sign-off", [REPORT, "All is tidy, and nothing else has changed. ".repeat(10)], [0, 1]],
  ["a report after a longer plan", [PLAN, "Reading.", REPORT, "Done."], [0, 2, 3]],
  [
    "a short report after a plan",
    [PLAN, FINDING, "Now I will remove my scratch files, all of them.", "See above."],
    [0, 1, 3],
  ],
  ["no announcement", ["Let me read the diff of the last commit, and then its tests.", "As said above: fine."], [1]],
  ["no narration", [...range(9).map((i) => `Reading file ${i}, to see how it adds up the total.`), "Fixed."], [9]],
  ["no remark before a full answer", [FINDING, `${REPORT} See the table above.`], [1]],
])("the result holds %s", (_what, texts, kept) => {
  const words = texts.map((text, index) => ({ text, isAnswer: index === texts.length - 1 }));
  expect(reportOf(words).split("\n\n[later]\n\n")).toEqual(kept.map((index) => texts[index]));
});

test.each(["local", "process"])("a %s agent's report outlasts a late message and a restart, once", async (runner) => {
  const [asked, told] = [gate(), gate()];
  const root = [
    calls(create("a", { runner })),
    asked.hold(calls(tell("a", "Leave vendor out."))),
    () => (told.open(), calls(wait("a"))),
    calls(tell("a", "One more thing."), wait("a")),
  ];
  const a = [() => (asked.open(), told.hold(REPORT)()), { status: 500 }, "Understood.", "See above: no."];
  const s = await scene({ root, a }, { settings: { retry: { enabled: false } } });
  expect(outputOf((await s.asked("root", 4)).fresh)).toBe(`${REPORT}\n\n[later]\n\nUnderstood.`);
  expect(outputOf((await s.asked("root", 5)).fresh)).toBe("See above: no.");
});

test("commentary is no part of an answer, and is not an answer by itself", async () => {
  const s = await providers.scene(providers.MODELS.codex, {
    root: [startAll(["a", "b", "c"]), calls(wait("a", "b", "c"))],
    a: [{ preamble: "Let me sum up.", text: "ANSWER" }],
    b: [{ preamble: "I will look now." }, "ANSWER"],
    c: [saying(REPORT), "Done."],
  });
  await reported(s, "c");
  const outputs = ["a", "b", "c"].map((name) => outputOf(resultOf(s.heard(), name)));
  expect(outputs).toEqual(["ANSWER", "ANSWER", `${REPORT}\n\n[later]\n\nDone.`]);
});

test("a terminating tool gives the answer, and a compaction by an extension loses neither answer nor task", async () => {
  const example = "node_modules/@earendil-works/pi-coding-agent/examples/extensions/structured-output.ts";
  const compacting = `export default (pi) => {
    pi.on("turn_end", ({ message }, ctx) => { if (JSON.stringify(message.content).includes("COMPACT")) ctx.compact(); });
    pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore }, branchEntries }) =>
      ({ compaction: { summary: /TASK-\\w+/.exec(JSON.stringify(branchEntries))[0], firstKeptEntryId, tokensBefore } }));
  };`;
  const files = {
    ".pi/agent/compacting.ts": compacting,
    ".pi/agent/agents/compacts.md": "---\nextensions: ../compacting.ts\n---\nWork.",
  };
  const finding = { headline: "HEAD", summary: "THE-SUMMARY", actionItems: ["FIX-IT"] };
  const options = {
    typed: { schema: { type: "object", required: ["summary"] } },
    midway: { agent: "compacts" },
    last: { agent: "compacts" },
  };
  const names = ["plain", "typed", "midway", "last"];
  const s = await scene(
    {
      root: [startAll(names, options), calls(wait(...names))],
      midway: [calls(bash("seq 500")), saying("COMPACT"), "ANSWER"],
      last: [calls(bash("seq 500")), "ANSWER, and COMPACT"],
      "*": [calls(["structured_output", finding])],
    },
    { files, args: ["--mode", "rpc", "-e", join(PACKAGE, example)], settings: { compaction: { keepRecentTokens: 1 } } },
  );
  for (const name of ["plain", "typed"]) {
    expect(await reported(s, name)).toMatch(/status="done"[^]*THE-SUMMARY[^]*FIX-IT/);
    expect(s.of(name)).toHaveLength(1);
  }
  for (const name of ["midway", "last"]) expect(await reported(s, name)).toMatch(/status="done"[^]*ANSWER/);
  expect(s.of("midway").at(-1).heard).toMatch(/compacted[^]*Go on with your task/);
});

test.each([
  ["the main conversation", "root"],
  ["an agent", "boss"],
])("the waits in one message of %s share a cap that fits its window, and keep both ends", async (_who, reader) => {
  const names = range(8).map((i) => `n${i}`);
  const waits = [
    calls(...names.map((name) => create(name, { model: "rig/mini" })), ...names.map((name) => wait(name))),
  ];
  const textOf = (who: string) => `START-${who} ${"😀 finding\n".repeat(3000)}END-${who}`;
  const s = await scene({ root: delegate("boss"), [reader]: waits, "*": (r) => textOf(r.who) }, { start: false });
  const file = join(s.home.root, ".pi/agent/models.json");
  const models = JSON.parse(readFileSync(file, "utf8"));
  models.providers.rig.models.find(({ id }) => id === "main").contextWindow = 32_000;
  writeFileSync(file, JSON.stringify(models));
  await s.launch().prompt("ROOT go");
  const { results } = await s.asked(reader, 2);
  const bytes = Buffer.byteLength(results.slice(8).join(""));
  expect(bytes).toBeLessThanOrEqual(32_000);
  expect(bytes).toBeGreaterThan(30_000);
  for (const [index, name] of names.entries()) {
    const result = results[8 + index];
    expect(result).toMatch(new RegExp(`START-${name} [^\\uFFFD]*… cut …[^\\uFFFD]*END-${name}\\n`));
    expect(readFileSync(/All of it is in (\S+)/.exec(result)[1], "utf8") === textOf(name)).toBe(true);
  }
});

test("forty waits in one message keep to the cap too", async () => {
  const names = range(40).map((i) => `n${i}`);
  const root = [calls(...names.map((name) => create(name)), ...names.map((name) => wait(name)))];
  const s = await scene({ root, "*": (r) => `${"finding\n".repeat(1000)}END-${r.who}` });
  const results = (await s.asked("root", 2)).results.slice(40);
  expect(Buffer.byteLength(results.join(""))).toBeLessThanOrEqual(50_000);
  for (const [index, name] of names.entries()) expect(results[index]).toContain(`END-${name}\n`);
});

test("a result names a wrap-up, the changes below and before it, and the commands that were killed", async () => {
  const watcher = "while :; do echo 'up'; sleep 1; done >/dev/null 2>&1 &";
  const background = [bash("nohup sleep 415 >/dev/null 2>&1 &"), bash(watcher)];
  const options = {
    thrifty: { budget: 0.1 },
    hasty: { budget: 0.1 },
    second: { after: ["first"] },
    heir: { after: ["hasty"] },
    apart: { runner: "process" },
    boxed: { worktree: true },
  };
  const s = await scene(
    {
      root: [startAll(["thrifty", "hasty", "boss", "first", "second", "apart", "boxed", "clean", "heir"], options)],
      "*": (r) => (/wrap up/i.test(r.heard) ? "Migrated 3 files." : calls(bash(`echo ${r.turn}`))),
      boss: [calls(...background, create("kid"), wait("kid"))],
      kid: [calls(put("below.txt"))],
      first: [calls(put("before.txt"))],
      apart: [calls(...background)],
      boxed: [calls(...background)],
      second: [],
      heir: [],
      clean: [calls(bash("sleep 0.1 & wait"))],
    },
    { git: true, settings: { shellCommandPrefix: "export TOKEN=DUMMY-123" } },
  );
  expect(await reported(s, "thrifty")).toMatch(/status="done"[^]*wrap up as it neared its budget limit/);
  expect(await reported(s, "heir")).toMatch(/before it were told to wrap up.*: hasty /);
  expect(await reported(s, "boss")).toContain("Changed: below.txt +1");
  expect(await reported(s, "second")).toContain("The steps before it changed: before.txt");
  for (const name of ["boss", "apart", "boxed"])
    expect(await reported(s, name)).toContain(`killed: ${watcher}, sleep 415\n`);
  expect(await reported(s, "clean")).not.toMatch(/killed|wrap up|message_agent/);
  expect(s.heard()).not.toContain("DUMMY-123");
  expect(s.of("boss")[0].system).toMatch(/background are killed/);
});

test("a broken chain says how to go on, and does go on", async () => {
  const chain = [create("a"), create("b", { after: ["a"] }), create("c", { after: ["b"] }), wait("a", "b", "c")];
  const root = [calls(...chain), calls(tell("a", "AGAIN")), calls(wait("c")), calls(["check_agent", { id: "a" }])];
  const s = await scene({ root, a: [{ status: 400, text: "BAD" }] });
  await rested(s);
  const [, broken, continued, done, checked] = s.of("root").map(({ fresh }) => fresh);
  expect(resultOf(broken, "a")).toContain("message_agent continues it");
  expect(resultOf(broken, "c")).toContain("the first step of its chain that is not done");
  expect(continued).toContain("will run after it: b (agent-2), c (agent-3).");
  expect(done).toMatch(/status="done"[^]*RESULT-c\./);
  expect(checked).toContain("Its result was passed on to b (agent-2);");
});

test.runIf(existsSync("/dev/full"))("a result that meets a full disk comes with the next prompt", async () => {
  const [idle, waiting] = [gate(), gate()];
  const root = (r) => {
    if (r.turn === 0) return calls(create("a"), create("b"));
    return r.fresh.includes("WAIT") ? calls(wait("b")) : "ok";
  };
  const s = await scene({ root, a: idle.hold("RESULT-a."), b: waiting.hold("RESULT-b.") });
  await rested(s);
  const file = (await s.pi.send<{ sessionFile: string }>({ type: "get_state" })).data.sessionFile;
  const runs = () => s.pi.events.filter(({ type }) => type === "agent_settled").length;
  async function whileFull(arrive: () => void) {
    const before = runs();
    renameSync(file, `${file}.aside`);
    symlinkSync("/dev/full", file);
    arrive();
    await rested(s, before + 1);
    await s.quiet();
    // It is not tried again and again.
    expect(runs()).toBeLessThanOrEqual(before + 2);
    rmSync(file);
    renameSync(`${file}.aside`, file);
    const requests = s.of("root").length;
    const failed = runs();
    await s.pi.prompt("go on");
    await rested(s, failed + 1);
    return s.of("root")[requests].fresh;
  }
  expect(await whileFull(idle.open)).toContain("RESULT-a.");
  await s.pi.prompt("WAIT");
  await until("the wait", () => s.pi.events.some(({ toolName }) => toolName === "wait_for_agent"));
  expect(await whileFull(waiting.open)).toContain("RESULT-b.");
  expect([count(s.heard(), "RESULT-a."), count(s.heard(), "RESULT-b.")]).toEqual([1, 1]);
});
