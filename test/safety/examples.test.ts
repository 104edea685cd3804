import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compatibleGroups, examples, loading } from "../../rig/examples.ts";
import { bash, calls, create, gate, scene, wait } from "../../rig/scene.ts";
import { put, resultOf } from "../../rig/talk.ts";
import { contentOf } from "./kit.ts";

const groups = compatibleGroups(examples(), 6).map(
  (group) => [group.map(({ name }) => name).join(", "), group] as const,
);

test("pi has examples to run beside", () => {
  expect(groups.flatMap(([, group]) => group).length).toBeGreaterThan(40);
});

test.each(groups)("agents work, and leave the user's work alone, beside %s", async (_, group) => {
  const agents = [
    create("a", { prompt: "TASK-a, and explain !{touch ran}" }),
    create("b", { worktree: true, runner: "process" }),
    create("c", { agent: "scout" }),
  ];
  const work = (name: string) => [calls(put(name, name)), calls(bash(`cat ${name}`))];
  // The main conversation's own run is kept open, so that whatever happens is the agents' doing.
  const root = [calls(...agents, wait("a", "b", "c")), gate().hold("ok")];
  const s = await scene(
    { root, a: work("a"), b: work("b"), c: [calls(["read", { path: "f" }])] },
    {
      files: { "project/f": "old", "project/.pi/.keep": "", ".profile": "" },
      git: true,
      start: false,
      args: ["--mode", "rpc", ...loading(group)],
      onDialog: ({ method }) => method === "confirm" && { confirmed: true },
    },
  );
  writeFileSync(s.path("f"), "half done");
  await s.launch().prompt("ROOT go");
  const { fresh } = await s.asked("root", 2);
  for (const name of ["a", "b", "c"]) expect(resultOf(fresh, name)).toMatch(/status="done"[^]*RESULT-/);
  expect(["a", "b", "c"].map((name) => s.of(name).at(-1)?.fresh)).toEqual(["a", "b", "half done"]);
  expect(["a", "b", "ran", "f"].map((name) => contentOf(s, name))).toEqual(["a", undefined, undefined, "half done"]);
  expect([s.git("log", "--format=%s"), s.git("stash", "list"), s.pi.child.exitCode]).toEqual(["start\n", "", null]);
  expect(s.pi.events.filter(({ type, event }) => type === "extension_error" && event !== "session_start")).toEqual([]);
  expect(resultOf(fresh, "b")).toMatch(/^Changed: b \S+ \S+$/m);
});
