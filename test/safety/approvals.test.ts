import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, calls, create, scene, until, wait } from "../../rig/scene.ts";
import { reported, rested } from "../../rig/talk.ts";

const ONE_SLOT = { TEAM_MAX_RUNNING: "1" };

const confirms = (s) => s.pi.events.filter(({ method }) => method === "confirm");

async function approve(s, index: number) {
  const { id } = await until("the dialog", () => confirms(s)[index]);
  await s.quiet();
  s.pi.child.stdin.write(`${JSON.stringify({ type: "extension_ui_response", id, confirmed: true })}\n`);
}

test("two agents that wait for one confirmation both go on, on one slot", async () => {
  const away = (name: string) => [calls(create(name, { working_dir: "../away" })), calls(wait(name))];
  const s = await scene(
    { root: [calls(create("a"), create("b"))], a: away("c"), b: away("d") },
    { files: { "away/file": "" }, env: ONE_SLOT },
  );
  await s.asked("b");
  await approve(s, 0);
  for (const name of ["a", "b"]) expect(await reported(s, name)).toContain('status="done"');
  expect([s.of("c").length, s.of("d").length, confirms(s).length]).toEqual([1, 1, 1]);
});

test("Escape ends a spawn that waits for another agent's confirmation", async () => {
  const away = (name: string) => calls(create(name, { working_dir: "../away" }));
  const joining = () => until("the dialog", () => confirms(s)[0]).then(() => away("d"));
  const s = await scene({ root: [calls(create("a")), joining], a: [away("c")] }, { files: { "away/file": "" } });
  await until("the second spawn", () => s.of("root")[1]?.answeredAt);
  await s.quiet();
  await s.pi.send({ type: "abort" });
  await rested(s);
  await approve(s, 0);
  await reported(s, "a");
  expect([s.of("c").length, s.of("d").length]).toEqual([1, 0]);
});

test.each([
  ["", ""],
  ["switchable ", 'pi.registerCommand("switch", { handler() {} });'],
])("a %sguard that asks in turns does not hang the tree, and what it allows waits for a slot", async (_, extra) => {
  const guard = `let turn = Promise.resolve();
    export default (pi) => {
      ${extra}
      pi.on("tool_call", async ({ toolName, input }, ctx) => {
        if (toolName !== "bash") return undefined;
        return (await (turn = turn.then(() => ctx.ui.confirm("Allow?", input.command)))) ? undefined : { block: true };
      });
    };`;
  const work = (name: string) => [calls(bash(`echo in >> log; sleep 1.5; echo out >> log # ${name}`))];
  const s = await scene(
    { root: [calls(create("a"), create("b"))], a: work("a"), b: work("b") },
    { files: { ".pi/agent/extensions/guard.ts": guard }, env: ONE_SLOT },
  );
  await s.asked("b");
  await approve(s, 0);
  await approve(s, 1);
  for (const name of ["a", "b"]) expect(await reported(s, name)).toContain('status="done"');
  expect(readFileSync(s.path("log"), "utf8")).toBe("in\nout\nin\nout\n");
});
