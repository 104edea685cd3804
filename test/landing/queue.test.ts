// `apply`: what lands, in which order, and what stays on its branch.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { type Scene, bash, calls, create, gate, range, until, wait } from "../../rig/scene.ts";
import { delegate, put, reported, tell } from "../../rig/talk.ts";
import { extension } from "../safety/kit.ts";
import { afterEdit, beside, branchIn, linesOf, play, read, runCommand } from "./kit.ts";

/** A check that the test lets through run by run, by the number of the run. */
function steered(s: Scene) {
  const runs = beside(s, "runs");
  return {
    command: `echo run >> ${runs}; n=$(wc -l < ${runs}); until test -e ${beside(s, "go-")}$n; do sleep 0.05; done`,
    began: (run: number) => until(`check ${run}`, () => linesOf(runs).length >= run),
    pass: (run: number) => writeFileSync(beside(s, `go-${run}`), ""),
    count: () => linesOf(runs).length,
  };
}

test("of changes that pass alone and fail together one lands, and its rivals' corrections hold nobody up", async () => {
  const options = { apply: true, verify: "test $(ls | grep -c ^rival) -lt 2" };
  const started = gate();
  const s = await play((user) => ({
    root: [calls(...["r0", "r1", "c"].map((name) => create(name, { ...options, group: "g" })))],
    "*": async ({ who, turn }) => {
      if (turn === 0) return calls(put(`rival-${who}`));
      if (turn === 1) await until("both rivals", () => user.of("r0")[1] && user.of("r1")[1]);
      if (turn !== 2) return "Done.";
      started.open();
      await until("c to land", () => read(user, "c"));
      return calls(bash(`mv rival-${who} other`));
    },
    c: [started.hold(calls(put("c")))],
  }));
  await reported(s, "c");
  expect(s.heard().match(/^Applied/gm)).toHaveLength(3);
  expect(s.git("status", "--porcelain")).toMatch(/^\?\? c\n\?\? other\n\?\? rival-r\d\n$/);
});

test("the check runs again only on files that it has not passed on, and a checkout that keeps changing gets nothing", async () => {
  const s = await play((user) => ({
    root: [
      ...delegate("a", { apply: true, verify: steered(user).command }),
      ...delegate("b", { apply: true, verify: steered(user).command }),
    ],
    a: [calls(put("a.txt", "A\n"))],
    b: [calls(put("b.txt", "B\n"))],
  }));
  const check = steered(s);
  check.pass(1);
  expect(await reported(s, "a")).toContain("Applied: a.txt");
  for (const run of range(6).map((index) => index + 2)) {
    await check.began(run);
    writeFileSync(s.path("notes.md"), `${run}\n`);
    check.pass(run);
  }
  const result = await reported(s, "b");
  expect(result).toMatch(/status="done"[^]*kept changing[^]*NOT APPLIED/);
  expect([check.count(), read(s, "b.txt"), read(s, "notes.md")]).toEqual([7, "b\n", "7\n"]);
  runCommand(s, result, "To apply them");
  expect([read(s, "b.txt"), read(s, "notes.md")]).toEqual(["B\n", "7\n"]);
});

test("markers that an agent leaves never reach the user's files, not by the apply command either", async () => {
  const s = await play((user) => ({
    root: [calls(create("idle", { apply: true }), create("mover", { apply: true }), wait("idle", "mover"))],
    idle: [calls(put("a.txt", "A\n")), afterEdit(user, "a.txt", "MINE\n", "Done.")],
    mover: [calls(put("b.txt", "B\n")), afterEdit(user, "b.txt", "MINE\n", "Done."), calls(bash("mv b.txt c.txt"))],
  }));
  const [idle, mover] = [await reported(s, "idle"), await reported(s, "mover")];
  expect(idle).toMatch(/status="failed"[^]*markers are still in a\.txt/);
  expect(mover).toMatch(/status="failed"[^]*markers are still in c\.txt/);
  expect(s.git("show", `${branchIn(idle)}:a.txt`)).toBe("A\n");
  expect(() => runCommand(s, mover, "To apply them")).toThrow(/c\.txt[^]*Send its agent a message/);
  expect([read(s, "a.txt"), read(s, "b.txt"), read(s, "c.txt")]).toEqual(["MINE\n", "MINE\n", null]);
});

test("nothing lands that the parent may not write at that moment", async () => {
  const policy = extension(
    "policy",
    `export default (pi) => {
      pi.registerCommand("plan", { handler: () => pi.setActiveTools(pi.getActiveTools().filter((name) => !/^(edit|write)$/.test(name))) });
      pi.on("tool_call", ({ toolName, input }) => toolName === "write" && input.path.endsWith("b.txt") ? { block: true, reason: "PROTECTED" } : undefined);
    };`,
  );
  const s = await play(
    (user) => ({
      root: [...delegate("b", { apply: true }), ...delegate("a", { apply: true, verify: steered(user).command })],
      a: [calls(put("a.txt", "A\n"))],
      b: [calls(bash("echo B > b.txt"))],
    }),
    { files: policy },
  );
  expect(await reported(s, "b")).toMatch(/did not land: .*b\.txt: PROTECTED[^]*branch pi-agent\/b-/);
  await steered(s).began(1);
  await s.pi.prompt("/plan");
  steered(s).pass(1);
  expect(await reported(s, "a")).toMatch(/status="done"[^]*did not land: .*plan mode[^]*branch pi-agent\/a-/);
  expect(s.git("status", "--porcelain")).toBe("");
});

