import { execSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, calls, create, gate, scene, until, wait } from "../../rig/scene.ts";
import { delegate, put, reported, rested, tell } from "../../rig/talk.ts";

const project = { git: true, files: { "project/app.txt": "one\n", "project/.gitignore": "*.log\n" } };
const worktree = true;
const commandsIn = (text: string) => [...text.matchAll(/To apply them, run: (.*)/g)].map(([, command]) => command);
const branchIn = (result: string) => /on the branch (\S+),/.exec(result)[1];
const applyAll = (r) => calls(bash(commandsIn(r.fresh).join("; ")));

test("a worktree starts from the dirty checkout, and its changes arrive only by the command in its result", async () => {
  const looked = gate();
  const name = "--force it's $(odd)";
  const root = [
    calls(create("a", { worktree, name })),
    calls(["wait_for_agent", {}]),
    (r) => looked.hold(applyAll(r))(),
  ];
  const a = [calls(bash("cat app.txt notes.txt; echo three >> app.txt"), put("-a b.txt", "new"))];
  const s = await scene({ root, a }, { ...project, start: false });
  writeFileSync(s.path("app.txt"), "two\n");
  writeFileSync(s.path("notes.txt"), "UNTRACKED");
  const state = () => s.git("status", "--porcelain") + s.git("diff");
  const before = state();
  await s.launch().prompt("ROOT go");
  expect(await reported(s, name)).toMatch(/-a b\.txt \+1 −0, app\.txt \+1 −0[^]*NOT APPLIED/);
  expect(s.of("a")[1].results[0]).toBe("two\nUNTRACKED");
  expect(state()).toBe(before);
  looked.open();
  await rested(s);
  expect(["app.txt", "-a b.txt"].map((file) => readFileSync(s.path(file), "utf8"))).toEqual(["two\nthree\n", "new"]);
});

test("branches that conflict fail the step after them, and the second to be applied changes nothing", async () => {
  const root = [
    calls(create("a", { worktree }), create("b", { worktree }), create("c", { worktree, after: ["a", "b"] })),
    calls(wait("a", "b", "c")),
    applyAll,
  ];
  const s = await scene(
    { root, a: [calls(put("app.txt", "A\n"), put("a"))], b: [calls(put("app.txt", "B\n"), put("b"))] },
    project,
  );
  expect(await reported(s, "c")).toMatch(/status="failed"[^]*app\.txt/);
  expect((await s.asked("root", 4)).fresh).toMatch(/conflict[^]*app\.txt/i);
  const winner = readFileSync(s.path("app.txt"), "utf8").trim().toLowerCase();
  expect(["a", "b"].filter((file) => existsSync(s.path(file)))).toEqual([winner]);
  expect(s.of("c")).toEqual([]);
});

test("a step starts with the branches before it merged, and the parent hears of unapplied work through any step", async () => {
  const steps = [create("a", { worktree }), create("b", { worktree }), create("c", { worktree, after: ["a", "b"] })];
  const root = [calls(...steps, create("d", { after: ["c"] })), calls(wait("d")), applyAll];
  const s = await scene(
    { root, a: [calls(put("a", "A"))], b: [calls(put("b", "B"))], c: [calls(bash("cat a b > c"))] },
    project,
  );
  await rested(s);
  expect(["a", "b", "c"].map((file) => readFileSync(s.path(file), "utf8"))).toEqual(["A", "B", "AB"]);
});

test("work is kept when its agent is stopped, even below another, and so is an ignored output file", async () => {
  const working = gate();
  const root = [
    ...delegate("log", { worktree, output: "report.log" }),
    calls(create("a")),
    working.hold(calls(["terminate_agent", { ids: ["a"] }])),
  ];
  const s = await scene(
    {
      root,
      log: [calls(put("report.log", "REPORT"))],
      a: delegate("b", { worktree }),
      b: [calls(bash("echo HALF > half.txt; sleep 313"))],
    },
    project,
  );
  const [, path] = /in the file (.*)/.exec(await reported(s, "log"));
  expect(readFileSync(path, "utf8")).toBe("REPORT");
  await until("the sleep", () => s.running("sleep 313").some(({ command }) => command === "sleep 313"));
  working.open();
  expect(s.git("show", `${branchIn(await reported(s, "b"))}:half.txt`)).toBe("HALF\n");
});

test("a child works in its parent's worktree, and a continued agent finds its work again", async () => {
  const root = [...delegate("a", { worktree }), calls(["message_agent", { id: "a", message: "more" }], wait("a"))];
  const a = [...delegate("b"), "FIRST", calls(bash("cat b > again"))];
  const s = await scene({ root, a, b: [calls(put("b", "FROM-B"))] }, project);
  await rested(s);
  expect(s.git("show", `${branchIn(await reported(s, "a"))}:again`)).toBe("FROM-B");
  expect(s.git("status", "--porcelain")).toBe("");
});

