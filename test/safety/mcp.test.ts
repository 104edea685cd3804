import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, create, gate, scene } from "../../rig/scene.ts";
import { delegate, reported, rested, script } from "../../rig/talk.ts";

const TOOL = "mcp__demo__echo";
const guard = `export default (pi) => {
  pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
  pi.on("tool_call", (e) => e.input.text === "secret" ? { block: true, reason: "GUARDED" } : undefined);
};`;
const filesFor = (exposure: string, startMs = 0) => ({
  ".pi/agent/extensions/guard.ts": guard,
  ".pi/agent/mcp.json": {
    mcpServers: {
      demo: { command: process.execPath, args: [join(import.meta.dirname, "mcp-server.js"), `${startMs}`], exposure },
    },
  },
});
const direct = (text: string) => [TOOL, { text }];
const scripted = (text: string) => script(`return (await tools.${TOOL}({ text: "${text}" })).content[0].text`);

test.each([
  ["direct", direct],
  ["codemode", scripted],
])("a grandchild shares the parent's %s server, under guards, also after /reload", async (exposure, echo) => {
  const reloaded = gate();
  const b = [calls(echo("child"), echo("secret"), echo("fail")), reloaded.hold(calls(echo("later")))];
  const root = [calls(echo("parent")), calls(create("a"))];
  const s = await scene({ root, a: delegate("b"), b }, { files: filesFor(exposure) });
  const { results, tools } = await s.asked("b", 2);
  const [{ pid }, ...others] = s.running("mcp-server.js");
  expect(others).toEqual([]);
  expect(results).toEqual([`child from ${pid}`, "GUARDED", "fail from"].map((text) => expect.stringContaining(text)));
  expect(tools.includes(TOOL)).toBe(exposure === "direct");
  await rested(s);
  await s.pi.prompt("/again");
  reloaded.open();
  expect((await s.asked("b", 3)).fresh).toMatch(/later from \d+/);
});

test("a child that starts while a server still connects gets its tools", async () => {
  const s = await scene({ root: delegate("a"), a: [calls(scripted("early"))] }, { files: filesFor("codemode", 2500) });
  expect((await s.asked("a", 2)).fresh).toMatch(/early from \d+/);
});

test("a child finds a deferred tool by searching, and a read-only one has no way to it", async () => {
  const s = await scene(
    {
      root: [calls(["tool_search", { query: "nothing" }]), calls(create("a"), create("b", { agent: "scout" }))],
      a: [calls(["tool_search", { query: "echo" }]), calls(direct("found"))],
      b: [calls(direct("sneaked"), scripted("sneaked"))],
    },
    { files: filesFor("deferred") },
  );
  await Promise.all([reported(s, "a"), reported(s, "b")]);
  expect(s.of("a")[0].tools).not.toContain(TOOL);
  expect(s.of("a")[2].fresh).toMatch(/found from \d+/);
  expect(s.of("b")[1].fresh).not.toContain("sneaked from");
});
