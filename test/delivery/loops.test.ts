import { expect, test } from "vitest";
import { bash, calls, create, scene, wait } from "../../rig/scene.ts";
import { reported, tell } from "../../rig/talk.ts";

const missing = calls(["read", { path: "missing.txt" }]);
const upTo = (turns: number, reply) => (r) => (r.turn < turns ? reply(r) : "THE-END");
const WARNING = "you will be stopped";

test("a call or a cycle that keeps giving the same result is warned of, then stopped; progress and polling are not", async () => {
  const scripts = {
    same: (r) => (r.fresh.includes("INSTEAD") ? "RECOVERED" : missing),
    apart: () => calls(bash("seq 5000")),
    cycle: (r) => [missing, calls(bash("echo a")), calls(bash("echo b"), bash("echo c"))][r.turn % 3],
    relapses: (r) => (r.fresh.includes(WARNING) ? calls(bash("pwd")) : missing),
    heeds: (r) => (r.fresh.includes(WARNING) ? "THE-END" : missing),
    progresses: upTo(24, () => calls(bash("echo x >>log; wc -l log"))),
    polls: upTo(11, () => calls(bash("sh ready.sh"))),
    alternates: upTo(22, (r) => (r.turn % 2 ? missing : calls(bash("sleep 1")))),
  };
  const names = Object.keys(scripts);
  const root = [
    calls(...names.map((name) => create(name, name === "apart" ? { runner: "process" } : {}))),
    calls(wait(...names)),
    calls(tell("same", "Do this INSTEAD."), wait("same")),
  ];
  const s = await scene({ ...scripts, root }, { files: { "project/ready.sh": "sleep 1; test -f never" } });
  const { fresh } = await s.asked("root", 3);
  const warnedAt = (name: string) => s.of(name).findIndex((request) => request.fresh.includes(WARNING));
  for (const name of ["same", "apart", "cycle", "relapses"]) {
    expect(fresh).toContain(`name="${name}" status="stopped" reason="loop"`);
  }
  expect(names.map(warnedAt)).toEqual([10, 10, 30, 10, 10, -1, -1, -1]);
  expect(s.of("apart")).toHaveLength(20);
  for (const name of ["heeds", "progresses", "polls", "alternates"]) {
    expect(await reported(s, name)).toMatch(/status="done"[^]*THE-END/);
  }
  expect((await s.asked("root", 4)).fresh).toMatch(/status="done"[^]*RECOVERED/);
});