test("children that are continued after their parent's worktree has closed work on its branch, and keep their output", async () => {
  const root = [...delegate("a", { worktree }), calls(tell("b", "more"), tell("c", "more"), wait("b", "c"))];
  const a = [calls(create("b", { output: "b.log" }), create("c"), wait("b", "c"))];
  const b = [calls(put("b.log", "FROM-B")), "FIRST", calls(bash("cat b.log > again"))];
  const c = ["FIRST", calls(bash("sleep 1; echo LATE > late"))];
  const s = await scene({ root, a, b, c }, project);
  const branch = branchIn(await reported(s, "a"));
  for (const name of ["b", "c"]) expect(await reported(s, name)).toContain('status="done"');
  expect(commandsIn(s.of("root").at(-1).fresh)).toHaveLength(1);
  expect(s.git("show", `${branch}:again`, `${branch}:late`)).toBe("FROM-BLATE\n");
  expect(s.git("worktree", "list").trim().split("\n")).toHaveLength(1);
});

test("a step after a worktree agent works on its result while that is unapplied, unless it declines", async () => {
  const look = [calls(bash("cat app.txt; pwd"))];
  const after = (name: string, source: string, more = {}) => create(name, { after: [source], ...more });
  const root = [
    calls(
      create("a", { worktree }),
      after("review", "a"),
      after("fix", "review"),
      after("plain", "a", { worktree: false }),
    ),
    calls(wait("fix", "plain")),
    calls(tell("a", "more"), wait("a")),
    calls(tell("review", "again"), wait("review")),
    applyAll,
    calls(after("late", "a"), wait("late")),
  ];
  const a = [calls(put("app.txt", "FIRST\n")), "ONE", calls(put("app.txt", "SECOND\n"))];
  const fix = [calls(bash("cat app.txt > fixed"))];
  const s = await scene({ root, a, review: [...look, "SEEN", ...look], fix, plain: look, late: look }, project);
  await rested(s);
  const seen = (name: string, request = 1) => s.of(name)[request].results[0].trim().split("\n");
  expect([seen("review")[0], seen("review", 3)[0]]).toEqual(["FIRST", "SECOND"]);
  expect([seen("plain"), seen("late")]).toEqual([
    ["one", s.home.cwd],
    ["SECOND", s.home.cwd],
  ]);
  expect(s.git("show", `${branchIn(await reported(s, "fix"))}:fixed`)).toBe("FIRST\n");
  expect(branchIn(await reported(s, "review"))).toBe(branchIn(await reported(s, "a")));
  expect(s.of("review")[0].task).toMatch(/To see the diff, run: git diff/);
  expect(s.children().filter(({ task }) => /to apply/i.test(task))).toEqual([]);
  expect(s.git("for-each-ref", "refs/pi-agent/review*")).toBe("");
});

test("a judge after rival attempts reads their diffs", async () => {
  const attempts = [create("a", { worktree }), create("b", { worktree })];
  const root = [calls(...attempts, create("judge", { after: ["a", "b"] }), wait("judge"))];
  const judge = [({ task }) => calls(bash(task.match(/git diff .*/g).join("; ")))];
  const s = await scene({ root, judge, a: [calls(put("app.txt", "A\n"))], b: [calls(put("app.txt", "B\n"))] }, project);
  const result = await reported(s, "judge");
  expect(s.of("judge")[1].fresh).toMatch(/\+A[^]*\+B/);
  expect([result.includes("before it conflict"), commandsIn(result).length]).toEqual([true, 2]);
});

test.each(["local", "process"])(
  "a confined %s parent applies and undoes its children's work, and names what it left",
  async (runner) => {
    const a = [
      calls(create("b", { worktree }), create("c", { worktree }), wait("b", "c")),
      ({ fresh }) => calls(bash([/git diff .*/.exec(fresh)[0], ...commandsIn(fresh)].join(" && "))),
      ({ fresh }) => calls(bash(/To undo that, run: (.*pi-agent\/c-.*)/.exec(fresh)[1])),
    ];
    const root = delegate("a", { worktree, runner });
    const s = await scene({ root, a, b: [calls(put("b", "FROM-B"))], c: [calls(put("c"))] }, project);
    const result = await reported(s, "a");
    expect(s.of("a")[2].fresh).toContain("+FROM-B");
    expect(result).toMatch(/Changed: b \+1 −0\nIt did not apply the changes of its agent c /);
    for (const command of commandsIn(result)) execSync(command);
    expect(s.git("status", "--porcelain")).toBe("?? b\n?? c\n");
  },
);