test("the parent hears what the earlier steps of a chain applied, and a later step starts from the landed files", async () => {
  const s = await play(() => ({
    root: [
      calls(
        create("a", { apply: true }),
        create("b", { apply: true, after: ["a"] }),
        create("c", { worktree: true, after: ["b", "a"] }),
        wait("c"),
      ),
    ],
    a: [calls(put("a.txt", "A\n"))],
    b: [calls(put("a.txt", "A and B\n"), put("b.txt", "B\n"))],
    c: [calls(bash("cat a.txt"))],
  }));
  const result = await reported(s, "c");
  expect(result.match(/^Applied.*/gm).toSorted()).toEqual([
    expect.stringMatching(/^Applied: a\.txt \(by a /),
    expect.stringMatching(/^Applied: a\.txt, b\.txt \(by b /),
  ]);
  expect(s.of("c")[1].results).toEqual(["A and B\n"]);
});

test("a race lands one fix", async () => {
  const options = { apply: true, verify: "true", group: "g", strategy: "race" };
  const names = ["a", "b", "c"];
  const s = await play((user) => ({
    root: [calls(...names.map((name) => create(name, options)))],
    "*": async ({ who, turn }) => {
      if (turn === 0) return calls(put(`fix-${who}`));
      await until("all fixes", () => names.every((name) => user.of(name)[1]));
      return "Done.";
    },
  }));
  await reported(s, "c");
  const [, winner] = /^\?\? fix-(\w)\n$/.exec(s.git("status", "--porcelain"));
  expect(await reported(s, winner)).toMatch(/status="done"[^]*Applied/);
  expect(s.heard().match(/status="stopped"/g)).toHaveLength(2);
});

test("a continued agent lands its new work, keeps the user's edits to the old, and does not repeat what was undone", async () => {
  const lines = (first: string, last: string) => `${first}\n${"same\n".repeat(5)}${last}\n`;
  const s = await play((user) => ({
    root: [
      ...delegate("a", { apply: true, verify: "true" }),
      afterEdit(user, "new.txt", lines("MINE", "A"), calls(tell("a", "More."), wait("a"))),
      ({ heard }) => {
        runCommand(user, heard, "To undo that");
        return calls(tell("a", "A question."), wait("a"));
      },
    ],
    a: [calls(put("new.txt", lines("A", "A"))), "ONE", calls(put("new.txt", lines("A", "MORE"))), "TWO", "THREE"],
  }));
  await s.told("TWO");
  expect(s.heard().match(/^Applied: new\.txt$/gm)).toHaveLength(2);
  await s.told("THREE");
  expect(await reported(s, "a")).toContain("landed before and was undone");
  expect(read(s, "new.txt")).toBe(lines("MINE", "A"));
  runCommand(s, await reported(s, "a"), "To apply them");
  expect(read(s, "new.txt")).toBe(lines("MINE", "MORE"));
});

test("a message that comes during the check is read before anything lands", async () => {
  const s = await play((user) => ({
    root: [
      calls(create("a", { apply: true, verify: steered(user).command })),
      () =>
        steered(user)
          .began(1)
          .then(() => calls(tell("a", "Not that file."))),
      () => ([1, 2].map((run) => steered(user).pass(run)), calls(wait("a"))),
    ],
    a: [calls(put("wrong.txt")), "Done.", calls(bash("mv wrong.txt right.txt"))],
  }));
  expect(await reported(s, "a")).toContain("Applied: right.txt\n");
  expect(read(s, "wrong.txt")).toBe(null);
});

test("after kill -9 during the check on the merged files, the work lands once and without the check's litter", async () => {
  const s = await play((user) => ({
    root: ({ turn, fresh }) => {
      if (turn === 0) return calls(create("a", { apply: true, verify: `touch litter; ${steered(user).command}` }));
      return fresh.includes("again") ? calls(wait("a")) : "ok";
    },
    a: [calls(bash("echo A >> a.txt")), afterEdit(user, "b.txt", "MINE\n", "Done.")],
  }));
  const check = steered(s);
  check.pass(1);
  await check.began(2);
  await s.pi.stop("SIGKILL");
  check.pass(3);
  await s.launch({ args: ["--mode", "rpc", "-c"] }).prompt("again");
  expect(await reported(s, "a")).toMatch(/status="done"[^]*Applied: a\.txt\n/);
  expect([s.git("status", "--porcelain"), read(s, "a.txt")]).toEqual([" M a.txt\n M b.txt\n", "a\nA\n"]);
  expect([s.of("a").length, check.count()]).toEqual([2, 3]);
});
